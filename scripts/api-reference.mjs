// `npm run docs:api`: writes docs/api.md from index.d.ts and types/. With `--check` it writes
// nothing, and fails if that page is stale. TypeDoc does not run on TypeScript 7, so this reads the
// declarations with the compiler's own parser.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { SyntaxKind } from "typescript/ast";
import { API } from "typescript/sync";

const ROOT = new URL("..", import.meta.url);
const GENERATED = "types/generated.d.ts";
const PAGE = new URL("docs/api.md", ROOT);
const OPENING = `<!-- Written by \`npm run docs:api\` from index.d.ts and types/. Change those instead. -->

# API reference

This page lists every function, class and constant that \`@open-gitagent/gitagent\` exports, and the types that they use. For an introduction with examples, read the [SDK guide](sdk.md). Most programs start with [\`query\`](#query), [\`openSession\`](#opensession) or [\`openAgent\`](#openagent).`;

/** @type {Record<number, string>} */
const SECTIONS = {
  [SyntaxKind.FunctionDeclaration]: "Functions",
  [SyntaxKind.ClassDeclaration]: "Classes",
  [SyntaxKind.VariableStatement]: "Constants",
  [SyntaxKind.InterfaceDeclaration]: "Types",
  [SyntaxKind.TypeAliasDeclaration]: "Types",
};

/**
 * @typedef {{ code: string, doc: string }} Part
 * @typedef {Part & { name: string, section: string, members: Part[] }} Entry
 */

const COMMENT = /\/\*\*[\s\S]*?\*\//g;

/**
 * A node's doc comment, and its code up to `end`.
 * @param {any} node
 * @param {string} source
 * @returns {Part}
 */
function partOf(node, source, end = node.end) {
  const start = node.getStart();
  const comment = source.slice(node.pos, start).match(COMMENT)?.at(-1) ?? "/***/";
  const doc = comment.slice(3, -2).replace(/\n\s*\* ?/g, "\n");
  return { doc: doc.trim(), code: source.slice(start, end).replace(/^export /, "") };
}

/**
 * @param {any} node
 * @param {string} source
 * @returns {Entry}
 */
function entryOf(node, source) {
  const body = node.kind === SyntaxKind.TypeAliasDeclaration ? node.type : node;
  const members = body.members ?? [];
  const end = members.length > 0 ? source.lastIndexOf("{", members[0].pos) : node.end;
  return {
    ...partOf(node, source, end),
    name: (node.name ?? node.declarationList.declarations[0].name).text,
    section: SECTIONS[node.kind],
    members: members.map((/** @type {any} */ member) => partOf(member, source)),
  };
}

/** The generated file is not laid out for reading, and its unions are shown as code. */
function formatted(/** @type {string} */ input) {
  const biome = createRequire(import.meta.url).resolve("@biomejs/biome/bin/biome");
  const args = [biome, "format", "--stdin-file-path=types.d.ts"];
  return execFileSync(process.execPath, args, { cwd: ROOT, input, encoding: "utf8" });
}

function readEntries(/** @type {string} */ file) {
  const text = readFileSync(new URL(file, ROOT), "utf8").replaceAll("\r\n", "\n");
  const source = file === GENERATED ? formatted(text) : text;
  const api = new API();
  try {
    const { statements } = api.createSourceFile(file, source).sourceFile;
    return statements.filter(({ kind }) => kind in SECTIONS).map((node) => entryOf(node, source));
  } finally {
    api.close();
  }
}

/** The identifiers in an entry's code. */
function wordsOf(/** @type {Entry} */ entry) {
  const code = [entry, ...entry.members].map((part) => part.code).join(" ");
  return code
    .replace(COMMENT, "")
    .replace(/"[^"]*"/g, "")
    .split(/\W+/);
}

const files = ["index.d.ts", ...readdirSync(new URL("types", ROOT)).map((it) => `types/${it}`)];
const entries = files.filter((file) => file !== GENERATED).flatMap(readEntries);
const generated = readEntries(GENERATED);
// Of the generated types, only those that a public declaration leads to. The loop sees what it adds.
for (const entry of entries) {
  const missing = wordsOf(entry).filter((word) => !entries.some(({ name }) => name === word));
  entries.push(...generated.filter(({ name }) => missing.includes(name)));
}
entries.sort((a, b) => a.name.localeCompare(b.name, "en"));
const typeNames = entries.filter(({ section }) => section === "Types").map(({ name }) => name);

/** A function and a type may differ only in case. Markdown numbers the later heading's anchor. */
function link(/** @type {string} */ name) {
  const anchor = name.split(".")[0].toLowerCase();
  const alike = entries.filter((entry) => entry.name.toLowerCase() === anchor);
  if (alike.length === 0) return `\`${name}\``;
  const isLater = alike.length > 1 && typeNames.includes(name.split(".")[0]);
  return `[\`${name}\`](#${anchor}${isLater ? "-1" : ""})`;
}

const prose = (/** @type {string} */ doc) =>
  doc
    .replace(/\{@link ([\w.]+)\}/g, (_, name) => link(name))
    .replace(/`docs\/([\w-]+\.md)`/g, "[$1]($1)")
    .replace(/\s*@param (\w+)/g, "\n\n`$1`:")
    .replace(/\s*@throws/g, " Throws");

const oneLine = (/** @type {string} */ code) =>
  code
    .replace(COMMENT, "")
    .replace(/\s+/g, " ")
    .replace(/\( /g, "(")
    .replace(/,? \)/g, ")")
    .replace(/[;,]? ?$/, "");

function render(/** @type {Entry} */ entry) {
  const { name, code, doc, members } = entry;
  const words = wordsOf(entry);
  const used = typeNames.filter((other) => other !== name && words.includes(other));
  // Above a list of members, the declaration adds something only if it has a base or a parameter.
  const hasCode = members.length === 0 || /extends|</.test(code);
  const lines = members.map((member) => {
    const text = prose(member.doc).replace(/\s+/g, " ").trim();
    return `- \`${oneLine(member.code)}\`${text && `<br>${text}`}`;
  });
  return [
    `### ${name}`,
    prose(doc),
    hasCode && `\`\`\`ts\n${code.replace(/[ =]*$/, "")}\n\`\`\``,
    lines.join("\n"),
    used.length > 0 && `See also ${used.map(link).join(", ")}.`,
  ].filter(Boolean);
}

const page = `${[
  OPENING,
  ...["Functions", "Classes", "Constants", "Types"].flatMap((section) => {
    const own = entries.filter((entry) => entry.section === section);
    const index = own.map(({ name }) => link(name));
    return [`## ${section}`, own.length > 1 ? index.join(" · ") : [], ...own.map(render)].flat();
  }),
].join("\n\n")}\n`;

if (!process.argv.includes("--check")) writeFileSync(PAGE, page);
else if (readFileSync(PAGE, "utf8").replaceAll("\r\n", "\n") !== page) {
  console.error("docs/api.md is stale. Run `npm run docs:api`.");
  process.exitCode = 1;
}
