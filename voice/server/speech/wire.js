// A WebSocket of JSON to a speech service.

import { WebSocket } from "ws";
import { messageOf } from "../failure.js";
import { certificates, proxyFor } from "../http/network.js";
import { watchPulse } from "../http/pulse.js";

/** @import { Ending } from "./link.js" */

/**
 * @template Incoming
 * @typedef {object} Handlers
 * @property {() => void} open
 * @property {(message: Incoming) => void} message
 * @property {(code: number, reason: string) => Ending["cause"]} judge A close by the service.
 * @property {(ending: Ending) => void} end
 */

const SETUP_MS = 15_000;

export const RUN_AGENT = {
  name: "run_agent",
  description: "Gives a task to the user's agent, which has files, commands, memory and skills.",
};
/** @param {{ object: string, string: string }} types As the service spells them. */
export const runAgentSchema = (types = { object: "object", string: "string" }) => ({
  type: types.object,
  properties: {
    query: { type: types.string, description: "The task, with all that is needed for it" },
  },
  required: ["query"],
});

/**
 * @param {string} variable It may name another address, as for the provider's own SDK.
 * @param {string} standard
 * @param {string} path
 * @param {Record<string, string>} query
 */
export function endpoint(variable, standard, path, query) {
  const base = process.env[variable] || standard;
  if (!/^(http|ws)s?:\/\/[^/]/i.test(base))
    throw new Error(`${variable} is not an http or https address`);
  const url = new URL(base.replace(/^http/i, "ws"));
  url.pathname = url.pathname.replace(/\/*$/, path);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return url;
}

/**
 * @param {number} status
 * @returns {Ending["cause"]}
 */
function causeOf(status) {
  if (status === 401 || status === 403) return "key";
  return status >= 500 || status === 408 || status === 429 ? "lost" : "refused";
}

/** @template Incoming */
export class Wire {
  /** @type {WebSocket | undefined} */
  #socket;
  #onEnd;
  #isOver = false;
  #closing = new AbortController();
  #deadline = setTimeout(() => this.end("lost", "it did not answer in time"), SETUP_MS);

  /**
   * @param {() => { url: URL, headers?: Record<string, string> }} address
   * @param {Handlers<Incoming>} handlers
   */
  constructor(address, handlers) {
    this.#onEnd = handlers.end;
    this.#connect(address, handlers).catch((error) => this.end("refused", messageOf(error)));
  }

  /**
   * @param {() => { url: URL, headers?: Record<string, string> }} address
   * @param {Handlers<Incoming>} handlers
   */
  async #connect(address, { open, message, judge }) {
    const { url, headers } = address();
    const ca = certificates();
    const agent = await this.#tunnel(url, ca);
    if (this.#isOver) return;
    const socket = new WebSocket(url, { headers, agent, ca, perMessageDeflate: false });
    this.#socket = socket;
    socket.on("open", () => {
      watchPulse(socket);
      open();
    });
    socket.on("message", (data) => {
      try {
        if (!this.#isOver) message(JSON.parse(String(data)));
      } catch (error) {
        this.end("lost", `it sent a message that cannot be read: ${messageOf(error)}`);
      }
    });
    socket.on("unexpected-response", (_, { statusCode = 0 }) =>
      this.end(causeOf(statusCode), `HTTP status ${statusCode}`),
    );
    socket.on("error", (error) => this.end("lost", error.message || "it cannot be reached"));
    socket.on("close", (code, reason) =>
      this.end(judge(code, String(reason)), String(reason) || `it closed with code ${code}`),
    );
  }

  /**
   * @param {URL} url
   * @param {string[] | undefined} ca
   */
  async #tunnel(url, ca) {
    const proxy = proxyFor(url);
    if (!proxy) return undefined;
    const { HttpsProxyAgent } = await import("https-proxy-agent");
    const agent = new HttpsProxyAgent(proxy.address.href, { ca, signal: this.#closing.signal });
    // Otherwise the proxy's 403 would pass for the service's word on the key.
    return agent.on("proxyConnect", ({ statusCode }) => {
      if (statusCode !== 200)
        this.end("lost", `the proxy in ${proxy.name} answered with HTTP status ${statusCode}`);
    });
  }

  /** The service has taken the setup. */
  settle() {
    clearTimeout(this.#deadline);
  }

  /** @param {object} message */
  send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /**
   * @param {Ending["cause"]} cause
   * @param {string} detail
   */
  end(cause, detail) {
    if (this.#isOver) return;
    this.close();
    this.#onEnd({ cause, detail });
  }

  close() {
    this.#isOver = true;
    this.settle();
    this.#socket?.terminate();
    this.#closing.abort();
  }
}
