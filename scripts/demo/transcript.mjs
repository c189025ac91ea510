// Prints a session as it happens, and judges whether it showed what the demo promises.

/**
 * @typedef {{ type: "assistant", content: string }
 *   | { type: "tool_use", toolName: string, args: unknown }
 *   | { type: "tool_result", content: string, isError: boolean }
 *   | { type: "system", subtype: string, content: string }
 *   | { type: "delta" | "user" }} Message The part of the SDK's messages that is read here.
 */

/**
 * Rejects unless a tool call worked and the model then answered.
 * @param {AsyncIterable<Message> | Iterable<Message>} messages
 * @param {(line: string) => void} print
 */
export async function showSession(messages, print) {
  let toolWorked = false;
  let answered = false;
  for await (const message of messages) {
    if (message.type === "tool_use") {
      print(labelled("Tool call", `${message.toolName} ${JSON.stringify(message.args)}`));
    } else if (message.type === "tool_result") {
      print(labelled(message.isError ? "Tool error" : "Result", message.content));
      toolWorked ||= !message.isError;
    } else if (message.type === "assistant" && message.content.trim()) {
      print(labelled("Agent", message.content));
      answered = toolWorked;
    } else if (message.type === "system" && message.subtype === "error") {
      throw new Error(`The agent failed: ${message.content}`);
    }
  }
  if (!toolWorked) throw new Error("The demo failed: the model made no tool call that worked.");
  if (!answered) throw new Error("The demo failed: the model gave no answer after its tool call.");
}

/**
 * @param {string} label
 * @param {string} text
 */
export function labelled(label, text) {
  const width = 12;
  return label.padEnd(width) + text.trim().replaceAll("\n", `\n${" ".repeat(width)}`);
}
