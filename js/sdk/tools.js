// Tools written in JavaScript: how they are defined, described to the engine and called.

const { readSchema } = require("./schema.js");

/** @typedef {import("../../index").GCToolDefinition} GCToolDefinition */
/** @typedef {import("../../index").RuntimeTool} RuntimeTool */

const DEFAULT_METADATA = {
  isConcurrencySafe: false,
  isReadOnly: false,
  isDestructive: false,
  maxResultSizeChars: 50_000,
};

/** @type {(name: string, description: string, inputSchema: any, handler: GCToolDefinition["handler"]) => GCToolDefinition} */
function tool(name, description, inputSchema, handler) {
  readSchema(inputSchema, `The schema of the tool "${name}"`);
  return { name, description, inputSchema, handler };
}

/** @type {typeof import("../../index").getToolMetadata} */
function getToolMetadata({ metadata }) {
  const given = Object.entries(metadata ?? {}).filter(([, value]) => value !== undefined);
  return { ...DEFAULT_METADATA, ...Object.fromEntries(given) };
}

/** @type {typeof import("../../index").buildTool} */
function buildTool(definition) {
  const { json, parse } = readSchema(
    definition.parameters,
    `The schema of the tool "${definition.name}"`,
  );
  const metadata = getToolMetadata(definition);
  return {
    name: definition.name,
    label: definition.name,
    description: definition.description,
    parameters: { type: "object", properties: {}, ...json },
    metadata,
    async execute(_toolCallId, args, signal) {
      const text = truncate(
        textOf(await definition.execute(await parseArguments(parse, args), signal)),
        metadata.maxResultSizeChars,
      );
      return { content: [{ type: "text", text }], details: undefined };
    },
  };
}

/**
 * @param {import("./schema.js").Schema["parse"]} parse
 * @param {unknown} args
 * @returns {any}
 */
function parseArguments(parse, args) {
  const refuse = (/** @type {Error} */ error) => {
    throw new Error(`Invalid arguments: ${error.message}`);
  };
  return parse ? parse(args).catch(refuse) : args;
}

/**
 * @param {string} text
 * @param {number} limit
 */
function truncate(text, limit) {
  if (text.length <= limit) return text;
  const head = text.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
  return `${head}\n\n[Truncated: ${text.length} chars total, showing first ${limit}]`;
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function textOf(value) {
  if (value === undefined || value === null) return "";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/**
 * A tool as the engine takes it.
 * @param {GCToolDefinition | RuntimeTool} tool
 * @param {number} index
 */
function describeTool(tool, index) {
  const given = /** @type {Partial<GCToolDefinition & RuntimeTool> | undefined} */ (tool);
  if (typeof given?.name !== "string" || !given.name) {
    throw new Error(`Invalid option tools[${index}]: a tool needs a name`);
  }
  if (typeof (given.handler ?? given.execute) !== "function") {
    throw new Error(`Invalid option tools[${index}]: the tool "${given.name}" has no handler`);
  }
  const { isReadOnly, isConcurrencySafe, isDestructive } = getToolMetadata(given);
  const owner = `Invalid option tools[${index}]: the schema of "${given.name}"`;
  const { json: inputSchema, parse } = readSchema(given.inputSchema ?? given.parameters, owner);
  if (parse && (inputSchema.type ?? "object") !== "object")
    throw new Error(`${owner} must describe an object, since arguments have names`);
  return {
    index,
    name: given.name,
    description: given.description ?? "",
    inputSchema,
    isReadOnly,
    isConcurrencySafe,
    isDestructive,
  };
}

/**
 * @param {GCToolDefinition | RuntimeTool} tool
 * @param {{ callId: string, args: Record<string, unknown> }} call
 * @param {AbortSignal} signal
 * @returns {Promise<{ text: string, images?: import("../../index").GCImage[] }>}
 */
async function callTool(tool, { callId, args }, signal) {
  if (!("handler" in tool)) {
    const { content } = await tool.execute(callId, args, signal);
    return { text: content.map((part) => part.text).join("\n") };
  }
  const { parse } = readSchema(tool.inputSchema, "Its schema");
  const result = await tool.handler(parse ? await parseArguments(parse, args) : args, signal);
  if (
    typeof result === "object" &&
    result &&
    (typeof result.text === "string" || Array.isArray(result.images))
  ) {
    return { text: textOf(result.text), images: result.images ?? undefined };
  }
  return { text: textOf(result) };
}

module.exports = { tool, buildTool, getToolMetadata, describeTool, callTool };
