// For callers who shorten a list of messages themselves. Lengths are JavaScript's: UTF-16 units.

/** @typedef {import("../../index").GCMessage} GCMessage */

const CHARS_PER_TOKEN = 4;
/** What a call costs beside its arguments. */
const CALL_TOKENS = 50;
const FULL_RATIO = 0.75;

/** @param {string} text */
function estimateTokens(text) {
  return Math.ceil(text.length / CHARS_PER_TOKEN);
}

/** @param {GCMessage[]} messages */
function estimateMessageTokens(messages) {
  let tokens = 0;
  for (const message of messages) {
    if (message.type === "tool_use") tokens += estimateTokens(argsOf(message)) + CALL_TOKENS;
    else tokens += estimateTokens(message.content);
    if (message.type === "assistant") tokens += estimateTokens(message.thinking ?? "");
  }
  return tokens;
}

/** @param {GCMessage[]} messages */
function needsCompaction(messages, contextWindow = 200_000) {
  const tokenEstimate = estimateMessageTokens(messages);
  const ratio = tokenEstimate / contextWindow;
  return { needed: ratio > FULL_RATIO, tokenEstimate, ratio };
}

/** @type {typeof import("../../index").truncateToolResults} */
function truncateToolResults(messages, maxCharsPerResult = 10_000) {
  const half = Math.floor(maxCharsPerResult / 2);
  return messages.map((message) => {
    if (message.type !== "tool_result" || message.content.length <= maxCharsPerResult)
      return message;
    const { content } = message;
    const note = `\n\n... [${content.length - maxCharsPerResult} chars truncated] ...\n\n`;
    // Half of a surrogate pair is no text, and some providers refuse it.
    const head = content.slice(0, half).replace(/[\ud800-\udbff]$/, "");
    const tail = content.slice(content.length - half).replace(/^[\udc00-\udfff]/, "");
    return { ...message, content: head + note + tail };
  });
}

/** @param {GCMessage[]} messages */
function messagesToText(messages) {
  return messages.flatMap((message) => lineOf(message) ?? []).join("\n");
}

/** @param {GCMessage[]} messages */
function buildCompactPrompt(messages) {
  const text = messagesToText(messages);
  if (!text) return "";
  return `Summarize this conversation so that the work can go on from the summary alone. Keep the goals, decisions, file paths, results and open questions; leave out the rest.\n\n${text}`;
}

/** @param {GCMessage} message */
function lineOf(message) {
  switch (message.type) {
    case "user":
      return `User: ${message.content}`;
    case "assistant":
      return `Assistant: ${message.content}`;
    case "tool_use":
      return `Tool call: ${message.toolName}(${argsOf(message).slice(0, 200)})`;
    case "tool_result":
      return `Tool result [${message.toolName}]: ${message.content.slice(0, 500)}`;
    default:
      return undefined;
  }
}

/** @param {import("../../index").GCToolUseMessage} call */
function argsOf(call) {
  return JSON.stringify(call.args ?? {});
}

module.exports = {
  estimateTokens,
  estimateMessageTokens,
  needsCompaction,
  truncateToolResults,
  messagesToText,
  buildCompactPrompt,
};
