// `npm run demo`: sets up a local model and runs examples/first-run on it.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startLocalModel } from "./local-model.mjs";
import { labelled, showSession } from "./transcript.mjs";

const AGENT_DIR = fileURLToPath(new URL("../../examples/first-run", import.meta.url));
const PROMPT = "Read the file notes.txt";

try {
  // Loaded first: if the engine is not built, say so before the long download.
  const { query } = await import("@open-gitagent/gitagent");
  const { model, stop } = await startLocalModel();
  try {
    console.log(`\n${labelled("You", PROMPT)}`);
    const session = query({
      dir: AGENT_DIR,
      prompt: PROMPT,
      model,
      // The full prompt, and more tools than one, are too much for a model this small.
      systemPrompt: await readFile(join(AGENT_DIR, "SOUL.md"), "utf8"),
      allowedTools: ["read"],
      maxTurns: 3,
    });
    await showSession(session, console.log);
  } finally {
    await stop();
  }
  console.log("\nThis tiny model only shows the mechanics. For real work, use a larger one.");
} catch (error) {
  console.error(`\n${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
