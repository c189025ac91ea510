// One session of the engine: commands go in, and messages come out. `query()` is built on it.

const { loadAddon } = require("../engine/addon.js");
const { Bridge } = require("../engine/bridge.js");
const { failure, failureOf, messageOf } = require("../engine/errors.js");
const { createHandlers } = require("../engine/handlers.js");
const { CostTracker } = require("./costs.js");
const { Feed } = require("./feed.js");
const { describeOptions, outputSchema } = require("./options.js");
const { storeServers } = require("./users.js");

/** @typedef {import("../../index").SessionOptions} SessionOptions */
/** @typedef {import("../../index").ErrorKind} ErrorKind */
/**
 * How a command went. Only some commands have an answer or a refusal.
 * @typedef {object} Done
 * @property {import("../../index").Outcome | "closed"} outcome
 * @property {import("../../types/generated").SessionAnswer} [answer]
 * @property {{ kind: ErrorKind, message: string }} [refusal]
 */

const ENDED = "The session has ended";

class Connection {
  feed = new Feed();
  isAborted = false;
  /** @type {import("../../index").AgentManifest | undefined} */
  manifest;
  /** @type {import("../../index").McpPrompt[]} */
  mcpPrompts = [];
  /** @type {import("../../index").ContextUse | undefined} */
  context;
  /** @type {Promise<Done>} Settles when the session has opened, or has failed to. */
  opened;
  /** @type {InstanceType<typeof Bridge> | undefined} Absent if the session could not start. */
  #bridge;
  /**
   * What the engine has yet to finish, oldest first. The opening comes first, and has no command.
   * @type {(Partial<Done> & { command?: unknown, resolve(done: Done): void })[]}
   */
  #queue = [];
  /** @type {{ error?: string } | undefined} */
  #ending;
  /** @type {typeof import("./telemetry.js") | undefined} Loaded only if it is on. */
  #telemetry;
  /** @type {((refusal: Done["refusal"] | null) => void)[]} Adjustments that await an answer. */
  #adjusting = [];
  /** @type {{ value: unknown } | undefined} The last answer, as a library's schema has parsed it. */
  #output;
  #options;
  #noCosts = new CostTracker();

