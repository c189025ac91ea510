// The user's token, which outlasts the server so that a browser stays signed in.

import { randomBytes } from "node:crypto";
import { chmodSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { inHome, replaceFile } from "../disk.js";
import { codeOf, messageOf } from "../failure.js";

const VERSION = 1;

export const newToken = () => randomBytes(32).toString("hex");

export class Token {
  #path = inHome("web-token.json");
  #value = newToken();
  #isStored = false;

  constructor() {
    try {
      create(this.#path);
      chmodSync(this.#path, 0o600);
      this.#value = read(this.#path);
      this.#isStored = true;
    } catch (error) {
      console.warn(
        `${this.#path} cannot be used, so this token lasts until the server stops: ${messageOf(error)}`,
      );
    }
  }

  /** Another server may have replaced it. */
  get value() {
    try {
      if (this.#isStored) this.#value = read(this.#path);
    } catch {
      // The last one that could be read still counts.
    }
    return this.#value;
  }

  replace() {
    const token = newToken();
    if (this.#isStored) replaceFile(this.#path, JSON.stringify({ version: VERSION, token }), 0o600);
    this.#value = token;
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
