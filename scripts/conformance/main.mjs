// Checks the model layer against things that this project did not write.
// Usage: node scripts/conformance/main.mjs [types] [speech] [bedrock] [llama]
import { checkBedrock } from "./bedrock.mjs";
import { checkLlama } from "./llama.mjs";
import { checkSpeech } from "./speech.mjs";
import { checkTypes } from "./types.mjs";

const CHECKS = new Map([
  ["types", checkTypes],
  ["speech", checkSpeech],
  ["bedrock", checkBedrock],
  ["llama", checkLlama],
]);

const names = process.argv.length > 2 ? process.argv.slice(2) : [...CHECKS.keys()];
for (const name of names) {
  const check = CHECKS.get(name);
  if (!check)
    throw new Error(`No check is named ${name}. Choose from ${[...CHECKS.keys()].join(", ")}.`);
  await check();
  console.log(`${name}: passed`);
}
