// `query()`: an async generator over one session of the engine.

const { messageOf } = require("../engine/bridge.js");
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
      const prompt = { content: item.content, images: item.images ?? undefined };
      const { outcome, refusal } = await connection.run({ prompt: { prompt, echo: true } });
      if (refusal) throw new Error(refusal.message);
      if (["blocked", "interrupted", "closed"].includes(outcome)) break;
    }
    connection.end();
  } catch (error) {
    connection.end(messageOf(error));
  }
}

/** @param {unknown} prompt */
function checkPrompt(prompt) {
  if (Symbol.asyncIterator in Object(prompt) || Symbol.iterator in Object(prompt)) return;
  throw new Error(
    "Invalid option prompt: expected a string, or an async iterable of user messages",
  );
}

async function* nothing() {}

/** @type {typeof import("../../index").query} */
function query(options) {
  const { prompt, ...rest } = { ...options };
  const connection = new Connection(rest, () => checkPrompt(prompt));
  if (typeof prompt === "string") {
    connection.run({ prompt: { prompt: { content: prompt }, echo: false } });
    connection.end();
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
    steer: (/** @type {string} */ message) => connection.steer(message),
    sessionId: () => connection.sessionId,
    messages: () => [...connection.feed.messages],
    costs: () => connection.costs(),
    async result() {
      const { closed, messages } = connection.feed;
      await closed;
      const [end] = messages.slice(-1).filter((it) => it.type === "system");
      const {
        result = "",
        isError = true,
        turns = 0,
        costUsd = 0,
        costUnknown,
      } = end?.metadata ?? {};
      const { structuredOutput } = messages.filter((it) => it.type === "assistant").at(-1) ?? {};
      return {
        result,
        isError,
        turns,
        costUsd,
        ...(costUnknown && { costUnknown }),
        ...(structuredOutput !== undefined && { structuredOutput }),
      };
    },
    manifest() {
      if (!connection.manifest) throw new Error("Agent not yet loaded");
      return connection.manifest;
    },
  });
}

module.exports = { query };
