// A scripted model that speaks Chat Completions, Messages and Responses, by the request's path.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @typedef {{ id: string, name: string, input: object | string }} Call */

/** Each gives the events of a reply that makes this call, or with none says that it is done. */
const WIRES = {
  /** @param {Call} [call] */
  completions(call) {
    const wanted = call && { name: call.name, arguments: JSON.stringify(call.input) };
    const delta = call
      ? {
          role: "assistant",
          tool_calls: [{ index: 0, id: call.id, type: "function", function: wanted }],
        }
      : { role: "assistant", content: "Done" };
    const usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };
    return [
      { id: "c", choices: [{ index: 0, delta, finish_reason: null }] },
      {
        id: "c",
        choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }],
        usage,
      },
      "[DONE]",
    ];
  },
  /** @param {Call} [call] */
  messages(call) {
    const usage = { input_tokens: 100, output_tokens: 10 };
    const message = {
      id: `msg_${call?.id}`,
      type: "message",
      role: "assistant",
      model: "m",
      content: [],
      usage,
    };
    const [content_block, delta] = call
      ? [
          { type: "tool_use", id: call.id, name: call.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(call.input) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text: "Done" },
        ];
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
  /** @param {Call} [call] */
  responses(call) {
    const item = call
      ? {
          type: "custom_tool_call",
          call_id: call.id,
          namespace: "functions",
          name: call.name,
          input: call.input,
        }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done" }] };
    const usage = { input_tokens: 100, output_tokens: 10, total_tokens: 110 };
    return [
      { type: "response.created", response: { id: "r" } },
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response: { id: "r", usage } },
    ];
  },
};

/** @param {(body: string) => Call | undefined} next */
export async function serve(next) {
  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const body = await text(request);
    const wire = Object.entries(WIRES).find(([name]) => request.url?.split("?")[0].endsWith(name));
    if (!wire) return response.writeHead(404).end();
    const events = wire[1](next(body)).map((event) => {
      if (typeof event === "string") return `data: ${event}\n\n`;
      return `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
    });
    response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""));
  });
  await once(server.listen(0, "127.0.0.1", 1024), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}
