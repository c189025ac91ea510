// Text as Telegram takes it. Styles go beside the text, as entities, so there is no markup to
// escape and a cut cannot break any.

import { toUSVString } from "node:util";

/**
 * @import { MessageEntity } from "grammy/types"
 * @typedef {{ text: string, entities?: MessageEntity[], isFile?: boolean }} Part One message.
 */

/** In UTF-16 units, which is also how entities count. */
const MAX_PART = 4096;
/** More than this would flood the chat, so it goes as a file. */
const MAX_TEXT = 20_000;
const FENCE = /^ *(`{3,})[\w+#.-]*$/;
/** Code, bold, and a link. */
const INLINE = /`([^`]+)`|(?<![\w*])\*\*([^\s*][^*]*)\*\*|\[([^[\]]+)\]\((https?:[^\s()[\]]+)\)/g;

/**
 * @param {string} given
 * @param {"markdown" | "plain"} form
 * @returns {Part[]} None if it is blank.
 */
export function toParts(given, form) {
  // Telegram refuses half of a surrogate pair.
  const text = toUSVString(given);
  if (text.length > MAX_TEXT) return [{ text, isFile: true }];
  return split(form === "markdown" ? render(text) : { text, entities: [] });
}

/**
 * Styles the commonest marks and leaves the rest as written. A whole Markdown parser takes minutes
 * over some texts, which anybody in a chat could have the model repeat.
 * @param {string} markdown
 */
function render(markdown) {
  let text = "";
  /** @type {MessageEntity[]} */
  const entities = [];
  /** @type {(type: "bold" | "code" | "pre", offset: number) => void} Up to the end of `text`. */
  const style = (type, offset) => entities.push({ type, offset, length: text.length - offset });
  /** @param {string} line */
  function inline(line) {
    let end = 0;
    for (const match of line.matchAll(INLINE)) {
      const [whole, code, bold, label, address] = match;
      text += line.slice(end, match.index);
      end = match.index + whole.length;
      const start = text.length;
      // The address is shown, so that no link goes elsewhere than it says.
      if (bold) inline(bold);
      else text += code ?? `${label} (${address})`;
      if (!label) style(bold ? "bold" : "code", start);
    }
    text += line.slice(end);
  }
  /** @type {{ marks: string, start: number } | undefined} */
  let block;
  for (const line of markdown.split(/\r?\n/)) {
    const [marks, start] = [FENCE.exec(line)?.[1], text.length];
    if (!block && marks) {
      block = { marks, start };
    } else if (block && marks === line.trim() && marks.startsWith(block.marks)) {
      style("pre", block.start);
      block = undefined;
    } else if (block) {
      text += `${line}\n`;
    } else {
      const [heading = ""] = /^#{1,6} /.exec(line) ?? [];
      inline(line.slice(heading.length));
      if (heading) style("bold", start);
      text += "\n";
    }
  }
  if (block) style("pre", block.start);
  return text.trim() ? { text: text.trimEnd(), entities } : { text: markdown, entities: [] };
}

/**
 * @param {{ text: string, entities: MessageEntity[] }} whole
 * @returns {Part[]}
 */
function split({ text, entities }) {
  const parts = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + lengthOfPart(text.slice(start, start + MAX_PART + 2));
    const within = entities
      .map((it) => {
        const [from, to] = [Math.max(it.offset, start), Math.min(it.offset + it.length, end)];
        return { ...it, offset: from - start, length: to - from };
      })
      .filter(({ length }) => length > 0);
    parts.push({ text: text.slice(start, end), entities: within });
  }
  return parts.filter((part) => part.text.trim());
}

/**
 * Cuts after a paragraph, a line or a word if one ends in the second half, else between characters.
 * @param {string} text
 */
function lengthOfPart(text) {
  if (text.length <= MAX_PART) return text.length;
  for (const gap of ["\n\n", "\n", " "]) {
    const at = text.lastIndexOf(gap, MAX_PART - gap.length);
    if (at >= MAX_PART / 2) return at + gap.length;
  }
  const last = new Intl.Segmenter().segment(text).containing(MAX_PART)?.index;
  return last || MAX_PART - (/[\uDC00-\uDFFF]/.test(text.charAt(MAX_PART)) ? 1 : 0);
}
