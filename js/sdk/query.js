// `query()`: an async generator over one session of the engine.

const { loadAddon } = require("../engine/addon.js");
const { Bridge, messageOf } = require("../engine/bridge.js");
const { Feed } = require("./feed.js");
const { createHandlers } = require("../engine/handlers.js");
const { describeOptions } = require("./options.js");

/** @typedef {import("../../index").QueryOptions} QueryOptions */

class Run {
  feed = new Feed();
  /** @type {import("../../index").AgentManifest | undefined} */
  manifest;
  /** @type {InstanceType<typeof Bridge> | undefined} Absent if the run could not start. */
  #bridge;
  /** @type {((outcome: string) => void) | undefined} */
  #onIdle;
  /** @type {typeof import("./telemetry.js") | undefined} Loaded only if it is on. */
  #telemetry;
  #options;
  #startTime = Date.now();

  /** @param {QueryOptions} options */
  constructor(options) {
    this.#options = options;
    this.sessionId = options.sessionId ?? "";
    try {
      this.#start();
    } catch (error) {
      require("./telemetry.js").recordRefusal();
      this.#refuse(messageOf(error));
    }
  }

  abort = () => {
    this.#bridge?.send("abort");
    this.#bridge?.abortHandlers();
  };

  /** @param {string} message */
  steer(message) {
    this.#bridge?.send({ steer: String(message) });
  }

  /** @returns {import("../../index").SessionCosts} */
  costs() {
    if (this.#bridge) return JSON.parse(this.#bridge.native.costs());
    const totals = { totalCostUsd: 0, totalInputTokens: 0, totalOutputTokens: 0, totalRequests: 0 };
    return { ...totals, startTime: this.#startTime, modelUsage: {} };
  }

  #start() {
    const { prompt, tools, hooks, canUseTool, abortController } = this.#options;
    const described = describeOptions(this.#options);
    if (loadAddon().NativeTelemetry.current()) this.#telemetry = require("./telemetry.js");
    described.parentSpan = this.#telemetry?.callerSpan();
    if (abortController && typeof abortController.signal?.addEventListener !== "function") {
      throw new Error("Invalid option abortController: expected an AbortController");
    }
    /** @type {import("../engine/protocol").Servers} */
    const servers = {
      ...createHandlers(tools ?? []).servers,
      approve: ({ callId, tool, args, change }, signal) =>
        canUseTool?.(tool, args, {
          signal: signal(),
          toolCallId: callId,
          ...(change && { change }),
        }),
      hook: ({ name, context }) => hooks?.[name]?.(context),
    };
    const bridge = new Bridge("NativeQuery", described, servers, (event) => this.#hear(event));
    this.#bridge = bridge;
    abortController?.signal.addEventListener("abort", this.abort);
    if (abortController?.signal.aborted) {
      this.abort();
    } else if (typeof prompt === "string") {
      bridge.send({ prompt: { prompt: { content: prompt }, echo: false } });
      bridge.send({ end: {} });
    } else {
      this.#converse(bridge, prompt);
    }
  }

  /**
   * Pulls each prompt once the one before it is answered.
   * @param {InstanceType<typeof Bridge>} bridge
   * @param {AsyncIterable<import("../../index").GCUserMessage>} prompts
   */
  async #converse(bridge, prompts) {
    try {
      if ((await this.#idle()) === "closed") return;
      for await (const item of prompts) {
        if (typeof item?.content !== "string") {
          throw new Error(
            'Invalid option prompt: each item must be { type: "user", content: string }',
          );
        }
        bridge.send({
          prompt: {
            prompt: { content: item.content, images: item.images ?? undefined },
            echo: true,
          },
        });
        if (["blocked", "interrupted", "closed"].includes(await this.#idle())) break;
      }
      bridge.send({ end: {} });
    } catch (error) {
      bridge.send({ end: { error: messageOf(error) } });
    }
  }

  /** @returns {Promise<string>} How the last command went. */
  #idle() {
    return new Promise((resolve) => {
      if (this.feed.isClosed) resolve("closed");
      else this.#onIdle = resolve;
    });
  }

  /** @param {import("../engine/protocol").Event} event */
  #hear(event) {
    if (event.event === undefined) {
      this.feed.push(event);
    } else if (event.event === "loaded") {
      this.sessionId = event.data.sessionId;
      this.manifest = event.data.manifest;
    } else if (event.event === "idle") {
      this.#onIdle?.(event.data);
    } else if (event.event === "closed") {
      this.#options.abortController?.signal.removeEventListener("abort", this.abort);
      this.#telemetry?.deliver();
      this.feed.close();
      this.#onIdle?.("closed");
    }
  }

  /** @param {string} error */
  async #refuse(error) {
    this.feed.push({ type: "system", subtype: "error", content: error });
    this.feed.close();
    try {
      // The hook may use what query() returns, so that must have returned.
      await undefined;
      await this.#options.hooks?.onError?.({
        sessionId: this.sessionId,
        agentName: "unknown",
        event: "OnError",
        error,
      });
    } catch {
      // As with every hook that gives no verdict.
    }
  }
}

async function* nothing() {}

/** @type {typeof import("../../index").query} */
function query(options) {
  const run = new Run({ ...options });
  // A real generator is the base, so that the query is one in every other way.
  const reader = /** @type {AsyncGenerator<never, void, undefined>} */ (nothing());
  const [finish, fail] = [reader.return.bind(reader), reader.throw.bind(reader)];
  const stop = () => {
    run.abort();
    return run.feed.skipRest();
  };
  return Object.assign(reader, {
    next: () => run.feed.next(),
    return: (/** @type {void | PromiseLike<void>} */ value) => stop().then(() => finish(value)),
    throw: (/** @type {unknown} */ error) => stop().then(() => fail(error)),
    abort: run.abort,
    steer: (/** @type {string} */ message) => run.steer(message),
    sessionId: () => run.sessionId,
    messages: () => [...run.feed.messages],
    costs: () => run.costs(),
    manifest() {
      if (!run.manifest) throw new Error("Agent not yet loaded");
      return run.manifest;
    },
  });
}

module.exports = { query };
