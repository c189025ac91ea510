// What the checks share: the providers' own packages, and the Rust tests that talk to a real server.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** Git ignores it, and the project does not depend on what is in it. */
export const SDK_DIR = join(ROOT, ".cache", "conformance");

const SDKS = {
  "@anthropic-ai/sdk": "1.25.0",
  "@aws-sdk/client-bedrock-runtime": "3.1199.0",
  "@google/genai": "2.32.0",
  "@smithy/core": "3.44.0",
  "@smithy/signature-v4": "5.8.0",
  "@types/node": "20.19.43",
  openai: "6.49.0",
  typescript: "5.9.3",
};

/**
 * Rejects unless the program succeeds.
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions} options
 */
export async function run(program, args, options) {
  const [code] = await once(spawn(program, args, { stdio: "inherit", ...options }), "exit");
  if (code !== 0) throw new Error(`${program} ${args[0]} failed`);
}

/** Returns a `require` that finds them. */
export async function installSdks() {
  const manifest = join(SDK_DIR, "package.json");
  mkdirSync(SDK_DIR, { recursive: true });
  writeFileSync(manifest, JSON.stringify({ private: true, dependencies: SDKS }));
  await run("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: SDK_DIR });
  return createRequire(manifest);
}

/**
 * Rejects unless this TypeScript fits the providers' types.
 * @param {string} name The file that it is kept as, which the compiler's messages name.
 * @param {string} source
 */
export async function compile(name, source) {
  const tsc = (await installSdks()).resolve("typescript/bin/tsc");
  writeFileSync(join(SDK_DIR, name), source);
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext"];
  await run(process.execPath, [tsc, ...flags, name], { cwd: SDK_DIR });
}

/**
 * Runs the tests of __test__/rust/model/live.rs.
 * @param {[model: string, variables: Record<string, string>, api: string][]} targets
 */
export function runLiveTests(targets) {
  const args = ["test", "-p", "gitagent", "--test", "runtime", "model::live"];
  const env = { ...process.env, GITAGENT_LIVE: JSON.stringify(targets) };
  return run("cargo", [...args, "--", "--ignored", "--test-threads=1"], { cwd: ROOT, env });
}
