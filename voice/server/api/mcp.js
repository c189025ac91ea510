// The agent's MCP servers, and the one sign-in that may be under way.

import { Failure, messageOf } from "../failure.js";
import { required } from "../http/fields.js";

/** @import { McpOverview, McpSignIn } from "../../protocol.js" */

export class McpServers {
  /** @type {McpSignIn} */
  #signIn = {};
  /** @type {{ stopper: AbortController, paste?: (address: string) => void } | undefined} */
  #current;
  /** @type {Promise<unknown>} */
  #ended = Promise.resolve();
  #closing = new AbortController();
  #agent;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  /** @type {import("../http/handler.js").Routes} */
  routes = {
    // A POST, since it starts the servers that are programs.
    "POST /api/mcp/check": () => this.#check(),
    "GET /api/mcp/sign-in": () => this.#signIn,
    "POST /api/mcp/sign-in": (fields) => this.#start(required(fields, "name")),
    "POST /api/mcp/sign-in/finish": (fields) => {
      if (!this.#current?.paste) throw new Failure(409, "No sign-in is under way.");
      this.#current.paste(required(fields, "address"));
    },
    "POST /api/mcp/sign-in/stop": () => this.#cancel(),
    "POST /api/mcp/sign-out": async (fields) => {
      await this.#agent.service.mcpLogout(required(fields, "name"));
      this.#agent.edited();
    },
  };

  stop() {
    this.#closing.abort();
    this.#current?.stopper.abort();
    return this.#ended;
  }

  /** @returns {Promise<McpOverview>} */
  async #check() {
    /** @type {string[]} */
    const warnings = [];
    const checking = this.#agent.service.mcpServers({
      signal: this.#closing.signal,
      onWarning: (text) => warnings.push(text),
    });
    this.#ended = Promise.allSettled([this.#ended, checking]).then(() => {});
    return { servers: await checking, warnings };
  }

  #cancel() {
    this.#current?.stopper.abort();
    this.#current = undefined;
    this.#show({});
  }

  /**
   * @param {string} name
   * @returns {Promise<McpSignIn>} Once it has an address for the browser, or has failed.
   */
  #start(name) {
    this.#cancel();
    const stopper = new AbortController();
    const current = { stopper };
    this.#current = current;
    return new Promise((reply) => {
      /** @param {McpSignIn} signIn */
      const show = (signIn) => {
        if (this.#current === current) this.#show(signIn);
        reply(this.#current === current ? signIn : {});
      };
      /** @type {(url: string, context: { problem?: string }) => Promise<string>} */
      const onUrl = (url, { problem }) =>
        new Promise((paste) => {
          Object.assign(current, { paste });
          show({ name, url, error: problem });
        });
      const signingIn = this.#agent.service
        .mcpLogin(name, { signal: stopper.signal, onUrl })
        .then(
          () => {
            // Open chats connect again, now with the token.
            this.#agent.edited();
            show({ name, finishedAt: Date.now() });
          },
          (error) => show({ name, error: messageOf(error) }),
        )
        .then(() => {
          if (this.#current === current) this.#current = undefined;
        });
      this.#ended = Promise.all([this.#ended, signingIn]).then(() => {});
    });
  }

  /** @param {McpSignIn} signIn */
  #show(signIn) {
    this.#signIn = signIn;
    this.#agent.announce({ type: "runs_changed" });
  }
}
