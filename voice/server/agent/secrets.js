// The values that must not reach a browser, whatever text they turn up in.

import { homedir } from "node:os";
import { join } from "node:path";
import { readVariables } from "./dotenv.js";

const SECRET_NAME = /(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD|PAT)(_|$)/i;
/** As in the core: a shorter value would match ordinary words. */
const LEAST_LENGTH = 12;

export class Secrets {
  /** @type {Map<string, string>} Names by value. One that has been replaced stays secret. */
  #names = new Map();
  /** @type {[string, string][]} So that a value which holds another is masked whole. */
  #longestFirst = [];
  #files;

  /**
   * @param {string} dir
   * @param {string} voiceKey
   */
  constructor(dir, voiceKey) {
    this.#files = [join(dir, ".env"), join(homedir(), ".gitagent", ".env")];
    if (voiceKey?.length >= LEAST_LENGTH) this.#names.set(voiceKey, "apiKey");
    this.refresh();
  }

  refresh() {
    const variables = [...Object.entries(process.env), ...this.#files.flatMap(readVariables)];
    for (const [name, value = ""] of variables) {
      if (SECRET_NAME.test(name) && value.length >= LEAST_LENGTH) this.#names.set(value, name);
    }
    this.#longestFirst = [...this.#names].sort(([a], [b]) => b.length - a.length);
  }

  /** @param {string} text */
  mask(text) {
    return this.#longestFirst.reduce(
      (masked, [value, name]) => masked.replaceAll(value, () => `[masked:${name}]`),
      text,
    );
  }

  /** @param {string | Buffer} content */
  areIn(content) {
    return this.#longestFirst.some(([value]) => content.includes(value));
  }

  /** @param {unknown} value */
  stringify(value) {
    return JSON.stringify(value, (_, it) => (typeof it === "string" ? this.mask(it) : it));
  }
}
