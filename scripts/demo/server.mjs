// Runs llama-server on a free loopback port.

import { once } from "node:events";
import { createServer } from "node:net";
import { cpus } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startProgram } from "./programs.mjs";

const HOST = "127.0.0.1";
const TEMPLATE = fileURLToPath(new URL("chat-template.jinja", import.meta.url));
const START_TIMEOUT_MS = 120_000;
const POLL_MS = 100;

/**
 * @param {string} program
 * @param {string} gguf
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<{ baseUrl: string, stop: () => Promise<void> }>} Once it answers.
 */
export async function startServer(program, gguf, env) {
  const port = await freePort();
  // Its threads spin while they wait for each other: taking every core of a busy machine is slower.
  const threads = Math.min(Math.max(Math.floor(cpus().length / 2), 1), 4);
  const args = [
    ...["--model", gguf, "--host", HOST, "--port", String(port)],
    ...["--threads", String(threads), "--ctx-size", "8192", "--parallel", "1"],
    ...["--temp", "0", "--n-predict", "128"],
    ...["--jinja", "--chat-template-file", TEMPLATE],
  ];
  // Settings meant for the user's own server, such as its API key, must not shape this one.
  const cleanEnv = Object.entries(env).filter(([name]) => !name.startsWith("LLAMA_"));
  const server = startProgram(program, args, Object.fromEntries(cleanEnv));

  const origin = `http://${HOST}:${port}`;
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await isHealthy(origin))) {
    const exitCode = await Promise.race([server.exited, delay(POLL_MS)]);
    if (exitCode === undefined && Date.now() < deadline) continue;
    await server.stop();
    const what = exitCode === undefined ? "did not answer in time" : "stopped while starting";
    throw new Error(
      `${program} ${what}:\n${server.output()}\n\n` +
        `If that llama.cpp is old, update it. If it cannot load ${gguf}, delete that file.`,
    );
  }
  return { baseUrl: `${origin}/v1`, stop: server.stop };
}

async function freePort() {
  const probe = createServer().listen(0, HOST);
  await once(probe, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (probe.address());
  await once(probe.close(), "close");
  return port;
}

/** @param {string} origin */
async function isHealthy(origin) {
  try {
    const response = await fetch(`${origin}/health`, { signal: AbortSignal.timeout(5000) });
    await response.arrayBuffer();
    return response.ok;
  } catch {
    return false;
  }
}
