// Tells a JSON Schema from what only looks like one. A Zod schema, turned into JSON, would reach
// the model as its internals and check nothing.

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
 * Throws unless `schema` is absent or is a JSON Schema.
 * @param {unknown} schema
 * @param {string} owner Whose schema it is, as the start of a sentence.
 */
function checkSchema(schema, owner) {
  if (schema === undefined || schema === null) return;
  const refuse = (/** @type {string} */ cause) => {
    throw new TypeError(`${owner} is no JSON Schema: ${cause}`);
  };
  const foreign = findForeign(schema, "schema", new Set());
  if (foreign) {
    refuse(
      `${foreign} is not plain JSON. Convert a library's schema first, as with z.toJSONSchema(z.object({ … })) in Zod`,
    );
  }
  const keys = Object.keys(schema);
  const isObject = typeof schema === "object" && !Array.isArray(schema);
  if (!isObject || (keys.length > 0 && !keys.some((key) => KEYWORDS.test(key)))) {
    refuse(
      'give an object such as { properties: { city: { type: "string" } }, required: ["city"] }',
    );
  }
}

module.exports = { checkSchema };
