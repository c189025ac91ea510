// Gives the same small coding jobs to Gitagent and to pi, with one model, and counts the jobs
// solved and the tokens spent. Arguments narrow the run to some jobs or agents, by id.
//
// The agents run commands on this machine without a sandbox, so use a machine that you can spare.

import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { ROOT } from "../measure.mjs";
import { AGENTS } from "./agents.mjs";
import { JOBS } from "./jobs.mjs";
import { record } from "./recorder.mjs";

const { values: flags, positionals: ids } = parseArgs({
  options: {
    url: { type: "string", default: "http://127.0.0.1:11434/v1" },
    model: { type: "string" },
    body: { type: "string", default: '{"temperature":0,"max_tokens":400}' },
    runs: { type: "string", default: "1" },
    "max-requests": { type: "string", default: "8" },
    out: { type: "string", default: join(ROOT, ".cache/jobs") },
  },
  allowPositionals: true,
});
const { model } = flags;
if (!model) throw new Error("Name the model with --model, and its server with --url");
const known = [...JOBS.map(({ id }) => id), ...Object.keys(AGENTS)];
if (!ids.every((id) => known.includes(id))) throw new Error(`Choose among ${known.join(", ")}`);

/** @type {(all: string[]) => string[]} */
const chosen = (all) =>
  all.some((id) => ids.includes(id)) ? all.filter((id) => ids.includes(id)) : all;

// Every job has the same paths, since a local server reuses its work on an unchanged prompt.
const scratch = join(tmpdir(), "agent-jobs");
const [home, dir] = [join(scratch, "home"), join(scratch, "project")];
const env = { PATH: process.env.PATH, HOME: home };

/** @param {import("./jobs.mjs").Job} job */
function prepare({ files }) {
  rmSync(scratch, { recursive: true, force: true });
  mkdirSync(home, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  const author = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"];
  for (const args of ["init -qb main", "add .", "commit -qm Start"]) {
    execFileSync("git", [...author, ...args.split(" ")], { cwd: dir, env });
  }
}

/** @type {(agent: string, job: import("./jobs.mjs").Job, run: number) => Promise<{ passed: boolean, tokens: number }>} */
const attempt = async (agent, job, run) => {
  prepare(job);
  const { url, exchanges, close } = await record({
    url: String(flags.url),
    key: process.env.BENCH_API_KEY,
    body: JSON.parse(String(flags.body)),
    maxRequests: Number(flags["max-requests"]),
  });
  const args = AGENTS[agent]({ home, url, model, prompt: job.prompt });
  const child = spawn(process.execPath, args, { cwd: dir, env, stdio: ["ignore", "pipe", "pipe"] });
  const [answer, log] = await Promise.all([text(child.stdout), text(child.stderr)]);
  close();
  if (exchanges.length === 0) throw new Error(`${agent} never asked the model: ${log}`);
  let passed = false;
  try {
    passed = job.passes(dir, answer);
  } catch {
    // A file that is missing or does not parse.
  }
  const tokens = exchanges.reduce((sum, exchange) => sum + exchange.tokens, 0);
  mkdirSync(String(flags.out), { recursive: true });
  writeFileSync(
    join(String(flags.out), `${agent}-${job.id}-${run}.json`),
    JSON.stringify({ passed, tokens, answer, log, exchanges }, null, 2),
  );
  const verdict = passed ? "passed" : "failed";
  console.error(`${agent} ${job.id}: ${verdict}, ${exchanges.length} requests, ${tokens} tokens`);
  return { passed, tokens };
};

const jobs = JOBS.filter(({ id }) => chosen(JOBS.map((job) => job.id)).includes(id));
const rows = [];
for (const agent of chosen(Object.keys(AGENTS))) {
  const results = [];
  for (let run = 1; run <= Number(flags.runs); run++) {
    for (const job of jobs) results.push(await attempt(agent, job, run));
  }
  const solved = results.filter(({ passed }) => passed).length;
  const tokens = results.reduce((sum, result) => sum + result.tokens, 0);
  const each = solved > 0 ? Math.round(tokens / solved) : "none solved";
  rows.push(`| ${agent} | ${solved} of ${results.length} | ${tokens} | ${each} |`);
}
rmSync(scratch, { recursive: true });
console.log(
  ["| Agent | Solved | Tokens | For each solved job |", "|---|---|---|---|", ...rows].join("\n"),
);
