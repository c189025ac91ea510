// A real model on this machine, for the demo and for tests.

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ensureLlamaServer } from "./llama.mjs";
import { withLock } from "./lock.mjs";
import { ensureModel } from "./model.mjs";
import { progressOn } from "./progress.mjs";
import { startServer } from "./server.mjs";

// Inside the clone, so deleting the clone frees the space too.
const CACHE_DIR = fileURLToPath(new URL("../../.cache/demo", import.meta.url));

/**
 * @typedef {object} Setup
 * @property {string} cacheDir
 * @property {NodeJS.ProcessEnv} env
 * @property {import("./progress.mjs").Progress} progress
 */

/**
 * @typedef {object} LocalModel
 * @property {string} baseUrl Ends in `/v1`.
 * @property {string} model The model string for `query()`.
 * @property {() => Promise<void>} stop The server also stops when this process ends.
 */

/**
 * Fetches whatever the cache lacks, then starts the server.
 * @param {Partial<Setup>} [options]
 * @returns {Promise<LocalModel>}
 */
export async function startLocalModel({
  cacheDir = CACHE_DIR,
  env = process.env,
  progress = progressOn(process.stderr),
} = {}) {
  const setup = { cacheDir, env, progress };
  await mkdir(cacheDir, { recursive: true });
  const lock = join(cacheDir, "setup.lock");
  const { program, gguf } = await withLock(
    lock,
    () => progress.step(`Waiting for another run's set-up (if there is none, delete ${lock})`),
    // llama.cpp comes first: without it, the download would be wasted.
    async () => ({ program: await ensureLlamaServer(setup), gguf: await ensureModel(setup) }),
  );
  progress.step("Starting llama-server");
  const { baseUrl, stop } = await startServer(program, gguf, env);
  return { baseUrl, model: `llama:smollm2@${baseUrl}`, stop };
}
