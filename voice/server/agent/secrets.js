// Keeps secrets from reaching a browser. The core decides what is one.

import { sdk } from "../core.js";

export class Secrets {
  #masker;

  /**
   * @param {string} dir
   * @param {string} voiceKey
   */
  constructor(dir, voiceKey) {
    this.#masker = sdk.createSecretMasker({ dir, variables: { VOICE_API_KEY: voiceKey ?? "" } });
  }

  refresh() {
    this.#masker.refresh();
  }

  /** @param {string} text */
  mask(text) {
    return this.#masker.mask(text);
  }

  /** @param {string | Buffer} content */
  areIn(content) {
    return this.#masker.holdsSecret(content);
  }

  /** @param {unknown} value */
  stringify(value) {
    return JSON.stringify(value, (_, it) => (typeof it === "string" ? this.mask(it) : it));
  }
}
