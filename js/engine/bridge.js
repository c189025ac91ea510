// One run of the engine: hands on its events, and answers its requests. `src/node/bridge.rs` is
// the other side.

const { AsyncResource } = require("node:async_hooks");
const { loadAddon } = require("./addon.js");
const { messageOf } = require("./errors.js");
const { createHandlers } = require("./handlers.js");
const { envJson, toJson } = require("./json.js");

/** @typedef {import("./protocol").Request} Request */
/** @typedef {import("./protocol").Servers} Servers */

class Bridge {
  /** @type {Map<number, AbortController>} The requests that await an answer. */
  #open = new Map();
  /** @type {Set<number>} Those that outlast an abort, since they stop a VM or save work. */
  #lasting = new Set();
  #isAborted = false;
  #servers;
  #onEvent;

  /**
   * @param {"NativeQuery" | "NativeCli" | "NativeCall"} kind
   * @param {object} start
   * @param {Servers} servers
   * @param {(event: import("./protocol").Event) => void} onEvent
   */
  constructor(kind, start, servers, onEvent) {
    this.#servers = servers.tool ? servers : { ...createHandlers([]).servers, ...servers };
    this.#onEvent = onEvent;
    // Handlers see the AsyncLocalStorage of the code that started the run.
    const scope = new AsyncResource("Gitagent");
    const listener = (/** @type {string} */ batch) =>
      scope.runInAsyncScope(this.#receive, this, batch);
    this.native = new (loadAddon()[kind])(toJson(start), envJson(), listener);
  }

  /** @param {unknown} command */
  send(command) {
    this.native.send(toJson(command));
  }

  /** Fires the signal of every handler that is running, and starts no other. */
  abortHandlers() {
    this.#isAborted = true;
    for (const id of this.#open.keys()) if (!this.#lasting.has(id)) this.#withdraw(id);
  }

  /** @param {string} batch */
  #receive(batch) {
    for (const item of /** @type {import("./protocol").Incoming[]} */ (JSON.parse(batch))) {
      if (typeof item === "string")
        this.#onEvent({ type: "delta", deltaType: "text", content: item });
      else if (item.event === "ask") this.#answer(item.id, item.request);
      else if (item.event === "tell") this.#tell(item.request);
      else if (item.event === "withdraw") this.#withdraw(item.id);
      else this.#onEvent(item);
    }
  }

  /**
   * @param {Request} request
   * @param {AbortSignal} signal
   */
  #serve(request, signal) {
    const server = this.#servers[request.kind];
    if (!server) throw new Error(`No ${request.kind} request can be served here`);
    return server(/** @type {never} */ (request), signal);
  }

  /** @param {Request} request */
  async #tell(request) {
    try {
      await this.#serve(request, new AbortController().signal);
    } catch {
      // Nobody waits for these, so their failures are not the run's.
    }
  }

  /**
   * @param {number} id
   * @param {Request} request
   */
  async #answer(id, request) {
    if (request.kind === "vm" || request.kind === "store") this.#lasting.add(id);
    else if (this.#isAborted) return;
    const controller = new AbortController();
    this.#open.set(id, controller);
    let answer;
    try {
      answer = toJson({ id, value: await this.#serve(request, controller.signal) });
    } catch (error) {
      answer = toJson({ id, error: messageOf(error) });
    }
    // The consumer first gets to see the messages so far, and to steer or abort on them.
    setImmediate(() => {
      this.#lasting.delete(id);
      if (!this.#open.delete(id)) return;
      try {
        this.native.answer(answer);
      } catch (error) {
        this.native.answer(toJson({ id, error: messageOf(error) }));
      }
    });
  }

  /** @param {number} id */
  #withdraw(id) {
    const controller = this.#open.get(id);
    this.#open.delete(id);
    controller?.abort();
  }
}

module.exports = { Bridge };
