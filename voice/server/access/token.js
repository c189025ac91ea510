// The user's token, which outlasts the server so that a browser stays signed in.

import { randomBytes } from "node:crypto";
import { chmodSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { codeOf, messageOf } from "../failure.js";

const VERSION = 1;

export const newToken = () => randomBytes(32).toString("hex");

export function loadToken() {
  const path = join(homedir(), ".gitagent", "web-token.json");
  try {
    create(path);
    chmodSync(path, 0o600);
    return read(path);
  } catch (error) {
    console.warn(
      `${path} cannot be used, so this token lasts until the server stops: ${messageOf(error)}`,
    );
    return newToken();
  }
}

/**
 * Linking never replaces a file, so servers that start together agree on one token.
 * @param {string} path
 */
function create(path) {
  const draft = `${path}.${randomBytes(8).toString("hex")}`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, JSON.stringify({ version: VERSION, token: newToken() }), { mode: 0o600 });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft);
  }
}

/**
 * @param {string} path
 * @returns {string}
 */
function read(path) {
  const text = readFileSync(path, "utf8");
  try {
    const { version, token } = JSON.parse(text);
    if (version === VERSION && /^[0-9a-f]{64}$/.test(token)) return token;
  } catch {
    // The parser's message would quote the token.
  }
  throw new Error("it is damaged, or from a newer version. Delete it to get a new one.");
}
