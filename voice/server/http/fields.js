// Reads the fields of a request, and refuses those that are missing or of the wrong kind.

import { Failure } from "../failure.js";

/**
 * A field that must hold text.
 * @param {Record<string, unknown>} fields
 * @param {string} name
 */
export function required(fields, name) {
  const value = fields[name];
  if (typeof value === "string" && value.trim()) return value.trim();
  throw new Failure(400, `The ${name} is missing. Fill it in.`);
}

/**
 * A field that may be left out.
 * @param {Record<string, unknown>} fields
 * @param {string} name
 */
export function optional(fields, name) {
  const value = fields[name] ?? "";
  if (typeof value === "string") return value;
  throw new Failure(400, `The ${name} must be text.`);
}

/**
 * A field that must hold a whole number from 1.
 * @param {Record<string, unknown>} fields
 * @param {string} name
 */
export function count(fields, name) {
  const number = Number(fields[name]);
  if (Number.isInteger(number) && number > 0 && number < 2 ** 32) return number;
  throw new Failure(400, `The ${name} must be a number from 1.`);
}

/**
 * A field that names a file to be made.
 * @param {Record<string, unknown>} fields
 */
export function requiredName(fields) {
  const name = required(fields, "name");
  if (/^[a-z0-9]+(-[a-z0-9]+)*$/.test(name) && name.length <= 64) return name;
  throw new Failure(400, "A name has up to 64 lower-case letters, digits and dashes: my-name.");
}