  /**
   * @param {SessionOptions} options
   * @param {() => void} [check] What it throws is reported like a bad option.
   */
  constructor(options, check) {
    this.#options = options;
    this.sessionId = options.sessionId ?? "";
    this.opened = new Promise((resolve) => this.#queue.push({ resolve }));
    try {
      check?.();
      this.#start();
    } catch (error) {
      require("./telemetry.js").recordRefusal();
      this.#refuse(messageOf(error));
    }
  }

  abort = () => {
    this.isAborted = true;
    this.#bridge?.send("abort");
    this.#bridge?.abortHandlers();
  };

  interrupt() {
    this.#bridge?.send("interrupt");
  }

  /** @type {import("../../index").Query["steer"]} */
  steer = (message, how) => {
    this.#bridge?.send({ steer: { content: String(message), promptId: how?.id } });
  };

  /**
   * A change that does not wait for the command that runs.
   * @param {object} change
   * @returns {Promise<void>}
   */
  async adjust(change) {
    if (this.feed.isClosed) throw failure({ kind: "aborted", message: ENDED });
    try {
      this.#bridge?.send({ adjust: change });
    } catch (error) {
      throw failure({ kind: "usage", message: messageOf(error) });
    }
    const refusal = await new Promise((resolve) => this.#adjusting.push(resolve));
    if (refusal) throw failure(refusal);
  }

  /**
   * The engine gets one command at a time, so that an interrupt reaches the one that runs.
   * @param {unknown} command
   * @returns {Promise<Done>}
   */
  run(command) {
    if (this.feed.isClosed || this.#ending) return Promise.resolve({ outcome: "closed" });
    return new Promise((resolve) => {
      const isNext = !this.#queue.some((it) => it.command);
      this.#queue.push({ command, resolve });
      if (isNext) this.#sendNext();
    });
  }

  /**
   * @template {NonNullable<Done["answer"]>["type"]} Type
   * @param {unknown} command
   * @param {Type} type
   * @returns {Promise<Omit<Extract<Done["answer"], { type: Type }>, "type">>}
   */
  async ask(command, type) {
    const { outcome, answer, refusal } = await this.run(command);
    if (refusal) throw failure(refusal);
    if (answer?.type !== type)
      throw failure({ kind: "aborted", message: outcome === "closed" ? ENDED : "Interrupted" });
    const { type: _, ...rest } = answer;
    return /** @type {never} */ (rest);
  }

  #sendNext() {
    const [next, ...later] = this.#queue.filter((it) => it.command);
    try {
      if (next) this.#bridge?.send(next.command);
    } catch (error) {
      this.#queue.splice(this.#queue.indexOf(next), 1);
      next.resolve({ outcome: "failed", refusal: { kind: "usage", message: messageOf(error) } });
      this.#sendNext();
      return;
    }
    if (later.length === 0) this.#sendEnd();
  }

  /** A second one does no harm: the engine reads nothing after the first. */
  #sendEnd() {
    if (this.#ending) this.#bridge?.send({ end: this.#ending });
  }

  /**
   * Ends the session once its commands are done.
   * @param {string} [error] The caller's own failure.
   */
  end(error) {
    if (this.#ending) return;
    this.#ending = { error };
    if (this.#queue.filter((it) => it.command).length < 2) this.#sendEnd();
  }

  /** @returns {import("../../index").SessionCosts} */
  costs() {
    return this.#bridge ? JSON.parse(this.#bridge.native.costs()) : this.#noCosts.get();
  }

  /** @returns {import("../../index").JobInfo[]} */
  jobs() {
    return JSON.parse(this.#bridge?.native.jobs() ?? "[]");
  }

  /** @param {number} id */
  stopJob(id) {
    this.#bridge?.send({ stopJob: id });
  }

  #start() {
    const { tools, hooks, canUseTool, abortController } = this.#options;
    const described = describeOptions(this.#options);
    if (loadAddon().NativeTelemetry.current()) this.#telemetry = require("./telemetry.js");
    described.parentSpan = this.#telemetry?.callerSpan();
    if (abortController && typeof abortController.signal?.addEventListener !== "function") {
      throw new Error("Invalid option abortController: expected an AbortController");
    }
    /** @type {import("../engine/protocol").Servers} */
    const servers = {
      ...createHandlers(tools ?? []).servers,
      async approve({ callId, tool, args, change, always }, signal) {
        // The call's `tool_use` may have come in the same batch, and its reader must get that first.
        await new Promise((resolve) => setImmediate(resolve));
        signal.throwIfAborted();
        const known = { ...(change && { change }), ...(always && { always }) };
        return canUseTool?.(tool, args, { signal, toolCallId: callId, ...known });
      },
      ...storeServers(this.#options.store),
      checkOutput: async ({ value }) => {
        this.#output = { value: await outputSchema(this.#options)?.parse?.(value) };
      },
      hook: ({ name, context }) => hooks?.[name]?.(context),
    };
    this.#bridge = new Bridge("NativeQuery", described, servers, (event) => this.#receive(event));
    abortController?.signal.addEventListener("abort", this.abort);
    if (abortController?.signal.aborted) this.abort();
  }

  /** @param {import("../engine/protocol").Event} event */
  #receive(event) {
    if (event.event === undefined) {
      if (this.#output && "structuredOutput" in event) event.structuredOutput = this.#output.value;
      this.feed.push(event);
    } else if (event.event === "adjusted") {
      this.#adjusting.shift()?.(event.data);
    } else if (event.event === "loaded") {
      this.sessionId = event.data.sessionId;
      this.manifest = event.data.manifest;
      this.mcpPrompts = event.data.mcpPrompts;
    } else if (event.event === "context") {
      this.context = event.data;
    } else if (event.event === "callProgress") {
      this.#options.onToolProgress?.({ toolCallId: event.data.callId, text: event.data.text });
    } else if (event.event === "answer") {
      this.#queue[0].answer = event.data;
    } else if (event.event === "refused") {
      this.#queue[0].refusal = event.data;
    } else if (event.event === "idle") {
      this.#finishCommand(event.data);
    } else if (event.event === "closed") {
      this.#options.abortController?.signal.removeEventListener("abort", this.abort);
      this.#telemetry?.deliver();
      this.#close();
    }
  }

  /** @param {Done["outcome"]} outcome */
  #finishCommand(outcome) {
    const done = this.#queue.shift();
    done?.resolve({ outcome, answer: done.answer, refusal: done.refusal });
    // The first command did not wait for the opening.
    if (done?.command) this.#sendNext();
  }

  #close() {
    this.feed.close();
    for (const { resolve } of this.#queue.splice(0)) resolve({ outcome: "closed" });
    for (const settle of this.#adjusting.splice(0)) settle({ kind: "aborted", message: ENDED });
  }

  /** @param {string} error */
  async #refuse(error) {
    this.feed.push({ type: "system", subtype: "error", content: error, errorKind: "usage" });
    this.#close();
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

/** @type {typeof import("../../index").openSession} */
async function openSession(options = {}) {
  const connection = new Connection({ ...options }, () => {
    if ("prompt" in options) throw new Error("Invalid option prompt: call session.prompt()");
  });
  const { feed } = connection;
  if ((await connection.opened).outcome === "closed") {
    const cause = feed.messages.map(failureOf).find(Boolean);
    throw cause ?? failure({ kind: "aborted", message: "The session was aborted" });
  }
  const ask = connection.ask.bind(connection);
  /** @param {unknown} command */
  async function work(command) {
    const { outcome, refusal } = await connection.run(command);
    if (refusal) throw failure(refusal);
    if (outcome === "closed") throw failure({ kind: "aborted", message: ENDED });
    return outcome;
  }
  return {
    id: connection.sessionId,
    manifest: /** @type {import("../../index").AgentManifest} */ (connection.manifest),
    mcpPrompts: connection.mcpPrompts,
    [Symbol.asyncIterator]: () => ({ next: () => feed.next() }),
    prompt: (content, images) => work({ prompt: { prompt: { content, images }, echo: true } }),
    goOn: () => work("continue"),
    steer: connection.steer,
    interrupt: () => connection.interrupt(),
    abort: connection.abort,
    setModel: async (model) => (await ask({ switchModel: model }, "switched")).model,
    setEffort: (effort) => ask({ setEffort: effort ?? null }, "effort").then(() => {}),
    setPermissionMode: (mode) => ask({ setPermissionMode: mode }, "permissions").then(() => {}),
    permissions: () => ask("listPermissions", "permissions"),
    forgetApprovals: () => ask("forgetGrants", "permissions").then(() => {}),
    compact: async () => (await ask("compact", "compacted")).done,
    clear: () => ask("clear", "cleared").then(() => {}),
    diff: async () => (await ask("diff", "diff")).text,
    prompts: async () => (await ask("listPrompts", "prompts")).titles,
    planRewind: (target) => ask({ planRewind: target }, "plan"),
    rewind: (plan) => ask({ rewind: { target: plan.target, agreed: plan } }, "rewound"),
    dropPrompts: (number) => ask({ dropPrompts: number }, "dropped").then(() => {}),
    context: () => connection.context,
    jobs: () => connection.jobs(),
    stopJob: (id) => connection.stopJob(id),
    messages: () => [...feed.messages],
    costs: () => connection.costs(),
    close() {
      connection.end();
      return feed.closed;
    },
  };
}

module.exports = { Connection, openSession };
