// Calls to Telegram's Bot API, through grammY. Its errors become ours here, since one that comes
// from the network has the address in it, and so the token.

import { setMaxListeners } from "node:events";
import http from "node:http";
import https from "node:https";
import { setTimeout as pause } from "node:timers/promises";
import { Api, GrammyError, HttpError, InputFile } from "grammy";
import { HttpsProxyAgent } from "https-proxy-agent";
import { codeOf, messageOf } from "../failure.js";
import { certificates, proxyFor } from "../http/network.js";

/**
 * @import { RawApi } from "grammy"
 * @import { InlineKeyboardMarkup } from "grammy/types"
 * @import { Letter, Place } from "./store.js"
 * @typedef {{ signal?: AbortSignal, attempts?: number }} Patience By default it tries until the bot stops.
 */

const TELEGRAM = "https://api.telegram.org";
/** Longer than a poll. A connection that died unnoticed would otherwise hold a chat up. */
const TIMEOUT_SECONDS = 60;
const UPLOAD_TIMEOUT_SECONDS = 600;
const LONGEST_PAUSE_MS = 60_000;
const PARTING_MS = 3000;

export class TelegramError extends Error {
  /**
   * @param {string} message
   * @param {number} [status] Telegram's error code. None if it was not reached.
   * @param {number} [retryAfter] In seconds.
   */
  constructor(message, status, retryAfter) {
    super(message);
    this.status = status;
    this.retryAfter = retryAfter;
  }

  /** Trying again will not help. */
  get isFinal() {
    return this.status !== undefined && this.status < 500 && this.status !== 429;
  }

  /** @param {number} failures How many came before it. */
  pauseMs(failures) {
    const asked = Math.min(Number(this.retryAfter), 86_400) * 1000;
    return asked > 0 ? asked : Math.min(1000 * 2 ** failures, LONGEST_PAUSE_MS);
  }
}

/** The library gives its authorities only to the proxy, and not to the server behind it. */
class Tunnel extends /** @type {typeof HttpsProxyAgent<string>} */ (HttpsProxyAgent) {
  /** @param {Parameters<HttpsProxyAgent<string>["connect"]>} given */
  connect(...[request, options]) {
    return super.connect(request, Object.assign(options, { ca: this.connectOpts.ca }));
  }
}

export class Client {
  #token;
  #root;
  #pool;
  #api;
  #uploads;
  #signal;
  #onRevoked;
  #closer = new AbortController();

