// Words the results as Markdown tables.

import { show, table } from "../measure.mjs";

/**
 * @typedef {import("./install.mjs").Installed} Installed
 * @typedef {import("./workloads.mjs").Workload} Workload
 * @typedef {{ contender: Installed, values: number[] }} Row A median for each of a workload's figures.
 * @typedef {{ workload: Workload, rows: Row[] }} Result
 */

/** @param {Installed} contender */
export const label = ({ name, version }) => (version ? `${name} ${version}` : name);

/** @param {Result} result */
export function describe({ workload: { title, figures }, rows }) {
  const ours = rows.find(({ contender }) => contender.role === "us");
  const peers = rows.filter(({ contender }) => contender.role === "peer");
  const ratios = figures.map((_, column) => {
    if (!ours || peers.length === 0) return "";
    const ratio = Math.min(...peers.map(({ values }) => values[column])) / ours.values[column];
    return `${ratio.toFixed(1)}×`;
  });
  return table([
    [title, ...figures.map(({ name, unit }) => `${name}, ${unit}`)],
    ...rows.map(({ contender, values }) => [label(contender), ...values.map(show)]),
    ["Best peer over Gitagent", ...ratios],
  ]);
}

/** @param {Installed[]} contenders */
export function describeSizes(contenders) {
  const installed = contenders.filter(({ count }) => count > 0);
  const rows = installed.map((it) => [label(it), show(it.bytes / 1e6), String(it.count)]);
  return table([["Installed", "MB", "Packages"], ...rows]);
}
