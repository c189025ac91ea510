// The schemas of tools and of `outputFormat`: JSON Schema, any library's schema that follows
// <https://standardschema.dev/json-schema>, or an object of those, such as a Zod shape.

/**
 * @typedef {import("../../index").StandardSchema} Standard
 * @typedef {object} Schema
 * @property {Record<string, any>} json What the model is told, and the engine checks.
 * @property {(value: unknown) => Promise<any>} [parse] A library's own check, which throws, and may
 *   demand more, fill in defaults and transform.
 */

const KEYWORDS =
  /^(\$.*|type|properties|patternProperties|additionalProperties|required|(all|any|one)Of|not|if|enum|const|title|description|definitions)$/;

/**
 * The path of the first part that JSON cannot hold, if there is one.
 * @param {unknown} value
 * @param {string} path
 * @param {Set<unknown>} seen
 * @returns {string | undefined}
 */
function findForeign(value, path, seen) {
  if (typeof value === "function") return path;
  if (typeof value !== "object" || value === null || seen.has(value)) return undefined;
  seen.add(value);
  const prototype = Object.getPrototypeOf(value);
  const isPlain = Array.isArray(value) || !prototype || !Object.getPrototypeOf(prototype);
  if (!isPlain && ("~standard" in value || "_def" in value || !("toJSON" in value))) return path;
  for (const [key, item] of Object.entries(value)) {
    const found = findForeign(item, `${path}.${key}`, seen);
    if (found) return found;
  }
  return undefined;
}

/**
 * @param {any} value
 * @returns {value is Standard}
 */
const isStandard = (value) => typeof value?.["~standard"]?.validate === "function";

/** @param {Standard} schema */
function toJsonSchema({ "~standard": { jsonSchema, vendor } }) {
  if (!jsonSchema) {
    const advice =
      vendor === "valibot"
        ? "Wrap it in toStandardJsonSchema() of @valibot/to-json-schema"
        : "Use one that can, such as Zod 4.2 or later (not Zod Mini) or ArkType, or convert it first";
    throw new Error(`this ${vendor} schema cannot describe itself as JSON Schema. ${advice}`);
  }
  const { $schema: _, ...json } = jsonSchema.input({ target: "draft-2020-12" });
  return json;
}

/**
 * @param {Standard} schema
 * @param {unknown} value
 * @param {string[]} [at] The path of `value`.
 */
async function parse(schema, value, at = []) {
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return result.value;
  const described = result.issues.map(({ path = [], message }) => {
    const keys = Array.from(path, (part) => String(typeof part === "object" ? part.key : part));
    return [[...at, ...keys].join("."), message].filter(Boolean).join(": ");
  });
  throw new Error(described.join("; "));
}

/**
 * @param {[string, Standard][]} fields
 * @returns {Schema}
 */
function ofShape(fields) {
  const properties = fields.map(([name, field]) => {
    // Its references count from its own top, which is now inside another schema.
    const place = `#/properties/${encodeURIComponent(name.replaceAll("~", "~0").replaceAll("/", "~1"))}`;
    const moved = JSON.stringify(toJsonSchema(field), (key, value) =>
      key === "$ref" && value[0] === "#" ? place + value.slice(1) : value,
    );
    return [name, JSON.parse(moved)];
  });
  const required = fields.filter(([, field]) => {
    const result = field["~standard"].validate(undefined);
    if (result instanceof Promise) result.catch(() => {});
    return result instanceof Promise || result.issues;
  });
  return {
    json: {
      type: "object",
      properties: Object.fromEntries(properties),
      required: required.map(([name]) => name),
    },
    async parse(value) {
      const given = new Map(Object.entries(Object(value)));
      const parsed = fields.map(async ([name, it]) => [
        name,
        await parse(it, given.get(name), [name]),
      ]);
      return Object.fromEntries((await Promise.all(parsed)).filter(([, it]) => it !== undefined));
    },
  };
}

/**
 * @param {any} schema
 * @returns {Schema}
 */
function read(schema) {
  if (isStandard(schema)) return { json: toJsonSchema(schema), parse: (it) => parse(schema, it) };
  const isObject = typeof schema === "object" && !Array.isArray(schema);
  const entries = Object.entries(schema);
  if (isObject && entries.length > 0 && entries.every(([, field]) => isStandard(field)))
    return ofShape(entries);
  const foreign = findForeign(schema, "schema", new Set());
  if (foreign) {
    throw new Error(
      `${foreign} is not plain JSON. Give a JSON Schema, or one whole schema of Zod 4 or ArkType, such as z.object({ … })`,
    );
  }
  if (!isObject || (entries.length > 0 && !entries.some(([key]) => KEYWORDS.test(key)))) {
    throw new Error(
      'give an object such as { properties: { city: { type: "string" } }, required: ["city"] }',
    );
  }
  return { json: schema };
}

/**
 * Throws for anything else, which would reach the model as its internals and check nothing.
 * @param {unknown} schema
 * @param {string} owner Whose schema it is, as the start of a sentence.
 * @returns {Schema}
 */
function readSchema(schema, owner) {
  try {
    return read(schema ?? {});
  } catch (cause) {
    throw new TypeError(`${owner} is no JSON Schema: ${Object(cause).message}`, { cause });
  }
}

module.exports = { readSchema, isStandard };
