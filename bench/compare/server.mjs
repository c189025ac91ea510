// The scripted Chat Completions server. It keeps no state: the prompt says how many calls and deltas
// are wanted, and the tool results in a request say how far that conversation is.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

// Small enough that no contender compacts its history.
const usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };

/**
 * @param {object} delta
 * @param {string | null} [finish_reason]
 * @param {string} [obfuscation] OpenAI pads each event with random characters, to hide its size.
 */
function event(delta, finish_reason = null, obfuscation = "") {
  const chunk = {
    id: "chatcmpl-bench",
    object: "chat.completion.chunk",
    created: 1_800_000_000,
    model: "bench",
    service_tier: "default",
    system_fingerprint: "fp_0123456789",
    choices: [{ index: 0, delta, logprobs: null, finish_reason }],
    usage: finish_reason ? usage : null,
    obfuscation,
  };
  return `data: ${JSON.stringify(chunk)}\n\n`;
}

/** Made once, so that the server does not take the CPU from the contender. */
const WORD_EVENTS = Array.from({ length: 1000 }, (_, number) =>
  event(
    { content: "word " },
    null,
    randomBytes(12)
      .toString("base64url")
      .slice(number % 16),
  ),
);

/**
 * How many results the request holds, counting only while each is the right one in its place.
 * @param {Buffer} body
 */
function countResults(body) {
  for (let count = 0, at = 0; ; count++) {
    at = body.indexOf(`item ${count} is in stock`, at);
    if (at < 0) return count;
  }
}

/** @param {Buffer} body */
function* reply(body) {
  const order = body.indexOf("Script: ");
  const wanted = /(\d+) calls, (\d+) words/.exec(body.toString("utf8", order, order + 60));
  const [, calls, words] = wanted?.map(Number) ?? [];
  const item = countResults(body);
  if (item < calls) {
    const call = { name: "check_stock", arguments: JSON.stringify({ item: String(item) }) };
    const tool_calls = [{ index: 0, id: `call_${item}`, type: "function", function: call }];
    yield event({ role: "assistant", tool_calls });
  } else {
    for (let said = 0; said < words; said++) yield WORD_EVENTS[said % WORD_EVENTS.length];
  }
  yield event({}, item < calls ? "tool_calls" : "stop");
  yield "data: [DONE]\n\n";
}

/** @returns {Promise<{ url: string, close: () => void }>} */
export async function serve() {
  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const body = await buffer(request);
    if (!request.url?.endsWith("/chat/completions")) return response.writeHead(404).end();
    response.writeHead(200, { "content-type": "text/event-stream" });
    // Each event is an HTTP chunk of its own, as from a real service.
    for (const text of reply(body)) if (!response.write(text)) await once(response, "drain");
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}/v1`, close: () => server.close() };
}
