// Markdown as elements that we choose. Its HTML stays text, and its images are never fetched.

import { characterEntities } from "character-entities";
import { Lexer } from "marked";
import { createContext, h } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { IconButton } from "./icon.js";
import { complain, toast } from "./toasts.js";

/**
 * @import { MarkedToken, Token, Tokens } from "marked"
 * @import { ComponentChild } from "preact"
 */

/** Longer text is shown as it is, since some inputs take the lexer far longer than their size. */
const MAX_PARSED_CHARS = 100_000;

/** @type {(tokens?: Token[]) => ComponentChild[]} */
const show = (tokens = []) => tokens.map((token) => showOne(/** @type {MarkedToken} */ (token)));

/** @type {(token: MarkedToken) => ComponentChild} */
function showOne(token) {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return h("p", null, show(token.tokens));
    case "heading":
      return h(`h${Math.max(token.depth, 2)}`, null, show(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, show(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return h("code", null, token.text);
    case "code":
      return html`<${CodeBlock} text=${token.text} language=${token.lang} />`;
    case "list":
      return showList(token);
    case "table":
      return showTable(token);
    case "link":
      return showLink(token.href, show(token.tokens));
    case "image":
      return showLink(token.href, `Image: ${token.text || token.href}`);
    case "text":
      return token.tokens ? show(token.tokens) : withCharacters(token.text);
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

/** @param {string} text The lexer leaves references such as `&amp;` as they are. */
const withCharacters = (text) =>
  text.replace(/&(?:#(\d{1,7}|x[\da-f]{1,6})|(\w+));/gi, (whole, number, name) => {
    if (name) return (Object.hasOwn(characterEntities, name) && characterEntities[name]) || whole;
    const code = Number(`0${number}`);
    return code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : "\ufffd";
  });

/** @type {(href: string, label: ComponentChild) => ComponentChild} */
function showLink(href, label) {
  const address = withCharacters(href);
  return /^(https?:\/\/|mailto:)/i.test(address)
    ? html`<a href=${address} title=${address} target="_blank" rel="noopener noreferrer">${label}</a>`
    : html`<${FileLink} href=${address}>${label}<//>`;
}

/** Where a relative link starts, and the folders that a whole path can be in. */
export const Places = createContext({
  start: "",
  folders: /** @type {import("../../protocol.js").Overview["folders"]} */ ([]),
});

/** @param {{ href: string, children: ComponentChild }} props */
function FileLink({ href, children }) {
  const { start, folders } = useContext(Places);
  const path = href
    .replace(/^file:\/\/|^\.\/|(#.*|:\d+)$/g, "")
    .replace(/(%[\da-f]{2})+/gi, (bytes) => new URLSearchParams(`a=${bytes}`).get("a") ?? bytes);
  const holder = folders.find((it) => path.startsWith(`${it.path}/`));
  if (!holder && /^([a-z][\w+.-]*:|[/\\]|$)/i.test(path)) return children;
  const parts = holder ? [holder.prefix, path.slice(holder.path.length + 1)] : [start, path];
  return html`<a href=${linkTo("files", parts.filter(Boolean).join("/"))}>${children}</a>`;
}

/** @param {Tokens.List} list */
function showList({ ordered, start, items }) {
  const rows = items.map(
    ({ task, checked, tokens }) => html`
      <li class=${task && "is-task"}>${task && (checked ? "☑ " : "☐ ")}${show(tokens)}</li>
    `,
  );
  return ordered
    ? html`
        <ol start=${start}>
          ${rows}
        </ol>
      `
    : html`
        <ul>
          ${rows}
        </ul>
      `;
}

/** @param {Tokens.Table} table */
function showTable({ header, rows }) {
  /** @type {(tag: string, cells: Tokens.TableCell[]) => ComponentChild} */
  const row = (tag, cells) =>
    h(
      "tr",
      null,
      cells.map(({ align, tokens }) => html`<${tag} data-align=${align}>${show(tokens)}<//>`),
    );
  return html`
    <div class="table" tabindex="0">
      <table>
        <thead>${row("th", header)}</thead>
        <tbody>${rows.map((cells) => row("td", cells))}</tbody>
      </table>
    </div>
  `;
}

/** @param {{ text: string, language?: string }} props */
function CodeBlock({ text, language }) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."), complain);
  return html`
    <figure class="code">
      <figcaption>
        ${language || "text"}
        ${
          isSecureContext &&
          html`<${IconButton} icon="copy" label="Copy the code" onClick=${copy} />`
        }
      </figcaption>
      <pre tabindex="0">${text}</pre>
    </figure>
  `;
}

/** @param {string} text */
function parse(text) {
  try {
    if (text.length <= MAX_PARSED_CHARS) return show(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // It is nested deeper than the stack allows.
  }
  return html`<p class="verbatim">${text}</p>`;
}

/** @param {{ text: string }} props */
export const Markdown = ({ text }) =>
  useMemo(() => html`<div class="markdown">${parse(text)}</div>`, [text]);
