// One attempt at bringing a partial file up to date with a URL.

import { open, rm } from "node:fs/promises";
import { findProgram, startProgram } from "./programs.mjs";

const PROXY_VARIABLES = ["https_proxy", "HTTPS_PROXY", "http_proxy", "all_proxy", "ALL_PROXY"];
const CURL_CANNOT_RESUME = 33;

/**
 * @param {string} url
 * @param {string} path
 * @param {number} offset The bytes that `path` already holds.
 * @param {NodeJS.ProcessEnv} env
 */
export async function transfer(url, path, offset, env) {
  // Node's fetch ignores the proxy variables by default; curl knows them all, and NO_PROXY.
  const proxy = PROXY_VARIABLES.find((name) => env[name]);
  const curl = proxy && findProgram("curl", env.PATH);
  if (curl) return withCurl(curl, url, path, env);
  try {
    await withFetch(url, path, offset);
  } catch (error) {
    // fetch says only "fetch failed" or "terminated"; the reason is in its cause.
    const { message, cause } = /** @type {Error} */ (error);
    const reason = (cause instanceof Error && cause.message) || message;
    const hint = proxy ? ` (${proxy} is set: install curl to download through it)` : "";
    throw new Error(reason + hint, { cause: error });
  }
}

/**
 * @param {string} url
 * @param {string} path
 * @param {number} offset
 */
async function withFetch(url, path, offset) {
  const response = await fetch(url, { headers: offset > 0 ? { range: `bytes=${offset}-` } : {} });
  if (!response.ok || !response.body) {
    await response.body?.cancel();
    throw new Error(`HTTP ${response.status}`);
  }
  // A server that ignores the range answers 200 with the whole file.
  const file = await open(path, response.status === 206 ? "a" : "w");
  try {
    for await (const chunk of response.body) await file.appendFile(chunk);
  } finally {
    await file.close();
  }
}

/**
 * @param {string} curl
 * @param {string} url
 * @param {string} path
 * @param {NodeJS.ProcessEnv} env
 */
async function withCurl(curl, url, path, env) {
  const args = [
    ...["--fail", "--silent", "--show-error", "--location"],
    // Gives up on a stalled connection after five minutes, as fetch does.
    ...["--speed-limit", "1", "--speed-time", "300"],
    ...["--continue-at", "-", "--output", path, "--url", url],
  ];
  const run = startProgram(curl, args, env);
  const code = await run.exited;
  if (code === CURL_CANNOT_RESUME) await rm(path, { force: true });
  if (code !== 0) throw new Error(run.output());
}
