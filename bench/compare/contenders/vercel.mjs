import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { jsonSchema, stepCountIs, streamText } from "ai";

/** @param {import("./job.js").Job} job */
export async function run({ url, instructions, prompt, maxTurns, tool, onDelta }) {
  const { name, description, schema, call } = tool;
  const { textStream } = streamText({
    model: createOpenAICompatible({ name: "bench", baseURL: url })("bench"),
    instructions,
    prompt,
    tools: { [name]: { description, inputSchema: jsonSchema(schema), execute: call } },
    stopWhen: stepCountIs(maxTurns),
  });
  for await (const text of textStream) onDelta(text);
}
