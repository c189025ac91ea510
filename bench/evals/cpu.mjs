// The CPU time that Gitagent and promptfoo take for 200 trivial cases, each run once, with four
// side by side. promptfoo needs Node 22.22, and reports one event to its makers even with its
// telemetry off, unless the machine is offline.

import { execFile, execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { folder, median, ROOT } from "../measure.mjs";
import { serveModel } from "./model.mjs";

const PEER = "promptfoo@0.126.0";
const CASES = 200;
const ROUNDS = 7;

const peerDir = join(ROOT, ".cache/peer-promptfoo");
const promptfoo = join(peerDir, "node_modules/.bin/promptfoo");
if (!existsSync(promptfoo)) {
  const install = ["install", "--engine-strict", "--prefix", peerDir, PEER];
  execFileSync(process.execPath, [String(process.env.npm_execpath), ...install]);
}

let requests = 0;
const url = await serveModel(() => `yes ${++requests}`);
const assert = [{ type: "contains", value: "yes" }];
const prompts = Array.from({ length: CASES }, (_, n) => `Case ${n}`);

/** Each gives a folder with the cases, and the arguments for Node. */
const CONTENDERS = {
  Gitagent() {
    const cases = prompts.map((prompt, n) => [
      `evals/${n}.yaml`,
      JSON.stringify({ prompt, assert }),
    ]);
    const cwd = folder({ "agent.yaml": `model: local:m@${url}`, ...Object.fromEntries(cases) });
    return { cwd, args: [join(ROOT, "js/cli.js"), "eval", "--dir", ".", "--junit", "out.xml"] };
  },
  [PEER.replace("@", " ")]() {
    const providers = [{ id: "openai:chat:m", config: { apiBaseUrl: url, apiKey: "none" } }];
    const tests = prompts.map((prompt) => ({ vars: { prompt }, assert }));
    const cwd = folder({
      "cases.json": JSON.stringify({ prompts: ["{{prompt}}"], providers, tests }),
    });
    const flags = "eval -c cases.json --no-cache --no-table -o out.junit.xml";
    return { cwd, args: [promptfoo, ...flags.split(" ")] };
  },
};

const home = folder({});
const env = {
  PATH: process.env.PATH,
  HOME: home,
  PROMPTFOO_DISABLE_TELEMETRY: "1",
  PROMPTFOO_DISABLE_UPDATE: "1",
};
/** @type {Record<string, number[][]>} */
const samples = {};
// The first round makes promptfoo's database, and does not count.
for (let round = 0; round <= ROUNDS; round++) {
  for (const [name, prepare] of Object.entries(CONTENDERS)) {
    const { cwd, args } = prepare();
    requests = 0;
    // The shell's `time` also counts child processes.
    const script = 'TIMEFORMAT="%U %S %R"; time "$@" >/dev/null 2>&1';
    const { stderr } = await promisify(execFile)(
      "bash",
      ["-c", script, "bash", process.execPath, ...args],
      { cwd, env },
    );
    if (requests !== CASES) throw new Error(`${name} sent ${requests} requests`);
    const [user, system, wall] = stderr.split(" ").map(Number);
    if (round > 0) samples[name] = [...(samples[name] ?? []), [user + system, wall]];
  }
}
console.log(`| ${CASES} cases | CPU, s | Wall time, s |\n|---|---|---|`);
for (const [name, rows] of Object.entries(samples)) {
  const [cpu, wall] = [0, 1].map((column) => median(rows.map((row) => row[column])).toFixed(2));
  console.log(`| ${name} | ${cpu} | ${wall} |`);
}
