// CPU time and peak memory of one run, as each kind of input grows from its usual size.
// Arguments choose workloads by name.

import { execFileSync } from "node:child_process";
import { createServer } from "node:http";
import { join } from "node:path";
import { median, ROOT, runNode } from "./measure.mjs";
import { WORKLOADS } from "./scale/workloads.mjs";

const ROUNDS = 5;
/** The last is there since the cost of a usual size is lost in that of starting Node. */
const FACTORS = [1, 10, 100];

/** @type {import("./scale/workloads.mjs").Call[]} The calls that the model has yet to make. */
let script = [];
const server = createServer((request, response) => {
  request.resume().on("end", () => {
    const [name, args] = script.shift() ?? [];
    const call = { id: `c${script.length}`, function: { name, arguments: JSON.stringify(args) } };
    const delta = name ? { tool_calls: [call] } : { content: "Done" };
    const usage = { prompt_tokens: 10, completion_tokens: 5 };
    const chunk = JSON.stringify({ choices: [{ delta, finish_reason: "stop" }], usage });
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${chunk}\n\ndata: [DONE]\n\n`);
  });
});
await new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(undefined)));
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
const model = `bench:m@http://127.0.0.1:${port}/v1`;

/** @param {import("./scale/workloads.mjs").Job} job */
async function measure({ dir, calls = [], options, command }) {
  const plan = JSON.stringify({ prompt: "Go", dir, model, ...options });
  const args = command
    ? [join(ROOT, "js/cli.js"), ...command, "--dir", dir]
    : [join(ROOT, "bench/scale/host.cjs"), plan];
  const runs = [];
  for (let round = 0; round < ROUNDS; round++) {
    script = [...calls];
    execFileSync("git", ["reset", "-q", "--hard", "first"], { cwd: dir });
    const run = await runNode(args);
    if (!command && run.stdout !== `${calls.length} Done\n`) throw new Error(run.stdout);
    runs.push(run);
  }
  const [cpu, peak] = [median(runs.map((it) => it.cpuMs)), median(runs.map((it) => it.peakMb))];
  return `${cpu.toFixed(0)} ms, ${peak.toFixed(0)} MB`;
}

const wanted = process.argv.slice(2);
console.log(`| Input | Usual size | ${FACTORS.map((factor) => `${factor}×`).join(" | ")} |`);
console.log(`|---|---|${"---|".repeat(FACTORS.length)}`);
for (const [name, { usual, make }] of Object.entries(WORKLOADS)) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  const cells = [];
  for (const factor of FACTORS) cells.push(await measure(make(factor)));
  console.log(`| ${name} | ${usual} | ${cells.join(" | ")} |`);
}
server.close();
server.closeAllConnections();
