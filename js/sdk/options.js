// The options of `query()` as the engine takes them: data, with the functions left behind.

const { DATA_OPTIONS, REPO_OPTIONS } = require("./generated.js");
const { isStandard, readSchema } = require("./schema.js");
const { describeTool } = require("./tools.js");
const { describeUser, hasStore } = require("./users.js");

/** @typedef {import("../../index").SessionOptions} SessionOptions */

/** @type {(keyof import("../../index").QueryOptions)[]} */
const OTHERS = [
  "prompt",
  "promptId",
  "store",
  "tools",
  "hooks",
  "sandbox",
  "canUseTool",
  "askAbout",
  "onToolProgress",
  "trust",
  "constraints",
  "abortController",
];
/** @type {(keyof import("../../index").GCHooks)[]} */
const HOOKS = [
  "onSessionStart",
  "preQuery",
  "preToolUse",
  "postToolFailure",
  "fileChanged",
  "postResponse",
  "onError",
];
/** @type {(keyof NonNullable<SessionOptions["constraints"]>)[]} */
const CONSTRAINTS = [
  "temperature",
  "maxTokens",
  "topP",
  "topK",
  "stopSequences",
  "max_tokens",
  "top_p",
  "top_k",
  "stop_sequences",
];
const MOST_TURNS = 2 ** 32 - 1;

/** @param {SessionOptions} options */
function describeOptions(options) {
  const given = /** @type {Record<string, unknown>} */ (/** @type {object} */ (options));
  if (given.repo && given.sandbox)
    throw new Error("The options repo and sandbox are mutually exclusive");

  /** @type {Record<string, unknown>} */
  const described = {};
  for (const name of DATA_OPTIONS) described[name] = given[name] ?? undefined;
  described.constraints = options.constraints ?? undefined;
  described.sandbox = options.sandbox === true ? {} : options.sandbox || undefined;
  if (options.maxTurns === Infinity) described.maxTurns = MOST_TURNS;
  if (options.maxBudgetUsd === Infinity) described.maxBudgetUsd = undefined;
  // JSON would turn these into null, which reads as "not set".
  for (const [name, value] of Object.entries({ ...described, ...options.constraints })) {
    if (typeof value === "number" && !Number.isFinite(value))
      throw new Error(`Invalid option ${name}: ${value}`);
  }
  if (!Array.isArray(options.tools ?? []))
    throw new Error("Invalid option tools: expected an array");
  const output = outputSchema(options);
  if (output?.parse) described.outputFormat = { type: "json_schema", schema: output.json };
  described.checksOutput = Boolean(output?.parse);
  const meantAsUser = Object.keys(options).find((name) => /^user_?(id|name)$/i.test(name));
  if (meantAsUser) throw new Error(`Invalid option ${meantAsUser}: it is called user`);
  described.user = describeUser(options.user);
  described.hasStore = hasStore(options.store);
  // The server's own key would be used, and billed, in its place.
  for (const [provider, key] of Object.entries(options.apiKeys ?? {})) {
    if (typeof key !== "string" || !key.trim())
      throw new Error(`Invalid option apiKeys.${provider}: expected a key`);
  }
  described.tools = options.tools?.map(describeTool);
  if ((options.canUseTool ?? null) !== null && typeof options.canUseTool !== "function")
    throw new Error("Invalid option canUseTool: expected a function");
  const approver =
    oneOf(options, "askAbout", ["changes", "required"]) === "required" ? "person" : "callback";
  described.approver = options.canUseTool ? approver : undefined;
  const trust = oneOf(options, "trust", [true, false]);
  described.trust = trust === undefined ? undefined : trust ? "explicit" : "withheld";
  described.sessionKind = oneOf(options, "sessionKind", ["user", "schedule"]);
  described.hooks = hookNames(options.hooks ?? {});
  described.unknownOptions = unknownOptions(options);
  return described;
}

/** @param {SessionOptions} options */
function outputSchema({ outputFormat }) {
  if (!outputFormat) return undefined;
  const isBare =
    isStandard(outputFormat) ||
    (Object.values(outputFormat).some((it) => isStandard(it)) &&
      outputFormat.type !== "json_schema");
  const schema = isBare ? outputFormat : outputFormat.schema;
  return readSchema(schema, "Invalid option outputFormat: its schema");
}

/**
 * @param {SessionOptions} options
 * @param {keyof SessionOptions} name
 * @param {unknown[]} choices
 */
function oneOf(options, name, choices) {
  const value = options[name] ?? undefined;
  if (value === undefined || choices.includes(value)) return value;
  throw new Error(`Invalid option ${name}: expected ${choices.join(" or ")}`);
}

/** @param {import("../../index").GCHooks} hooks */
function hookNames(hooks) {
  const handled = HOOKS.filter((name) => hooks[name]);
  const broken = handled.find((name) => typeof hooks[name] !== "function");
  if (broken) throw new Error(`Invalid option hooks.${broken}: expected a function`);
  return handled;
}

/**
 * The keys that nothing reads. The engine decides which are errors.
 * @param {SessionOptions} options
 */
function unknownOptions(options) {
  // An object of hooks may also keep state of its own.
  const hooks = Object.entries(options.hooks ?? {}).filter(([, value]) =>
    [value].flat().some((it) => typeof it === "function" || it?.hooks),
  );
  /** @type {[string, unknown, string[]][]} */
  const objects = [
    ["", options, [...DATA_OPTIONS, ...OTHERS]],
    ["hooks.", Object.fromEntries(hooks), HOOKS],
    ["constraints.", options.constraints, CONSTRAINTS],
    ["repo.", options.repo, REPO_OPTIONS],
  ];
  return objects.flatMap(([within, object, known]) =>
    Object.entries(typeof object === "object" ? (object ?? {}) : {})
      .filter(([name, value]) => value !== undefined && value !== null && !known.includes(name))
      .map(([name]) => ({ within, name, known })),
  );
}

module.exports = { describeOptions, outputSchema, unknownOptions };
