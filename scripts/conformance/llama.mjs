// Runs a tool turn and an overflow against real llama.cpp, on each of the three APIs that it serves.
import { startLocalModel } from "../demo/local-model.mjs";
import { runLiveTests } from "./tools.mjs";

export async function checkLlama() {
  const { baseUrl, stop } = await startLocalModel();
  try {
    await runLiveTests([
      [`llama:smollm2@${baseUrl}`, {}, "openai-completions"],
      // llama.cpp ignores the id, and that of a reasoning model selects Responses.
      ["openai:gpt-5.5", { OPENAI_BASE_URL: baseUrl }, "openai-responses"],
      [`anthropic:smollm2@${baseUrl}`, {}, "anthropic-messages"],
    ]);
  } finally {
    await stop();
  }
}
