// Runs the voice tests, and compiles each message between the web UI and the speech stand-ins as a
// value of the type that the provider's SDK publishes for it.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile, ROOT, run, SDK_DIR } from "./tools.mjs";

const TYPES = `
import { Behavior, FunctionResponseScheduling, Modality } from "@google/genai";
import type { LiveClientMessage, LiveServerMessage } from "@google/genai";
import type { RealtimeClientEvent, RealtimeServerEvent } from "openai/resources/realtime/realtime";
type openai_client = RealtimeClientEvent;
type openai_service = RealtimeServerEvent;
type gemini_client = LiveClientMessage;
type gemini_service = Omit<LiveServerMessage, "text" | "data">;
`;

/** Google's SDK has enums where the wire has their names. */
const ENUMS = {
  AUDIO: "Modality",
  NON_BLOCKING: "Behavior",
  WHEN_IDLE: "FunctionResponseScheduling",
};

export async function checkSpeech() {
  mkdirSync(SDK_DIR, { recursive: true });
  const record = join(SDK_DIR, "speech.jsonl");
  writeFileSync(record, "");
  const env = { ...process.env, SPEECH_RECORD: record };
  await run(process.execPath, ["__test__/web/voice.test.mjs"], { cwd: ROOT, env });

  const lines = new Set(readFileSync(record, "utf8").trimEnd().split("\n"));
  const values = [...lines].map((line, at) => {
    const { adapter, from, message } = JSON.parse(line);
    const source = Object.entries(ENUMS).reduce(
      (text, [name, type]) => text.replaceAll(`"${name}"`, `${type}.${name}`),
      JSON.stringify(message),
    );
    return `export const message${at}: ${adapter.split("-")[0]}_${from} = ${source};`;
  });
  await compile("speech.mts", [TYPES, ...values].join("\n"));
  console.log(`${values.length} speech messages have their provider's type`);
}
