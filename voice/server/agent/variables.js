// Keeps `process.env` in step with the `.env` files. In the SDK the process's variables win over
// the files, and `gitagent --voice` has copied the files there, so a later edit would never count.

/** @import { FileVariable } from "@open-gitagent/gitagent" */

/** No variable of this shape picks an endpoint or a program. */
export const KEY_NAME = /^([A-Z][A-Z0-9_]*_API_KEY|HF_TOKEN|AWS_BEARER_TOKEN_BEDROCK)$/;

export class Variables {
  /** @type {(name: string) => void} */
  onChange = () => {};
  /** @type {Map<string, FileVariable> | undefined} As the files were last read. */
  #files;
  /** @type {Map<string, string>} The process's own values that a file's has replaced. */
  #replaced = new Map();
  #reading = Promise.resolve();
  #service;

  /** @param {import("@open-gitagent/gitagent").AgentHandle} service */
  constructor(service) {
    this.#service = service;
  }

  /** Readings take turns, so that an older one never undoes a newer. */
  refresh() {
    const read = this.#reading.then(() => this.#read());
    this.#reading = read.catch(() => {});
    return read;
  }

  /** @returns {Map<string, "agent" | "home" | "shell">} Where each key that is set comes from. */
  keys() {
    const names = [...Object.keys(process.env), ...(this.#files?.keys() ?? [])];
    return new Map(
      names.flatMap((name) => {
        const [own, stored] = [process.env[name], this.#files?.get(name)];
        const source = own && own !== stored?.value ? "shell" : stored?.file;
        return source && KEY_NAME.test(name) ? [[name, source]] : [];
      }),
    );
  }

  /**
   * The process's value, or else that of a `.env` file.
   * @param {string} name
   * @param {boolean} isTrusted Whether the agent's file counts.
   */
  get(name, isTrusted) {
    return (
      process.env[name] ||
      (isTrusted || !this.isOwn(name) ? this.#files?.get(name)?.value : "") ||
      ""
    );
  }

  /** @param {string} name Says whether the agent's `.env` sets it. */
  isOwn(name) {
    return this.#files?.get(name)?.file === "agent";
  }

  /** @param {string} name A key that the user has just saved, which wins from now on. */
  prefer(name) {
    this.#apply(name, undefined, this.#files?.get(name)?.value);
  }

  async #read() {
    const all = await this.#service.variables();
    const [old, now] = [this.#files, new Map(all.map((it) => [it.name, it]))];
    this.#files = now;
    for (const name of old ? new Set([...old.keys(), ...now.keys()]) : []) {
      const [before, after] = [old?.get(name)?.value, now.get(name)?.value];
      if (before !== after) this.#apply(name, before, after);
    }
  }

  /**
   * @param {string} name
   * @param {string | undefined} before
   * @param {string | undefined} after
   */
  #apply(name, before, after) {
    const { env } = process;
    const [own, isKey] = [env[name], KEY_NAME.test(name)];
    if (isKey && after !== undefined) {
      if (own && own !== before && own !== after) this.#replaced.set(name, own);
      env[name] = after;
    } else if (own === before) {
      // The core reads any other variable from the file, if the folder is trusted.
      delete env[name];
      if (this.#replaced.has(name)) env[name] = this.#replaced.get(name);
    }
    this.onChange(name);
  }
}
