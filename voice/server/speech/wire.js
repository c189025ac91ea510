// A WebSocket of JSON to a speech service.

import { WebSocket } from "ws";
import { messageOf } from "../failure.js";
import { watchPulse } from "../http/pulse.js";

/** @import { Ending } from "./link.js" */

const SETUP_MS = 15_000;

export const RUN_AGENT = {
  name: "run_agent",
  description: "Gives a task to the user's agent, which has files, commands, memory and skills.",
};
export const RUN_AGENT_SCHEMA = {
  type: "object",
  properties: {
    query: { type: "string", description: "The task, with all that is needed for it" },
  },
  required: ["query"],
};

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
  #socket;
  #onEnd;
  #isOver = false;
  #deadline = setTimeout(() => this.end("lost", "it did not answer in time"), SETUP_MS);

  /**
   * @param {() => { url: URL, headers?: Record<string, string> }} address
   * @param {object} handlers
   * @param {() => void} handlers.open
   * @param {(message: Incoming) => void} handlers.message
   * @param {(code: number, reason: string) => Ending["cause"]} handlers.judge A close by the service.
   * @param {(ending: Ending) => void} handlers.end
   */
  constructor(address, { open, message, judge, end }) {
    this.#onEnd = end;
    try {
      const { url, headers } = address();
      this.#socket = new WebSocket(url, { headers, perMessageDeflate: false });
    } catch (error) {
      queueMicrotask(() => this.end("refused", messageOf(error)));
      return;
    }
    const socket = this.#socket;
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
  }
}
