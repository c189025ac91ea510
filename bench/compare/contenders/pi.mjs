import { Agent } from "@earendil-works/pi-agent-core";
import { streamSimple } from "@earendil-works/pi-ai/api/openai-completions";

/** @param {import("./job.js").Job} job */
export async function run({ url, instructions, prompt, tool, onDelta }) {
  const model = {
    id: "bench",
    name: "bench",
    api: "openai-completions",
    provider: "bench",
    baseUrl: url,
    reasoning: false,
    input: ["text"],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 1_000_000,
    maxTokens: 4096,
  };
  const { name, description, schema, call } = tool;
  /** @type {(id: string, args: { item: string }) => Promise<object>} */
  const execute = async (_id, args) => ({ content: [{ type: "text", text: await call(args) }] });
  const tools = [{ name, label: name, description, parameters: schema, execute }];
  const agent = new Agent({
    initialState: { systemPrompt: instructions, model, tools },
    streamFn: streamSimple,
    getApiKey: () => process.env.OPENAI_API_KEY,
  });
  agent.subscribe((/** @type {any} */ { assistantMessageEvent: event }) => {
    if (event?.type === "text_delta") onDelta(event.delta);
  });
  await agent.prompt(prompt);
  if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
}