  /**
   * @param {import("./settings.js").Settings} settings
   * @param {AbortSignal} signal Ends every call.
   * @param {(error: TelegramError) => void} onRevoked
   */
  constructor({ token, apiRoot }, signal, onRevoked) {
    this.#token = token;
    this.#root = apiRoot || TELEGRAM;
    this.#signal = signal;
    this.#onRevoked = onRevoked;
    setMaxListeners(0, this.#closer.signal);
    signal.addEventListener("abort", () => setTimeout(() => this.close(), PARTING_MS).unref());
    const [proxy, ca] = [proxyFor(new URL(this.#root)), certificates()];
    this.#pool = proxy
      ? new Tunnel(proxy.address.href, { ca })
      : new this.#transport.Agent({ keepAlive: true, ca });
    const options = { apiRoot: this.#root, baseFetchConfig: { agent: this.#pool } };
    this.#api = new Api(token, { ...options, timeoutSeconds: TIMEOUT_SECONDS }).raw;
    this.#uploads = new Api(token, { ...options, timeoutSeconds: UPLOAD_TIMEOUT_SECONDS }).raw;
  }

  get #transport() {
    return this.#root.startsWith("https:") ? https : http;
  }

  /**
   * Tries again after a 429, for as long as that asks, and after a 5xx or a lost connection.
   * @template T
   * @param {(api: RawApi, signal: any) => Promise<T>} request grammY types its signal by a polyfill.
   * @param {Patience} [patience] Its signal must also abort when the bot stops.
   */
  async call(request, { signal = this.#signal, attempts = Infinity } = {}) {
    for (let failures = 0; ; failures++) {
      signal.throwIfAborted();
      try {
        return await request(this.#api, signal);
      } catch (cause) {
        signal.throwIfAborted();
        const error = this.#translate(cause);
        if (error.status === 401) this.#onRevoked(error);
        if (error.isFinal || failures + 1 >= attempts) throw error;
        await pause(error.pauseMs(failures), undefined, { signal });
      }
    }
  }

  /**
   * For what only adds comfort, such as the sign that the bot is typing.
   * @param {(api: RawApi, signal: any) => Promise<unknown>} request
   */
  attempt(request) {
    this.call(request, { attempts: 1 }).catch(() => {});
  }

  /**
   * @param {Letter} letter
   * @param {Patience & { buttons?: InlineKeyboardMarkup }} [how]
   * @returns {Promise<{ message_id: number }>}
   */
  async send(letter, { buttons, ...patience } = {}) {
    const { text, entities, isFile } = letter;
    if (isFile) return this.sendFile(letter, "message.md", Buffer.from(text), patience);
    // Telegram would fetch a link for its preview, and a model can put private text in one.
    const link_preview_options = { is_disabled: true };
    const message = { ...addressOf(letter), text, link_preview_options, reply_markup: buttons };
    // One that is on its way when the bot stops may still arrive, or the next bot would repeat it.
    const signal = /** @type {any} */ (patience.signal ?? this.#closer.signal);
    try {
      return await this.call((api) => api.sendMessage({ ...message, entities }, signal), patience);
    } catch (error) {
      if (Object(error).status !== 400 || !entities?.length) throw error;
      return this.call((api) => api.sendMessage(message, signal), patience);
    }
  }

  /**
   * @param {Place} place
   * @param {string} name
   * @param {Buffer} bytes
   * @param {Patience & { asPhoto?: boolean }} how
   */
  sendFile(place, name, bytes, { asPhoto, ...patience }) {
    /** @type {(signal: any) => Promise<{ message_id: number }>} */
    const upload = (signal) => {
      const [to, file] = [addressOf(place), new InputFile(bytes, name)];
      return asPhoto
        ? this.#uploads.sendPhoto({ ...to, photo: file }, signal)
        : this.#uploads.sendDocument({ ...to, document: file }, signal);
    };
    return this.call((_, signal) => upload(signal), patience);
  }

  /**
   * @param {string} id
   * @param {number} limit In bytes.
   * @param {Patience} patience
   */
  download(id, limit, patience) {
    return this.call(async (api, signal) => {
      const { file_path: path = "" } = await api.getFile({ file_id: id }, signal);
      const url = `${this.#root}/file/bot${this.#token}/${encodeURI(path)}`;
      const options = { agent: this.#pool, signal, timeout: TIMEOUT_SECONDS * 1000 };
      /** @type {http.IncomingMessage} */
      const reply = await new Promise((resolve, reject) => {
        const request = this.#transport.get(url, options, resolve);
        request.on("error", reject).on("timeout", () => request.destroy(new Error("timed out")));
      });
      const [pieces, status] = [/** @type {Buffer[]} */ ([]), reply.statusCode];
      let size = 0;
      for await (const piece of reply) {
        size += piece.length;
        if (size > limit) throw new TelegramError("It is too large", 413);
        pieces.push(piece);
      }
      if (status !== 200) throw new TelegramError(`Telegram answered ${status}`, status);
      return Buffer.concat(pieces);
    }, patience);
  }

  close() {
    this.#closer.abort();
    this.#pool.destroy();
  }

  /** @param {unknown} error */
  #translate(error) {
    if (error instanceof TelegramError) return error;
    const secret = this.#token.slice(this.#token.indexOf(":") + 1);
    const clean = (/** @type {string} */ text) => text.replaceAll(secret, "…").slice(0, 300);
    if (error instanceof GrammyError) {
      const { error_code: status, description, parameters } = error;
      const text = `Telegram answered ${status}: ${description}`;
      return new TelegramError(clean(text), status, parameters.retry_after);
    }
    const cause = error instanceof HttpError ? error.error : error;
    const isGarbled = Object(cause).type === "invalid-json";
    const text = isGarbled ? "its answer is not JSON" : (codeOf(cause) ?? messageOf(cause));
    return new TelegramError(`Telegram cannot be reached: ${clean(text)}`);
  }
}

/** @param {Place} place */
export const addressOf = ({ chat, thread }) => ({ chat_id: chat, message_thread_id: thread });
