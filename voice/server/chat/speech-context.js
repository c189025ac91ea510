// What was said aloud goes to the agent with the next typed message, which may refer to it.

/** @import { Item } from "../../protocol.js" */

const START = "\n\n[Said aloud in this chat just before:]\n";
const MAX_CHARS = 8000;

/**
 * @param {string} content
 * @param {Item[]} items The rows before the message.
 */
export function withSpeech(content, items) {
  const isTyped = (/** @type {Item} */ it) => it.kind === "prompt" && !it.isSpoken && !it.state;
  const lines = items
    .slice(items.map(isTyped).lastIndexOf(true) + 1)
    .flatMap((it) =>
      it.kind === "speech" ? [`${it.role === "user" ? "User" : "You"}: ${it.text}`] : [],
    );
  return lines.length === 0 ? content : content + START + lines.join("\n").slice(-MAX_CHARS);
}

/** @param {string} content */
export const withoutSpeech = (content) => content.split(START)[0] ?? "";
