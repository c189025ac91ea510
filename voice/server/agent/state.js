// The web UI's own folders inside the state folder.

import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../failure.js";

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
    if (["ENOENT", "ENOTDIR"].includes(codeOf(error) ?? "")) return [];
    throw error;
  }
}
