// Markdown as elements that we choose. Its HTML stays text, and its images are never fetched.

import { Lexer } from "marked";
import { h } from "preact";
import { useMemo } from "preact/hooks";
import { html } from "../core/html.js";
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
      return token.tokens ? show(token.tokens) : token.text;
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

/** @type {(href: string, label: ComponentChild) => ComponentChild} */
const showLink = (href, label) =>
  /^(https?:\/\/|mailto:)/i.test(href)
    ? html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${label}</a>`
    : label;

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
    <div class="table">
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
      <pre>${text}</pre>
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
