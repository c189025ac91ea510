// One server on a machine runs a bot. Two would both answer the messages that are stored.

import { randomUUID } from "node:crypto";
import { linkSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { codeOf } from "../failure.js";
import { fileInHome } from "./store.js";

const TOUCH_MS = 10_000;
/** A process's number may have gone to another program, so a lock also ends if nobody touches it. */
const STALE_MS = 60_000;

export class Lock {
  #text = JSON.stringify({ version: 1, pid: process.pid, id: randomUUID() });
  #path;
  #timer;

  /**
   * Throws if another server has it.
   * @param {string} bot
   * @param {(error: unknown) => void} onLost
   */
  constructor(bot, onLost) {
    this.#path = fileInHome(`${bot}.lock`);
    const pid = this.#holder();
    if (pid) throw new Error(`Another server, process ${pid}, runs this bot. This one waits.`);
    // A link appears whole, and fails if another server was quicker.
    const draft = `${this.#path}.${process.pid}`;
    writeFileSync(draft, this.#text);
    try {
      linkSync(draft, this.#path);
    } finally {
      rmSync(draft);
    }
    this.#timer = setInterval(() => {
      try {
        this.check();
        utimesSync(this.#path, new Date(), new Date());
      } catch (error) {
        onLost(error);
      }
    }, TOUCH_MS);
  }

  check() {
    if (this.#read() !== this.#text) throw new Error("Another server has taken this bot over.");
  }

  release() {
    clearInterval(this.#timer);
    if (this.#read() === this.#text) rmSync(this.#path, { force: true });
  }

  #read() {
    try {
      return readFileSync(this.#path, "utf8");
    } catch {
      return undefined;
    }
  }

  /** Clears the lock of a server that is gone. In a container, that had our own number. */
  #holder() {
    const text = this.#read();
    if (text === undefined) return undefined;
    const pid = Number(/"pid":(\d+)/.exec(text)?.[1]);
    const isFresh = Date.now() - statSync(this.#path).mtimeMs < STALE_MS;
    if (pid && pid !== process.pid && isFresh && isAlive(pid)) return pid;
    if (this.#read() === text) rmSync(this.#path, { force: true });
    return undefined;
  }
}

/** @param {number} pid */
function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}
