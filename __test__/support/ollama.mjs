// A scripted server that treats its window as Ollama does. A token is four bytes.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "./servers.mjs";

const TOO_LONG = "the input length exceeds the context length";

/**
 * `answer(seen)` gives `{ content, thinking, call: [name, args], tokens }` for the messages that
 * are left after any cut; `tokens` is the reply's length. Each chat is listed in `chats`, with the
 * `window` that it ran in and whether it `wasCut`.
 *
 * `isNative: false` serves only `/v1`. `isOld` ignores `truncate`. `keepsMessages` cuts tokens
 * where Ollama would first drop whole messages. A window above `affordable` fails to load.
 */
export async function serveOllama(t, answer, options = {}) {
  const { isNative = true, isOld, keepsMessages, parameters, fingerprint = "fp_ollama" } = options;
  const { window: usual = 4096, trained = 131_072, affordable = Infinity, density = 4 } = options;
  const chats = [];
  let loaded;

  function chat(body, window, mayCut) {
    const count = (messages) => Math.ceil(JSON.stringify([body.tools, messages]).length / density);
    const seen = [...body.messages];
    const wasCut = count(seen) > window;
    if (wasCut && !mayCut) return undefined;
    while (!keepsMessages && count(seen) > window && seen.length > 2) seen.splice(1, 1);
    loaded = window;
    chats.push({ ...body, window, wasCut });
    const { tokens = 5, ...reply } = answer(seen);
    const input = Math.min(count(seen), window);
    const output = mayCut ? tokens : Math.min(tokens, window - input);
    return { ...reply, input, output, reason: output < tokens ? "length" : "stop" };
  }

  function native(body) {
    const window = Math.min(body.options?.num_ctx ?? usual, trained);
    if (window > affordable) return [500, { error: "model requires more system memory" }];
    const reply = chat(body, window, isOld || body.truncate !== false);
    if (!reply) return [400, { error: TOO_LONG }];
    const { content = "", thinking, call, input, output, reason } = reply;
    const tool_calls = call && [{ function: { name: call[0], arguments: call[1] } }];
    const lines = [
      { message: { role: "assistant", content, thinking, tool_calls }, done: false },
      { done: true, done_reason: reason, prompt_eval_count: input, eval_count: output },
    ];
    return [200, lines.map((line) => `${JSON.stringify(line)}\n`).join(""), "application/x-ndjson"];
  }

  function compatible(body) {
    const { content, call, input, output, reason } = chat(body, usual, true);
    const tool_calls = call && [
      { function: { name: call[0], arguments: JSON.stringify(call[1]) } },
    ];
    const event = {
      system_fingerprint: fingerprint,
      choices: [{ delta: { content, tool_calls }, finish_reason: reason }],
      usage: { prompt_tokens: input, completion_tokens: output },
    };
    return [200, `data: ${JSON.stringify(event)}\n\ndata: [DONE]\n\n`, "text/event-stream"];
  }

  const model_info = { "general.architecture": "llama", "llama.context_length": trained };
  const routes = {
    "POST /v1/chat/completions": compatible,
    ...(isNative && {
      "POST /api/chat": native,
      "POST /api/show": () => [200, { model_info, parameters }],
      "GET /api/ps": () => [
        200,
        { models: loaded ? [{ name: "m:latest", context_length: loaded }] : [] },
      ],
      "POST /api/generate": () => {
        loaded = Math.min(usual, trained);
        return [200, { done: true, done_reason: "load" }];
      },
    }),
  };
  const server = createServer(async (request, response) => {
    const sent = request.method === "POST" ? await json(request) : undefined;
    const route = routes[`${request.method} ${request.url}`];
    const [status, body, type = "application/json"] = route?.(sent) ?? [404, "404 page not found"];
    response.writeHead(status, { "content-type": type });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
  const port = await listen(t, server);
  const host = `127.0.0.1:${port}`;
  return { host, url: `http://${host}/v1`, chats };
}
