// A scripted Chat Completions server. A step is a reply, or a function of the request that gives one.

import { createServer } from "node:http";
import { close, listen } from "./servers.mjs";

const usage = { prompt_tokens: 10, completion_tokens: 5 };
let callCount = 0;

export const chunk = (delta, finish = null) => ({
  choices: [{ index: 0, delta, finish_reason: finish }],
});

/** A text reply, with one delta for each piece. */
export const say = (...pieces) => ({
  events: [
    ...pieces.map((content) => chunk({ content })),
    { ...chunk({}, "stop"), usage },
    "[DONE]",
  ],
});

/** A reply of calls, each `[name, args]`. Arguments that are a string are sent as they are. */
export function calls(...list) {
  const tool_calls = list.map(([name, args = {}], index) => ({
    index,
    id: `call_${++callCount}`,
    type: "function",
    function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
  }));
  return { events: [chunk({ tool_calls }), { ...chunk({}, "tool_calls"), usage }, "[DONE]"] };
}

export const call = (name, args) => calls([name, args]);

export const refuse = (status, message, headers = {}) => ({
  status,
  body: { error: { message } },
  headers,
});

/** Sends these pieces, then holds the stream open. */
export const stall = (...pieces) => ({
  events: pieces.map((content) => chunk({ content })),
  stalls: true,
});

/** Sends these pieces, then breaks the connection. */
export const cut = (...pieces) => ({ ...stall(...pieces), breaks: true });

/** The same reply with other token counts. */
export const using = (reply, prompt_tokens, completion_tokens = 5) => ({
  events: reply.events.map((event) =>
    event.usage ? { ...event, usage: { prompt_tokens, completion_tokens } } : event,
  ),
});

/** `script` is a list of steps, or one function that answers every request. */
export async function serveModel(t, script, provider = "test:m") {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const chunks = [];
    try {
      for await (const bytes of incoming) chunks.push(bytes);
    } catch {
      // The client was aborted or killed in the middle of its request.
      return;
    }
    const raw = Buffer.concat(chunks).toString();
    const closed = new Promise((resolve) => response.on("close", resolve));
    const request = { ...JSON.parse(raw), raw, headers: incoming.headers, closed };
    requests.push(request);
    const step = Array.isArray(script) ? script[requests.length - 1] : script;
    const reply =
      (typeof step === "function" ? await step(request) : step) ??
      refuse(418, "unscripted request");
    if (reply.status) {
      response.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
      return response.end(JSON.stringify(reply.body));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const text = reply.events.map(
      (event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`,
    );
    response[reply.stalls ? "write" : "end"](text.join("") || ": open\n\n", () => {
      if (reply.breaks) response.destroy();
    });
  });
  const port = await listen(t, server);
  const url = `http://127.0.0.1:${port}/v1`;
  return { url, model: `${provider}@${url}`, requests, close: () => close(server) };
}

export const systemPrompt = (request) =>
  request.messages.find(({ role }) => role === "system")?.content;
export const toolNames = (request) => (request.tools ?? []).map((tool) => tool.function.name);
/** The conversation as `role: content` lines, without the system prompt. */
export const dialogue = (request) =>
  request.messages
    .filter(({ role }) => role !== "system")
    .map(({ role, content }) => `${role}: ${content ?? ""}`);
