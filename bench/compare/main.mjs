// Gitagent beside its peers. Arguments narrow the run to some workloads or contenders, by id.
// `--chart <file>` also draws the results, and `--reuse` runs what the last run installed.

import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { folder, median, ROOT, runNode } from "../measure.mjs";
import { chart } from "./chart.mjs";
import { CONTENDERS, inspect, install } from "./install.mjs";
import { describe, describeSizes } from "./report.mjs";
import { serve } from "./server.mjs";
import { WORKLOADS } from "./workloads.mjs";

const { values: flags, positionals: ids } = parseArgs({
  options: { chart: { type: "string" }, reuse: { type: "boolean" } },
  allowPositionals: true,
});
const known = [...WORKLOADS, ...CONTENDERS].map(({ id }) => id);
if (!ids.every((id) => known.includes(id))) throw new Error(`Choose among ${known.join(", ")}`);

/** @type {<T extends { id: string }>(all: T[]) => T[]} */
const chosen = (all) => {
  const named = all.filter(({ id }) => ids.includes(id));
  return named.length > 0 ? named : all;
};

// As many variables as a shell has, since Gitagent reads them all for each query.
const variables = {
  ...Object.fromEntries(
    Array.from({ length: 40 }, (_, n) => [`SETTING_${n}`, `value-${n}`.repeat(4)]),
  ),
  OPENAI_API_KEY: "sk-for-the-scripted-server",
};
if (!flags.reuse) chosen(CONTENDERS).forEach(install);
const contenders = chosen(CONTENDERS).map(inspect);
const { url, close } = await serve();

/** A new agent in a new repository, as the command line makes them. */
async function scaffold() {
  const dir = folder({});
  const model = `openai:bench@${url}`;
  await runNode([join(ROOT, "js/cli.js"), "-d", dir, "-m", model, "Script: 0 calls, 1 words"]);
  // 1.5.2 cannot load an agent without this.
  appendFileSync(join(dir, "agent.yaml"), "runtime:\n  max_turns: 50\n");
  return dir;
}

/**
 * @param {import("./install.mjs").Installed} contender
 * @param {import("./workloads.mjs").Load} [load]
 * @returns {Promise<import("./workloads.mjs").Sample>}
 */
async function sample({ dir, driver }, load) {
  const order = JSON.stringify({ contender: driver, url, dir: await scaffold(), load });
  const { stdout, ...whole } = await runNode([join(dir, "drive.mjs"), order], variables);
  if (!stdout) throw new Error(`The contender in ${dir} did not finish`);
  return { ...whole, ...JSON.parse(stdout) };
}

console.log(`Node ${process.version}, ${process.platform} ${process.arch}\n`);
// Brings each contender's files into the system's cache.
for (const contender of contenders) await sample(contender);
const results = [];
for (const workload of chosen(WORKLOADS)) {
  /** @type {import("./workloads.mjs").Sample[][]} */
  const samples = contenders.map(() => []);
  for (let round = 0; round < workload.rounds; round++) {
    for (const [at, contender] of contenders.entries())
      samples[at].push(await sample(contender, workload.load));
  }
  const rows = contenders.map((contender, at) => ({
    contender,
    values: workload.figures.map(({ of }) => median(samples[at].map(of))),
  }));
  results.push({ workload, rows });
  console.log(`${describe({ workload, rows })}\n`);
}
close();
console.log(describeSizes(contenders));
if (flags.chart) writeFileSync(flags.chart, chart(results));
