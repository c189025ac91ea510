// The least that JavaScript can do: no checks, retries, hooks or records.

import { Agent, request } from "node:http";

const agent = new Agent({ keepAlive: true });

/**
 * @param {string} url
 * @param {object} body
 * @param {(delta: any) => void} onDelta
 */
function stream(url, body, onDelta) {
  return new Promise((resolve, reject) => {
    const sent = request(`${url}/chat/completions`, { method: "POST", agent }, (response) => {
      let rest = "";
      response.setEncoding("utf8").on("end", resolve);
      response.on("data", (text) => {
        const events = (rest + text).split("\n\n");
        rest = events.pop() ?? "";
        for (const event of events) {
          if (event !== "data: [DONE]") onDelta(JSON.parse(event.slice(6)).choices[0].delta);
        }
      });
    });
    sent.on("error", reject).end(JSON.stringify(body));
  });
}

/** @param {import("./job.js").Job} job */
export async function run({ url, instructions, prompt, tool, onDelta }) {
  const { name, description, schema, call } = tool;
  const tools = [{ type: "function", function: { name, description, parameters: schema } }];
  /** @type {object[]} */
  const messages = [
    { role: "system", content: instructions },
    { role: "user", content: prompt },
  ];
  for (;;) {
    /** @type {any[]} */
    const calls = [];
    await stream(url, { model: "bench", stream: true, tools, messages }, (delta) => {
      if (delta.content) onDelta(delta.content);
      else if (delta.tool_calls) calls.push(...delta.tool_calls);
    });
    if (calls.length === 0) return;
    messages.push({ role: "assistant", tool_calls: calls });
    for (const { id, function: asked } of calls) {
      const content = await call(JSON.parse(asked.arguments));
      messages.push({ role: "tool", tool_call_id: id, content });
    }
  }
}
