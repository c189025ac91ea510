// Words the results as Markdown tables, each figure beside its target.

/**
 * @typedef {import("./install.mjs").Installed} Installed
 * @typedef {import("./workloads.mjs").Workload} Workload
 * @typedef {{ contender: Installed, values: number[] }} Row A median for each of a workload's figures.
 * @typedef {{ workload: Workload, rows: Row[] }} Result
 */

const MAX_INSTALLED_BYTES = 20e6;
const MAX_PACKAGES = 3;

/** @param {number} value */
export const show = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {Installed} contender */
export const label = ({ name, version }) => (version ? `${name} ${version}` : name);

/** @param {string[][]} rows The first is the head. */
function table([head, ...body]) {
  return [head, head.map(() => "---"), ...body].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

/** @param {Result} result */
export function describe({ workload: { title, figures }, rows }) {
  const ours = rows.find(({ contender }) => contender.role === "us");
  const peers = rows.filter(({ contender }) => contender.role === "peer");
  const verdicts = figures.map(({ target }, column) => {
    if (!ours || peers.length === 0) return "";
    const ratio = Math.min(...peers.map(({ values }) => values[column])) / ours.values[column];
    const aim = target ? `, ${ratio >= target ? "meets" : "misses"} ${show(target)}×` : "";
    return `${ratio.toFixed(1)}×${aim}`;
  });
  return table([
    [title, ...figures.map(({ name, unit }) => `${name}, ${unit}`)],
    ...rows.map(({ contender, values }) => [label(contender), ...values.map(show)]),
    ["Best peer over Gitagent", ...verdicts],
  ]);
}

/** @param {Installed[]} contenders */
export function describeSizes(contenders) {
  /** @type {(contender: Installed, isWithin: boolean, aim: string) => string} */
  const verdict = ({ role }, isWithin, aim) =>
    role === "us" ? `, ${isWithin ? "meets" : "misses"} ${aim}` : "";
  const rows = contenders
    .filter(({ count }) => count > 0)
    .map((it) => [
      label(it),
      show(it.bytes / 1e6) +
        verdict(it, it.bytes < MAX_INSTALLED_BYTES, `under ${MAX_INSTALLED_BYTES / 1e6}`),
      it.count + verdict(it, it.count <= MAX_PACKAGES, `at most ${MAX_PACKAGES}`),
    ]);
  return table([["Installed", "MB", "Packages"], ...rows]);
}
