// Files in both directions. A chat reaches its own workspace, as far as a browser could.

import { basename, resolve } from "node:path";
import { Folder } from "../agent/folder.js";
import { compose, imageType, safeName } from "../chat/attachments.js";
import { sdk } from "../core.js";
import { Failure } from "../failure.js";
import { inWords } from "../http/body.js";

/** @typedef {(question: string, signal: AbortSignal) => Promise<boolean>} Confirm */

/** Telegram's limits for a bot. */
const MAX_DOWNLOAD_BYTES = 20 << 20;
const MAX_UPLOAD_BYTES = 50 << 20;
const MAX_PHOTO_BYTES = 10 << 20;
const ATTEMPTS = 5;

export class ChatFiles {
  #bot;
  #task;
  #place;
  #signal;

  /**
   * @param {import("./bot.js").Bot} bot
   * @param {import("./store.js").Task} task
   * @param {import("@open-gitagent/gitagent").AgentOptions} place
   * @param {AbortSignal} signal
   */
  constructor(bot, task, place, signal) {
    this.#bot = bot;
    this.#task = task;
    this.#place = place;
    this.#signal = signal;
  }

  /**
   * Saves the message's files, and gives the prompt.
   * @param {string} text
   */
  async receive(text) {
    const { client, agent } = this.#bot;
    const limit = Math.min(MAX_DOWNLOAD_BYTES, agent.config.maxFileBytes);
    const { files } = await this.#reach();
    const { folder, start } = files.uploads;
    const paths = [];
    for (const { message, file } of this.#task.pieces) {
      if (!file) continue;
      const name = safeName(file.name);
      if (file.bytes > limit) throw new Failure(413, `${name} is larger than ${inWords(limit)}.`);
      // The name is the same after a restart, when the agent may have changed the file.
      const path = `${start}${this.#task.id.slice(0, 4)}-${message}-${name}`;
      if (!unlessPrivate(name, () => folder.has(path))) {
        const patience = { signal: this.#signal, attempts: ATTEMPTS };
        folder.write(path, await client.download(file.id, limit, patience));
      }
      paths.push(folder.link(path));
    }
    return compose(files, { text, files: paths }, undefined);
  }

  /** @param {Confirm} confirm */
  tool(confirm) {
    const path = { type: "string", description: "A file in the working folder" };
    return sdk.tool(
      "send_file",
      "Sends a file or an image of up to 50 MB to this Telegram chat.",
      { type: "object", properties: { path }, required: ["path"] },
      (args, signal = this.#signal) => this.#send(args.path, confirm, signal),
    );
  }

  /**
   * @param {string} given
   * @param {Confirm} confirm
   * @param {AbortSignal} signal
   */
  async #send(given, confirm, signal) {
    const { client, agent } = this.#bot;
    const { files, dir } = await this.#reach();
    const whole = resolve(dir, given);
    const folder = [files.workspace, files.uploads.folder].find((it) => it.nameOf(whole));
    const path = folder?.nameOf(whole);
    if (!folder || !path) throw new Error(`${given} is not a file in the working folder.`);
    const bytes = unlessPrivate(given, () => folder.read(path, MAX_UPLOAD_BYTES));
    if (bytes.length === 0) throw new Error(`${given} is empty, and Telegram takes no empty file.`);
    agent.secrets.refresh();
    if (agent.secrets.holdsSecret(bytes) || bytes.includes("PRIVATE KEY-----"))
      throw new Error(`${given} holds a secret, so it is not sent.`);
    if (!(await confirm(`Send the file ${path}?`, signal))) throw new Error("The user said no.");

    const send = (/** @type {boolean} */ asPhoto) =>
      client.sendFile(this.#task.place, safeName(basename(path)), bytes, {
        asPhoto,
        signal,
        attempts: ATTEMPTS,
      });
    const isPhoto = /png|jpeg/.test(imageType(bytes) ?? "") && bytes.length <= MAX_PHOTO_BYTES;
    // Telegram refuses a photo that is very long or very wide.
    await send(isPhoto).catch((error) =>
      isPhoto && error.status === 400 ? send(false) : Promise.reject(error),
    );
    return `Sent ${path}.`;
  }

  /** @returns {Promise<{ dir: string, files: Pick<import("../agent/files.js").Files, "find" | "workspace" | "uploads"> }>} */
  async #reach() {
    const { files, folders } = this.#bot.agent;
    if (this.#task.isPrivileged) return { files, dir: folders.workspace };
    const { workspace: dir, state } = await sdk.openAgent(this.#place).folders();
    const folder = new Folder(dir, { hidden: state });
    const uploads = { folder, start: "uploads/" };
    return { dir, files: { workspace: folder, uploads, find: (path) => ({ folder, path }) } };
  }
}

/**
 * The folder's own refusal speaks of the web UI.
 * @template T
 * @param {string} name
 * @param {() => T} use
 */
function unlessPrivate(name, use) {
  try {
    return use();
  } catch (error) {
    if (!(error instanceof Failure) || error.status !== 403) throw error;
    throw new Failure(403, `${name} is private, and does not go through Telegram.`);
  }
}
