// A private machine for each test file: an empty home, no keys, and folders that clean themselves up.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "js/cli.js");
/** The real environment, for the few tests that run npm. */
export const OUTER_ENV = { ...process.env };

const scratch = realpathSync.native(mkdtempSync(join(tmpdir(), "gitagent-test-")));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
// Windows starts little without the last four.
const KEPT = ["PATH", "NODE_TEST_CONTEXT", "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP"];
for (const name of Object.keys(process.env)) {
  if (!KEPT.includes(name.toUpperCase())) delete process.env[name];
}
Object.assign(process.env, { HOME: folder(), GIT_CONFIG_NOSYSTEM: "1" });

export function put(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

export function folder(files = {}) {
  return put(mkdtempSync(join(scratch, "dir-")), files);
}

export const read = (dir, path) => readFileSync(join(dir, path), "utf8");
export const list = (dir, path = ".") => readdirSync(join(dir, path)).sort();
export const git = (dir, ...args) =>
  execFileSync("git", args, { cwd: dir, encoding: "utf8", stdio: "pipe" }).trimEnd();

/** A repository with these files in its first commit. */
export function repository(files) {
  const dir = folder(files);
  git(dir, "init", "-q", "-b", "main");
  git(dir, "config", "user.name", "Tester");
  git(dir, "config", "user.email", "tester@example.com");
  git(dir, "add", ".");
  git(dir, "commit", "-q", "--allow-empty", "-m", "First");
  return dir;
}

export const MANIFEST = "name: helper\nversion: 1.2.3\ndescription: Helps out\n";
export const agent = (files = {}) => repository({ "agent.yaml": MANIFEST, ...files });

/** Sets variables of this process until the test ends. */
export function setEnv(t, variables) {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  t.after(() => {
    for (const name of Object.keys(variables)) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
  });
}

/** Resolves to `{ code, signal, stdout, stderr }`, and has the `child`. `input: null` leaves stdin open. */
export function launch(program, args, { cwd = scratch, env, input = "" } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  const ended = new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => resolve({ code, signal, ...output }));
  });
  return Object.assign(ended, { child, output });
}

export const gitagent = (args, options) => launch(process.execPath, [CLI, ...args], options);

/** Runs a CommonJS program that has the SDK as `sdk`. */
export const program = (source, options) =>
  launch(
    process.execPath,
    ["-e", `const sdk = require(${JSON.stringify(ROOT)});\n${source}`],
    options,
  );

/** For what gives no event, such as a file appearing or a process dying. Gives the value. */
export async function until(condition) {
  for (let tries = 0; tries < 3000; tries++) {
    const value = await condition();
    if (value) return value;
    await pause(10);
  }
  throw new Error(`Never came true: ${condition}`);
}

/**
 * Waits until `read` gives `expected`. A page is drawn a frame after its state changes, and the
 * socket and an API's answer arrive in either order, so a single read can be too early.
 */
export async function settles(read, expected) {
  await until(async () => isDeepStrictEqual(await read(), expected)).catch(async () =>
    assert.deepEqual(await read(), expected),
  );
}

export function isRunning(pid) {
  const state = execFileSync("sh", ["-c", `ps -o stat= -p ${Number(pid)} || true`], {
    encoding: "utf8",
  });
  return /^\s*[^Z\s]/.test(state);
}

/** The reason to skip a test of a program that does not run on Node 18, if this is Node 18. */
export const needsNode20 = (name) =>
  Number.parseInt(process.versions.node, 10) < 20 && `${name} needs Node 20`;
