// `query()`: an async generator over one session of the engine.

const { messageOf } = require("../engine/errors.js");
const { Connection } = require("./session.js");

/**
 * Pulls each prompt once the one before it is answered.
 * @param {InstanceType<typeof Connection>} connection
 * @param {AsyncIterable<import("../../index").GCUserMessage>} prompts
 */
async function converse(connection, prompts) {
  try {
    if ((await connection.opened).outcome === "closed") return;
    for await (const item of prompts) {
      if (typeof item?.content !== "string") {
        throw new Error(
          'Invalid option prompt: each item must be { type: "user", content: string }',
        );
      }
      const prompt = {
        content: item.content,
        images: item.images ?? undefined,
        promptId: item.promptId,
      };
      const { outcome, refusal } = await connection.run({ prompt: { prompt, echo: true } });
      if (refusal) throw new Error(refusal.message);
      if (connection.isAborted || ["blocked", "deferred", "closed"].includes(outcome)) break;
    }
    connection.end();
  } catch (error) {
    connection.end(messageOf(error));
  }
}

/** @param {import("../../index").QueryOptions} options */
function checkPrompt({ prompt, promptId, resume, continue: continues }) {
  if (promptId !== undefined && [promptId, prompt].some((it) => typeof it !== "string"))
    throw new Error("Invalid option promptId: it and the prompt must be strings");
  if (Symbol.asyncIterator in Object(prompt) || Symbol.iterator in Object(prompt)) return;
  if (prompt === undefined && (resume || continues)) return;
  throw new Error(
    "Invalid option prompt: expected a string, or an async iterable of user messages",
  );
}

async function* nothing() {}

/** The key under which a query has its connection. */
const CONNECTION = Symbol("connection");

/** @param {import("../../index").QueryOptions} options */
function query(options) {
  const { prompt, promptId, ...rest } = { ...options };
  const connection = new Connection(rest, () => checkPrompt({ ...options }));
  if (typeof prompt === "string" || prompt === undefined) {
    const command =
      prompt === undefined
        ? "continue"
        : { prompt: { prompt: { content: prompt, promptId }, echo: false } };
    // The end waits, so that what is asked meanwhile comes before it.
    connection.run(command).then(() => connection.end());
  } else {
    converse(connection, prompt);
  }
  // A real generator is the base, so that the query is one in every other way.
  const reader = /** @type {AsyncGenerator<never, void, undefined>} */ (nothing());
  const [finish, fail] = [reader.return.bind(reader), reader.throw.bind(reader)];
  const stop = () => {
    connection.abort();
    return connection.feed.skipRest();
  };
  return Object.assign(reader, {
    next: () => connection.feed.next(),
    return: (/** @type {void | PromiseLike<void>} */ value) => stop().then(() => finish(value)),
    throw: (/** @type {unknown} */ error) => stop().then(() => fail(error)),
    abort: connection.abort,
    steer: connection.steer,
    interrupt: () => connection.interrupt(),
    setModel: (/** @type {string} */ model) => connection.adjust({ model }),
    setPermissionMode: (/** @type {unknown} */ mode) =>
      connection.adjust({ permissionMode: mode ?? null }),
    compact: async () => (await connection.ask("compact", "compacted")).done,
    rewind: (/** @type {unknown} */ to) =>
      connection.ask(
        { rewind: { target: typeof to === "number" ? { prompt: to } : to } },
        "rewound",
      ),
    [CONNECTION]: connection,
    sessionId: () => connection.sessionId,
    messages: () => [...connection.feed.messages],
    costs: () => connection.costs(),
    async result() {
      const { closed, messages } = connection.feed;
      await closed;
      const [end] = messages.slice(-1).filter((it) => it.type === "system");
      const { result = "", isError = true, turns = 0, costUsd = 0 } = end?.metadata ?? {};
      // A run that could not start has an error and no end.
      const { costUnknown, pending, errorKind = end?.errorKind } = end?.metadata ?? {};
      const { structuredOutput } = messages.filter((it) => it.type === "assistant").at(-1) ?? {};
      return {
        result,
        isError,
        turns,
        costUsd,
        ...(costUnknown && { costUnknown }),
        ...(pending && { pending }),
        ...(errorKind && { errorKind }),
        ...(structuredOutput !== undefined && { structuredOutput }),
      };
    },
    manifest() {
      if (!connection.manifest) throw new Error("Agent not yet loaded");
      return connection.manifest;
    },
  });
}

module.exports = { query, CONNECTION };
