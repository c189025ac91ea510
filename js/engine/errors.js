// Errors as the SDK throws and shows them.

/**
 * @param {unknown} thrown
 * @returns {string}
 */
function messageOf(thrown) {
  try {
    const message = /** @type {Error | undefined} */ (thrown)?.message;
    return typeof message === "string" && message ? message : String(thrown);
  } catch {
    return require("node:util").inspect(thrown);
  }
}

/**
 * An error that a caller can tell from others by its `kind`.
 * @param {{ kind: import("../../index").ErrorKind, message: string }} data
 */
const failure = ({ kind, message }) => Object.assign(new Error(message), { kind });

/**
 * The error for a message that says why a session stopped.
 * @param {import("../../index").GCMessage} message
 * @returns {Error | undefined} Nothing for any other message.
 */
function failureOf(message) {
  if (message.type !== "system" || !["error", "hook_blocked"].includes(message.subtype))
    return undefined;
  return failure({ kind: message.errorKind ?? "blocked", message: message.content });
}

module.exports = { failure, failureOf, messageOf };
