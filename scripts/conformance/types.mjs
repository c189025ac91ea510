// Compiles each request snapshot as a value of the type that the provider's SDK publishes for it.
// TypeScript refuses a missing field, a wrong value and a field that the type does not have.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { compile, ROOT } from "./tools.mjs";

const SNAPSHOTS = join(ROOT, "__test__", "rust", "model", "snapshots");

const TYPES = `
import type { MessageCreateParamsStreaming } from "@anthropic-ai/sdk/resources/messages";
import type { ConverseStreamRequest } from "@aws-sdk/client-bedrock-runtime";
import type { Content, GenerationConfig, Tool } from "@google/genai";
import type { ChatCompletionCreateParamsStreaming } from "openai/resources/chat/completions";
import type { ResponseCreateParamsStreaming } from "openai/resources/responses/responses";
type chat = ChatCompletionCreateParamsStreaming;
type responses = ResponseCreateParamsStreaming;
type messages = MessageCreateParamsStreaming;
type converse = Omit<ConverseStreamRequest, "modelId">;
type gemini = { contents: Content[]; systemInstruction?: Content; tools?: Tool[]; generationConfig?: GenerationConfig };
`;

/**
 * Fields that we send on purpose although the SDK lacks them. Those of Chat belong to compatible
 * servers; Anthropic's SDK has dropped the sampling fields, which its older models still take.
 * @type {Record<string, string[]>}
 */
const BEYOND_THE_SDK = {
  chat: ["top_k", "reasoning_content", "cache_control"],
  messages: ["temperature", "top_p", "top_k"],
};

export async function checkTypes() {
  const files = readdirSync(SNAPSHOTS).filter((file) => file.endsWith(".snap"));
  const values = files.map((file, at) => {
    const api = file.replace(/^.*__|-.*$/g, "");
    const text = readFileSync(join(SNAPSHOTS, file), "utf8");
    const body = JSON.parse(text.slice(text.indexOf("\n{")), (key, value) =>
      BEYOND_THE_SDK[api]?.includes(key) ? undefined : value,
    );
    // Amazon's SDK takes bytes where the wire has base64.
    const source = JSON.stringify(body).replace(/"bytes":"[^"]*"/g, '"bytes":new Uint8Array()');
    return `export const request${at}: ${api} = ${source}; // ${file}`;
  });
  await compile("requests.mts", [TYPES, ...values].join("\n"));
  console.log(`${files.length} requests have their provider's type`);
}
