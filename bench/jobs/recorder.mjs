// Stands between an agent and a Chat Completions server, so that every agent gets the same
// sampling and limits, and has its tokens counted by the server and not by itself.

import { once } from "node:events";
import { createServer, request as http } from "node:http";
import { request as https } from "node:https";
import { text } from "node:stream/consumers";

/**
 * @typedef {object} Exchange
 * @property {any} request
 * @property {string} reply The text, and then each call as `name(arguments)`.
 * @property {number} tokens In and out, cached or not.
 */

/** @param {string} stream The whole body of a streamed reply. */
function summarise(stream) {
  const chunks = [...stream.matchAll(/^data: ?(\{.*)$/gm)].map(([, data]) => JSON.parse(data));
  const deltas = chunks.map((chunk) => chunk.choices?.[0]?.delta ?? {});
  const calls = deltas
    .flatMap((delta) => delta.tool_calls ?? [])
    .map(({ function: call }) => `${call?.name ? `\n${call.name} ` : ""}${call?.arguments ?? ""}`);
  const usage = chunks.filter((chunk) => chunk.usage).at(-1)?.usage;
  if (!usage) throw new Error(`The server sent no usage: ${stream.slice(-300)}`);
  return {
    reply: deltas.map((delta) => delta.content ?? "").join("") + calls.join(""),
    tokens: usage.prompt_tokens + usage.completion_tokens,
  };
}

/**
 * @param {{ url: string, key?: string, body: object, maxRequests: number }} options
 */
export async function record({ url, key, body, maxRequests }) {
  /** @type {Exchange[]} */
  const exchanges = [];
  const server = createServer(async (incoming, outgoing) => {
    if (!incoming.url?.endsWith("/chat/completions")) return void outgoing.writeHead(404).end();
    if (exchanges.length >= maxRequests) {
      const error = { message: "The benchmark allows no more requests for this job" };
      return void outgoing.writeHead(400).end(JSON.stringify({ error }));
    }
    const { max_tokens: _, max_completion_tokens: __, ...sent } = JSON.parse(await text(incoming));
    const request = { ...sent, ...body, stream_options: { include_usage: true } };
    const headers = { "content-type": "application/json", authorization: `Bearer ${key ?? "x"}` };
    // fetch gives up after five minutes without headers, which a slow local model can exceed.
    const send = url.startsWith("https:") ? https : http;
    const upstream = send(`${url}/chat/completions`, { method: "POST", headers });
    outgoing.writeHead(200, { "content-type": "text/event-stream" });
    const keepAlive = setInterval(() => outgoing.write(": waiting\n\n"), 10_000);
    const [response] = await once(upstream.end(JSON.stringify(request)), "response");
    const stream = await text(response);
    clearInterval(keepAlive);
    exchanges.push({ request, ...summarise(stream) });
    outgoing.end(stream);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}/v1`, exchanges, close: () => server.close() };
}
