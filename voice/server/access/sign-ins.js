// The browsers that are signed in. Each has a file of its own, so that servers which run side by
// side never write over each other, and all of them see a sign-out at once.

import { createHash } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { inHome, readStored, replaceFile } from "../disk.js";
import { codeOf, messageOf } from "../failure.js";

const VERSION = 1;

export class SignIns {
  #folder = inHome("web-sign-ins");
  /** @type {Map<string, number>} Those that could not be stored, with the time of their end. */
  #unstored = new Map();

  /**
   * @param {string} id
   * @param {number} seconds
   */
  add(id, seconds) {
    const ends = new Date(Date.now() + seconds * 1000);
    try {
      replaceFile(this.#path(id), JSON.stringify({ version: VERSION, ends }), 0o600);
      for (const name of readdirSync(this.#folder)) {
        const path = join(this.#folder, name);
        if (endOf(path) < Date.now()) rmSync(path, { force: true });
      }
    } catch (error) {
      if (this.has(id)) return;
      console.warn(`This sign-in lasts until the server stops: ${messageOf(error)}`);
      this.#unstored.set(id, ends.getTime());
    }
  }

  /** @param {string} id */
  has(id) {
    return Date.now() < (this.#unstored.get(id) ?? endOf(this.#path(id)));
  }

  /** @param {string} id */
  remove(id) {
    if (!this.#unstored.delete(id)) rmSync(this.#path(id), { force: true });
  }

  clear() {
    this.#unstored.clear();
    try {
      rmSync(this.#folder, { recursive: true, force: true });
    } catch (error) {
      if (codeOf(error) !== "ENOTDIR") throw error;
    }
  }

  /** @param {string} id */
  #path(id) {
    return join(this.#folder, `${createHash("sha256").update(id).digest("hex")}.json`);
  }
}

/**
 * @param {string} path
 * @returns {number} NaN for a file that is missing, damaged or newer: neither valid nor expired.
 */
function endOf(path) {
  try {
    return Date.parse(readStored(path, VERSION).ends);
  } catch {
    return Number.NaN;
  }
}
