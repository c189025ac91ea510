// Rewrites src/model/catalog/models.tsv from the model data of the pi-ai package (MIT).
// Usage: node scripts/refresh-catalog.mjs [version of @earendil-works/pi-ai]
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const CURRENT = `@earendil-works/pi-ai@${process.argv[2] ?? "1.11.0"}`;
/** The data that Gitagent 2.0 shipped with. */
const PAST = "@mariozechner/pi-ai@0.70.6";
const CATALOG = new URL("../src/model/catalog/models.tsv", import.meta.url);
const PROVIDERS = new URL("../src/model/provider.rs", import.meta.url);

/** Providers whose name in the data differs from ours. */
const RENAMED = new Map([["azure", "azure-openai-responses"]]);
const APIS = new Map([
  ["openai-completions", "chat"],
  ["mistral-conversations", "chat"],
  ["openai-responses", "responses"],
  ["azure-openai-responses", "responses"],
  ["anthropic-messages", "messages"],
  ["google-generative-ai", "gemini"],
  ["google-vertex", "gemini"],
  ["bedrock-converse-stream", "converse"],
]);

/**
 * The fields of the data that the catalogue keeps.
 * @typedef {{ input: number, output: number, cacheRead: number, cacheWrite: number }} Rates
 * @typedef {object} Model
 * @property {string} provider
 * @property {string} id
 * @property {string} name
 * @property {string} api
 * @property {string} [type]
 * @property {boolean} reasoning
 * @property {string[]} input
 * @property {number} contextWindow
 * @property {number} maxTokens
 * @property {Rates & { tiers?: (Rates & { inputTokensAbove: number })[] }} cost
 * @property {Record<string, unknown>} [compat]
 * @property {Record<string, string | null>} [thinkingLevelMap]
 */

/**
 * Unpacks a package without running any of its scripts.
 * @param {string} spec
 * @param {string} parent
 */
function unpack(spec, parent) {
  const cwd = mkdtempSync(join(parent, "package-"));
  const tarball = execFileSync("npm", ["pack", "--silent", spec], { cwd, encoding: "utf8" });
  execFileSync("tar", ["xzf", tarball.trim()], { cwd });
  return join(cwd, "package", "dist");
}

/**
 * @param {string} dist
 * @returns {Model[]}
 */
function currentModels(dist) {
  const folder = join(dist, "providers", "data");
  return readdirSync(folder)
    .filter((file) => /^[^.].*\.json$/.test(file))
    .flatMap((file) => Object.values(JSON.parse(readFileSync(join(folder, file), "utf8"))))
    .flatMap((byId) => Object.values(byId))
    .filter((model) => model.type === "chat");
}

/**
 * @param {string} dist
 * @returns {Promise<Model[]>}
 */
async function pastModels(dist) {
  const { MODELS } = await import(pathToFileURL(join(dist, "models.generated.js")).href);
  return Object.values(MODELS).flatMap((byId) => Object.values(byId));
}

/**
 * The data has zeros, or negative numbers, where it knows no price.
 * @param {Model} model
 */
function price({ id, cost }) {
  const known = cost.input > 0 || cost.output > 0 || /[:/-]free$/.test(id);
  if (!known) return "-";
  /** @param {Rates} rates */
  const list = ({ input, output, cacheRead, cacheWrite }) =>
    [input, output, cacheRead, cacheWrite].map((usd) => Number(usd.toPrecision(8))).join(",");
  const tiers = [...(cost.tiers ?? [])].sort((a, b) => a.inputTokensAbove - b.inputTokensAbove);
  return [`0:${list(cost)}`, ...tiers.map((tier) => `${tier.inputTokensAbove}:${list(tier)}`)].join(
    " ",
  );
}

/**
 * A digit for each level of effort that the model takes, from 1 for `low` to 5 for `max`. In the
 * data, a level up to `high` is taken unless it is null, and a higher one only if it is listed.
 * @param {Model} model
 */
function effortLevels({ reasoning, thinkingLevelMap: levels, compat }) {
  if (!reasoning || !levels || compat?.supportsReasoningEffort === false) return [];
  return ["low", "medium", "high", "xhigh", "max"].map(
    (name, at) => (at < 3 ? levels[name] !== null : Boolean(levels[name])) && at + 1,
  );
}

/**
 * One line of the catalogue. src/model/catalog/mod.rs explains the columns.
 * @param {Model} model
 */
function row(model) {
  const flags = [
    model.reasoning && "r",
    model.input.includes("image") && "i",
    model.compat?.supportsTemperature === false && "t",
    model.compat?.requiresReasoningContentOnAssistantMessages === true && "e",
    model.compat?.supportsReasoningReplay === false && "n",
    model.compat?.forceAdaptiveThinking === true && "a",
    ...effortLevels(model),
  ];
  return [
    RENAMED.get(model.provider) ?? model.provider,
    model.id,
    model.name.replace(/\s+/g, " "),
    APIS.get(model.api),
    model.contextWindow,
    model.maxTokens,
    flags.filter(Boolean).join(""),
    price(model),
  ].map(String);
}

const known = new Set(
  [...readFileSync(PROVIDERS, "utf8").matchAll(/Provider::new\(\s*"([^"]+)"/g)].map(([, id]) => id),
);
/** @type {Map<string, string[]>} */
const rows = new Map();
/**
 * @param {string[][]} list
 * @param {boolean} legacy
 */
function add(list, legacy) {
  for (const columns of list.filter(([provider]) => known.has(provider))) {
    if (legacy && !columns[6].includes("x")) columns[6] += "x";
    rows.set(`${columns[0]}\t${columns[1]}`, columns);
  }
}

const work = mkdtempSync(join(tmpdir(), "gitagent-catalog-"));
try {
  /** @param {Model[]} models */
  const served = (models) => models.filter((model) => APIS.has(model.api)).map(row);
  add(served(await pastModels(unpack(PAST, work))), true);
  // A model that the data has dropped since the last refresh keeps its row.
  add(
    readFileSync(CATALOG, "utf8")
      .split("\n")
      .map((line) => line.split("\t")),
    true,
  );
  add(served(currentModels(unpack(CURRENT, work))), false);
} finally {
  rmSync(work, { recursive: true });
}

const lines = [...rows.values()].map((columns) => columns.join("\t")).sort();
const credit = `# Made by scripts/refresh-catalog.mjs from ${CURRENT} and ${PAST}. See NOTICE.`;
writeFileSync(CATALOG, `${[credit, ...lines].join("\n")}\n`);
console.log(`${lines.length} models`);
