// How the server keeps its own files, in the state folder and in the user's home.

import { createHash, randomBytes } from "node:crypto";
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { codeOf } from "./failure.js";

/**
 * A file name for any text.
 * @param {string} text
 */
export const digest = (text) => createHash("sha256").update(text).digest("hex").slice(0, 32);

/** @param {string} folder */
export function makePrivateFolder(folder) {
  // The state folder may be made just now, and so not ignore itself yet.
  if (mkdirSync(folder, { recursive: true, mode: 0o700 }))
    writeFileSync(join(folder, ".gitignore"), "*\n");
}

/** @type {(folder: string, ending: string) => string[]} None if the folder is not there. */
export function namesIn(folder, ending) {
  try {
    return readdirSync(folder).filter((name) => name.endsWith(ending));
  } catch (error) {
    if (isAbsent(error)) return [];
    throw error;
  }
}

/**
 * Reads a JSON file that must have this version of its format.
 * @param {string} path
 * @param {number} version
 */
export function readStored(path, version) {
  const stored = JSON.parse(readFileSync(path, "utf8"));
  if (stored.version !== version) throw new Error("it is from a newer version");
  return stored;
}

/**
 * Replaces a file in one step, so that no reader sees half of it.
 * @param {string} path A real one.
 * @param {string | Buffer} content
 * @param {number} [mode] Default: the one that it has.
 */
export function replaceFile(path, content, mode) {
  const kept = mode ?? statSync(path, { throwIfNoEntry: false })?.mode;
  const draft = `${path}.${randomBytes(6).toString("hex")}.tmp`;
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(draft, content, { mode: kept, flag: "wx" });
    if (kept !== undefined) chmodSync(draft, kept);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** @param {string[]} names A path in `~/.gitagent`. */
export const inHome = (...names) => join(homedir(), ".gitagent", ...names);

/** @param {unknown} error Says whether its path, or a folder on the way, is not there. */
export const isAbsent = (error) => ["ENOENT", "ENOTDIR"].includes(codeOf(error) ?? "");
