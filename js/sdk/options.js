// The options of `query()` as the engine takes them: data, with the functions left behind.

const { checkSchema } = require("./schema.js");
const { describeTool } = require("./tools.js");

/** @typedef {import("../../index").QueryOptions} QueryOptions */

/** @type {(keyof QueryOptions)[]} */
const PLAIN = [
  "agent",
  "cwd",
  "stateDir",
  "dir",
  "model",
  "env",
  "systemPrompt",
  "systemPromptSuffix",
  "replaceBuiltinTools",
  "allowedTools",
  "disallowedTools",
  "maxTurns",
  "maxBudgetUsd",
  "sessionId",
  "resume",
  "continue",
  "forkSession",
  "constraints",
  "outputFormat",
  "persistSession",
  "permissionMode",
  "mcpServers",
  "repo",
  "ref",
];
/** @type {(keyof QueryOptions)[]} */
const OTHERS = [
  "prompt",
  "tools",
  "hooks",
  "sandbox",
  "canUseTool",
  "askAbout",
  "trust",
  "sessionKind",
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
/** @type {(keyof NonNullable<QueryOptions["constraints"]>)[]} */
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
/** @type {(keyof import("../../index").LocalRepoOptions)[]} */
const REPO = ["url", "token", "dir", "session", "trust"];
const MOST_TURNS = 2 ** 32 - 1;

/** @param {QueryOptions} options */
function describeOptions(options) {
  const { prompt } = options;
  if (typeof prompt !== "string" && !isIterable(prompt)) {
    throw new Error(
      "Invalid option prompt: expected a string, or an async iterable of user messages",
    );
  }
  const given = /** @type {Record<string, unknown>} */ (/** @type {object} */ (options));
  if (given.repo && given.sandbox)
    throw new Error("The options repo and sandbox are mutually exclusive");

  /** @type {Record<string, unknown>} */
  const described = {};
  for (const name of PLAIN) described[name] = options[name] ?? undefined;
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
  checkSchema(options.outputFormat?.schema, "Invalid option outputFormat: its schema");
  described.tools = options.tools?.map(describeTool);
  if (typeof (options.canUseTool ?? describeTool) !== "function")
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

/**
 * @param {QueryOptions} options
 * @param {keyof QueryOptions} name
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
 * @param {QueryOptions} options
 */
function unknownOptions(options) {
  // An object of hooks may also keep state of its own.
  const hooks = Object.entries(options.hooks ?? {}).filter(([, value]) =>
    [value].flat().some((it) => typeof it === "function" || it?.hooks),
  );
  /** @type {[string, unknown, string[]][]} */
  const objects = [
    ["", options, [...PLAIN, ...OTHERS]],
    ["hooks.", Object.fromEntries(hooks), HOOKS],
    ["constraints.", options.constraints, CONSTRAINTS],
    ["repo.", options.repo, REPO],
  ];
  return objects.flatMap(([within, object, known]) =>
    Object.entries(typeof object === "object" ? (object ?? {}) : {})
      .filter(([name, value]) => value !== undefined && value !== null && !known.includes(name))
      .map(([name]) => ({ within, name, known })),
  );
}

/** @param {unknown} value */
function isIterable(value) {
  return Symbol.asyncIterator in Object(value) || Symbol.iterator in Object(value);
}

module.exports = { describeOptions };
