// What a snapshot costs beside `git status`, in a large repository. docs/performance.md has the method.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { buildTool, query } from "@open-gitagent/gitagent";
import { folder, median } from "./measure.mjs";

const FILES = 50_000;
const ROUNDS = 11;

const paths = Array.from(
  { length: FILES },
  (_, index) => `d${Math.floor(index / 1000)}/s${Math.floor(index / 25) % 40}/f${index}.txt`,
);
const dir = folder({
  "agent.yaml": "name: bench\n",
  ".gitignore": "node_modules/\n*.log\n",
  ...Object.fromEntries(paths.map((path) => [path, `${path}\n`.repeat(20)])),
});
process.env.HOME = folder({
  ".gitconfig": "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n",
});
/** @param {string[]} args */
const git = (...args) => execFileSync("git", args, { cwd: dir, encoding: "utf8" }).trim();
git("init", "-q", "-b", "main");
git("add", ".");
git("commit", "-qm", "Files");
// Git reads the contents of files from the same second as its index, which would slow `git status`.
await pause(2000);
git("status");

// A prompt's first snapshot falls between the reply that calls the tool and the tool's start.
let replied = 0;
let waited = 0;
const server = createServer(async (request, response) => {
  const isAnswered = JSON.parse(await text(request)).messages.at(-1).role === "tool";
  const call = { index: 0, id: "1", type: "function", function: { name: "act", arguments: "{}" } };
  const choice = isAnswered
    ? { delta: { content: "Done" }, finish_reason: "stop" }
    : { delta: { tool_calls: [call] }, finish_reason: "tool_calls" };
  response.writeHead(200, { "content-type": "text/event-stream", connection: "close" });
  replied = performance.now();
  response.end(
    `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`,
  );
});
await once(server.listen(0, "127.0.0.1").unref(), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
const act = buildTool({
  name: "act",
  description: "Stands for a change",
  parameters: {},
  metadata: { isDestructive: true },
  async execute() {
    waited = performance.now() - replied;
    return "ok";
  },
});

async function snapshot() {
  const model = `bench:m@http://127.0.0.1:${port}/v1`;
  for await (const message of query({ prompt: "Go", dir, model, tools: [act] })) {
    if (message.type === "system") assert.match(message.subtype, /^session_/, message.content);
  }
  return waited;
}

const stored = () => readdirSync(join(dir, ".gitagent/snapshots/v1/refs/snapshots")).length;

console.log(`${FILES} files, ${git("--version")}, medians of ${ROUNDS}`);
console.log(`first snapshot: ${(await snapshot()).toFixed(0)} ms`);
for (const changed of [0, 1, 20]) {
  const snapshots = [];
  const statuses = [];
  const before = stored();
  for (let round = 0; round < ROUNDS; round++) {
    for (let index = 0; index < changed; index++) {
      writeFileSync(join(dir, paths[index * 2477]), `${changed} ${round} ${index}\n`);
    }
    snapshots.push(await snapshot());
    const started = performance.now();
    git("status");
    statuses.push(performance.now() - started);
  }
  assert.equal(stored() - before, changed ? ROUNDS : 0);
  const [ours, theirs] = [median(snapshots), median(statuses)];
  const times = `snapshot ${ours.toFixed(0)} ms, git status ${theirs.toFixed(0)} ms`;
  console.log(
    `${String(changed).padStart(2)} changed: ${times}, ratio ${(ours / theirs).toFixed(2)}`,
  );
}
