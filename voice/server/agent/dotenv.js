// A `.env` file, read as the core reads it and changed one line at a time.

import { readFileSync } from "node:fs";

/** A name, then a value in quotes, which may span lines, or a bare one. */
const ENTRY =
  /^\ufeff?[ \t]*(?:export[ \t]+)?([^\s#=]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?))(?:[ \t]+#.*)?[ \t]*$(\r?\n)?/gm;

/**
 * @param {string} path
 * @returns {[string, string][]}
 */
export function readVariables(path) {
  try {
    const entries = [...readFileSync(path, "utf8").matchAll(ENTRY)];
    return entries.map(([, name = "", double, single, bare]) => [
      name,
      double ?? single ?? bare ?? "",
    ]);
  } catch {
    // What cannot be read cannot be shown either.
    return [];
  }
}

/**
 * @param {string} text
 * @param {string} name
 * @param {string} value Needs no quotes. `""` removes the variable.
 */
export function withVariable(text, name, value) {
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  let line = value ? `${name}=${value}${newline}` : "";
  const changed = text.replace(ENTRY, (entry, found) => {
    if (found !== name) return entry;
    const replacement = line;
    line = "";
    return replacement;
  });
  return line && /[^\n]$/.test(changed) ? changed + newline + line : changed + line;
}
