import { query } from "@open-gitagent/gitagent";

/** @param {import("./job.js").Job} job */
export async function run({ url, dir, prompt, maxTurns, tool, onDelta }) {
  const { name, description, schema, call } = tool;
  const tools = [{ name, description, inputSchema: schema, handler: call }];
  for await (const message of query({
    prompt,
    dir,
    model: `openai:bench@${url}`,
    maxTurns,
    tools,
  })) {
    if (message.type === "delta") onDelta(message.content);
    else if (message.type === "system" && message.subtype === "error")
      throw new Error(message.content);
  }
}
