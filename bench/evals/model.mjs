// A Chat Completions server that answers each request with one word.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** @typedef {{ stream?: boolean, messages: { content: string }[] }} Request */

/** @param {(request: Request) => string} answer */
export async function serveModel(answer) {
  const server = createServer(async (incoming, response) => {
    const request = /** @type {Request} */ (await json(incoming));
    const message = { role: "assistant", content: answer(request) };
    const usage = { prompt_tokens: 10, completion_tokens: 1, total_tokens: 11 };
    const part = request.stream ? { delta: message } : { message };
    const body = JSON.stringify({ choices: [{ index: 0, ...part, finish_reason: "stop" }], usage });
    response.setHeader("content-type", request.stream ? "text/event-stream" : "application/json");
    response.end(request.stream ? `data: ${body}\n\ndata: [DONE]\n\n` : body);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  server.on("connection", (socket) => socket.unref());
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/v1`;
}
