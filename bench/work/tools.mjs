// Single tools and commands, each beside the plainest way to do the same.

import { spawnSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { query } from "@open-gitagent/gitagent";
import { folder, median, ROOT, show, table } from "../measure.mjs";
import { git, largeRepository, repository } from "./repository.mjs";
import { serve } from "./server.mjs";
import { childrenCpuMs, ownCpuMs } from "./usage.mjs";

/** @typedef {[name: string, input: object]} Call */

const ROUNDS = 5;
const MEMORY = "memory/MEMORY.md";
const AGENT = {
  "agent.yaml": "name: bench\nversion: 1.0.0\ndescription: Bench\n",
  [MEMORY]: "# Memory\n",
};
process.env.HOME = folder({});

const cpuMs = () => ownCpuMs() + childrenCpuMs();
/** @type {(count: number, make: (number: number) => Call) => Call[]} */
const times = (count, make) => Array.from({ length: count }, (_, number) => make(number));

/** @type {Map<string, Call[]>} The calls that each prompt has yet to get. */
const scripts = new Map();
let [promptCount, callCount] = [0, 0];
const server = await serve((body) => {
  const [name, input] = scripts.get(/Script \d+\./.exec(body)?.[0] ?? "")?.shift() ?? [];
  return name && input ? { id: `call_${callCount++}`, name, input } : undefined;
});

/**
 * Runs a session, and gives the CPU time from each call to its result.
 * @param {{ dir?: string, agent?: string, cwd?: string }} place
 * @param {Call[]} calls
 */
async function session(place, calls) {
  const prompt = `Script ${promptCount++}.`;
  scripts.set(prompt, calls);
  const costs = [];
  let start = 0;
  for await (const it of query({ ...place, prompt, model: `local:bench@${server.url}/v1` })) {
    if (
      (it.type === "system" && it.subtype === "error") ||
      (it.type === "tool_result" && it.isError)
    )
      throw new Error(it.content);
    if (it.type === "tool_use") start = cpuMs();
    if (it.type === "tool_result") costs.push(cpuMs() - start);
  }
  return costs;
}

/**
 * The CPU time of one of `count` things that `work` does.
 * @type {(count: number, work: () => unknown) => Promise<number>}
 */
async function each(count, work) {
  const start = cpuMs();
  await work();
  return (cpuMs() - start) / count;
}

/**
 * The CPU time of a program alone, without what it costs Node to start it.
 * @type {(count: number, cwd: string, line: string[], before?: () => void) => number}
 */
function program(count, cwd, [name, ...args], before) {
  const start = childrenCpuMs();
  for (let done = 0; done < count; done++) {
    before?.();
    const { error, stderr } = spawnSync(name, args, { cwd, stdio: ["ignore", "ignore", "pipe"] });
    if (error || stderr.length > 0) throw error ?? new Error(String(stderr));
  }
  return (childrenCpuMs() - start) / count;
}

/** @param {number} commits */
function remembering(commits) {
  const dir = repository(AGENT);
  let text = "";
  const stream = Array.from({ length: commits }, (_, number) => {
    text += `- Fact ${number}\n`;
    const from = number === 0 ? "from main^0\n" : "";
    return `commit refs/heads/main\ncommitter B <b@example.com> ${2e9 + number} +0000\ndata 4\nFact\n${from}M 644 inline ${MEMORY}\ndata ${text.length}\n${text}\n`;
  });
  git(dir, ["fast-import", "--quiet"], stream.join(""));
  git(dir, ["reset", "-q", "--hard"]);
  return dir;
}

/** @type {(count: number, calls: (number: number) => Call[]) => Promise<number>} */
function atOnce(count, calls) {
  const dir = repository(AGENT);
  const all = () =>
    Promise.all(Array.from({ length: count }, (_, it) => session({ dir }, calls(it))));
  return each(count, all);
}

const large = largeRepository();
const [short, long] = [remembering(500), remembering(5000)];
await pause(1100);
/** @param {number} count */
const searches = (count) =>
  session(
    { agent: repository(AGENT), cwd: large },
    times(count, (it) => ["grep", { pattern: `absent${it}` }]),
  );
const ripgrep = () => program(5, large, ["rg", "-n", "absent0", "."]);
/** @type {(number: number) => Call} */
const append = (number) => ["memory", { action: "append", content: `- Fact ${number}` }];
/** @param {boolean} regex */
function edits(regex) {
  const dir = repository({ ...AGENT, "a.txt": `value 0;\n${"A line of text.\n".repeat(300)}` });
  const calls = times(100, (it) => [
    "edit",
    { path: "a.txt", old_string: `value ${it};`, new_string: `value ${it + 1};`, regex },
  ]);
  return each(100, () => session({ dir }, calls));
}
/** @param {string} dir */
const log = (dir) =>
  program(3, dir, [process.execPath, join(ROOT, "js/cli.js"), "memory", "log", "-n", "10"]);
/** @type {(number: number) => Call[]} */
const busy = (number) => [
  // A plain `echo` is known to change nothing, so it would need no snapshot.
  ["cli", { command: "sh -c 'echo hi'" }],
  ["write", { path: `f${number}.txt`, content: "x" }],
  append(number),
];
/** @type {() => Call[]} */
const reading = () => times(3, () => ["read", { path: "agent.yaml" }]);

/** @type {[id: string, name: string, ours: () => Promise<number> | number, beside: string, theirs: () => Promise<number> | number][]} */
const COMPARISONS = [
  [
    "grep",
    "`grep` with no match in 8,000 files",
    async () => (await searches(1))[0],
    "`rg`",
    ripgrep,
  ],
  [
    "grep",
    "The same, as a session's second search",
    async () => (await searches(2))[1],
    "`rg`",
    ripgrep,
  ],
  [
    "grep",
    "The same, from the third search on",
    async () => median((await searches(7)).slice(2)),
    "`rg`",
    ripgrep,
  ],
  [
    "append",
    "A memory append",
    () => {
      const dir = repository(AGENT);
      return each(40, () => session({ dir }, times(40, append)));
    },
    "`git commit` of that file",
    () => {
      const dir = repository(AGENT);
      return program(40, dir, ["git", "commit", "-qm", "Fact", MEMORY], () =>
        appendFileSync(join(dir, MEMORY), "- Fact\n"),
      );
    },
  ],
  ["edit", "`edit` with a regex", () => edits(true), "a plain `edit`", () => edits(false)],
  ["log", "`memory log -n 10` at 5,000 commits", () => log(long), "500 commits", () => log(short)],
  [
    "sessions",
    "A session with a command, a write and a memory append, 200 at once in one folder",
    () => atOnce(200, busy),
    "20 at once",
    () => atOnce(20, busy),
  ],
  [
    "sessions",
    "The same, 20 at once",
    () => atOnce(20, busy),
    "a session that only reads",
    () => atOnce(20, reading),
  ],
];

const ids = process.argv.slice(2);
const rows = [];
for (const [id, name, ours, beside, theirs] of COMPARISONS) {
  if (ids.length > 0 && !ids.includes(id)) continue;
  /** @type {number[][]} */
  const samples = [];
  for (let round = 0; round < ROUNDS; round++) samples.push([await ours(), await theirs()]);
  const [own, other] = [0, 1].map((at) => median(samples.map((it) => it[at])));
  rows.push([name, show(own), beside, show(other), `${(own / other).toFixed(2)}×`]);
}
server.close();
console.log(`${table([["Workload", "CPU, ms", "Beside", "CPU, ms", "Ratio"], ...rows])}\n`);
