// A resumable download. The file gets its final name only once its checksum is right.

import { createHash } from "node:crypto";
import { createReadStream, existsSync, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";
import { transfer } from "./transfer.mjs";

const MAX_FRUITLESS_ATTEMPTS = 3;
const RETRY_DELAY_MS = 250;
const PROGRESS_INTERVAL_MS = 200;

/** @typedef {{ url: string, size: number, sha256: string }} RemoteFile */

/**
 * @param {RemoteFile} remote
 * @param {string} path
 * @param {{ env: NodeJS.ProcessEnv, onProgress?: (fraction: number) => void }} options
 */
export async function download(remote, path, { env, onProgress }) {
  if (existsSync(path)) return;
  const partial = `${path}.part`;
  const report = () => onProgress?.(sizeOf(partial) / remote.size);
  const timer = setInterval(report, PROGRESS_INTERVAL_MS);
  try {
    await complete(remote, partial, env);
    report();
  } finally {
    clearInterval(timer);
  }

  if ((await sha256Of(partial)) !== remote.sha256) {
    await rm(partial);
    throw new Error(
      `${remote.url} arrived with the wrong checksum and was deleted. Run the demo again; ` +
        "if this repeats, a proxy or mirror is changing the file.",
    );
  }
  await rename(partial, path);
}

/**
 * Keeps going as long as attempts get further, so a link that often drops still finishes.
 * @param {RemoteFile} remote
 * @param {string} partial
 * @param {NodeJS.ProcessEnv} env
 */
async function complete({ url, size }, partial, env) {
  let furthest = sizeOf(partial);
  let fruitless = 0;
  while (furthest < size) {
    const reason = await transfer(url, partial, sizeOf(partial), env).then(
      () => `it ended after ${sizeOf(partial)} of ${size} bytes`,
      (/** @type {Error} */ error) => error.message,
    );
    if (sizeOf(partial) > furthest) {
      furthest = sizeOf(partial);
      fruitless = 0;
    } else if (++fruitless < MAX_FRUITLESS_ATTEMPTS) {
      await delay(RETRY_DELAY_MS * fruitless);
    } else {
      throw new Error(
        `Could not download ${url}: ${reason}\n` +
          "Run the demo again to resume, or set HF_ENDPOINT to a mirror.",
      );
    }
  }
}

/** @param {string} path */
function sizeOf(path) {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** @param {string} path */
async function sha256Of(path) {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}
