// How often `eval diff` and `eval bisect` are right, with default settings, real sessions and a
// scripted model that answers by a seeded coin. An argument sets the number of trials.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { openAgent } from "../../js/index.mjs";
import { folder } from "../measure.mjs";
import { serveModel } from "./model.mjs";

const TRIALS = Number(process.argv[2] ?? 200);
const CASES = 20;
const COMMITS = 32;

/** @param {unknown[]} seed */
const coin = (...seed) =>
  createHash("sha256").update(seed.join()).digest().readUInt32BE() / 2 ** 32;

/** The trial that is going on. Each version has a coin for each case, so the order of runs does not count. */
const trial = {
  seed: "",
  rate: (/** @type {number} */ _version, _case = "") => 1,
  flips: new Map(),
};
const url = await serveModel(({ messages: [system, prompt] }) => {
  const version = Number(system.content.match(/Version (\d+)/)?.[1]);
  const key = `${version} ${prompt.content}`;
  trial.flips.set(key, (trial.flips.get(key) ?? 0) + 1);
  return coin(trial.seed, key, trial.flips.get(key)) < trial.rate(version, prompt.content)
    ? "yes"
    : "no";
});

/**
 * An agent whose rules say `Version n` in the commit tagged `vn`.
 * @param {number} cases
 * @param {number} versions
 */
function agentWith(cases, versions) {
  const files = Array.from({ length: cases }, (_, n) => [
    `evals/${n}.yaml`,
    `prompt: Case ${n}\nassert: [{ type: equals, value: "yes" }]`,
  ]);
  const dir = folder({ "agent.yaml": `model: local:coin@${url}`, ...Object.fromEntries(files) });
  const git = (/** @type {string} */ line) =>
    execFileSync("git", `-c user.name=Bench -c user.email=bench@example.com ${line}`.split(" "), {
      cwd: dir,
    });
  git("init -q");
  for (let version = 0; version < versions; version++) {
    writeFileSync(join(dir, "RULES.md"), `Version ${version}`);
    for (const line of ["add .", `commit -qm Version-${version}`, `tag v${version}`]) git(line);
  }
  return dir;
}

/**
 * @param {string} name
 * @param {string} dir
 * @param {(agent: import("../../index.js").AgentHandle) => Promise<[boolean, { runs: number }]>} attempt
 */
async function measure(name, dir, attempt) {
  let [hits, runs] = [0, 0];
  for (let number = 0; number < TRIALS; number++) {
    Object.assign(trial, { seed: `${name} ${number}`, flips: new Map() });
    const [isHit, spent] = await attempt(openAgent({ dir, stateDir: folder({}) }));
    hits += Number(isHit);
    runs += spent.runs;
  }
  console.log(`| ${name} | ${hits} of ${TRIALS} | ${Math.round(runs / TRIALS)} |`);
}

console.log("| Outcome | Trials | Runs in each, on average |\n|---|---|---|");
const suite = agentWith(CASES, 2);
await measure(
  "A false alarm, among 20 unchanged cases that each pass 90% of the time",
  suite,
  async (agent) => {
    trial.rate = () => 0.9;
    const { cases, spent } = await agent.diffEvals("v0", "v1");
    return [cases.some(({ verdict }) => verdict === "worse"), spent];
  },
);
await measure("A fall from 90% to 30% is caught, in one of those 20", suite, async (agent) => {
  trial.rate = (version, name) => (version === 1 && name === "Case 0" ? 0.3 : 0.9);
  const { cases, spent } = await agent.diffEvals("v0", "v1");
  return [cases[0].verdict === "worse", spent];
});
await measure(
  "The right commit of 32 is named, when 10% of results are wrong",
  agentWith(1, COMMITS + 1),
  async (agent) => {
    const bad = 1 + Math.floor(coin(trial.seed) * COMMITS);
    trial.rate = (version) => (version < bad ? 0.9 : 0.1);
    const { commit, candidates, spent } = await agent.bisectEvals("v0");
    return [commit !== null && candidates[0].subject === `Version-${bad}`, spent];
  },
);
