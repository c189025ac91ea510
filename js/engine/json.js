// Values as the addon takes them.

/**
 * Rust strings cannot hold half of a surrogate pair, which JSON.stringify writes as an escape.
 * @param {unknown} value
 */
function toJson(value) {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (found) =>
    found.length > 2 ? "\ufffd" : found,
  );
}

/** This thread's variables and folders, as they are now. */
function envJson() {
  const home = process.env.HOME || require("node:os").homedir();
  return toJson({ vars: process.env, cwd: process.cwd(), home });
}

module.exports = { toJson, envJson };
