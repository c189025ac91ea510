import * as agents from "@openai/agents";

/** @type {any} */
let runner;

/** @param {import("./job.js").Job} job */
export async function run({ url, instructions, prompt, maxTurns, tool, onDelta }) {
  // Tracing would upload each run to OpenAI.
  agents.setTracingDisabled(true);
  runner ??= new agents.Runner({
    modelProvider: new agents.OpenAIProvider({ baseURL: url, useResponses: false }),
  });
  const { name, description, schema, call } = tool;
  const tools = [agents.tool({ name, description, parameters: schema, execute: call })];
  const agent = new agents.Agent({ name: "bench", model: "bench", instructions, tools });
  for await (const { data } of await runner.run(agent, prompt, { stream: true, maxTurns })) {
    if (data?.type === "output_text_delta") onDelta(data.delta);
  }
}
