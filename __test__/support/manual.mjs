// The fenced blocks of the manual. An HTML comment on the line above a block can say more of it:
// `<!-- file: hooks/guard.sh -->`, or `<!-- not run: the reason -->`.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { list, ROOT, read } from "./machine.mjs";

const BLOCK = /^(?:<!-- (.*) -->\n+)?( *)(`{3,}|~{3,})(.*)\n([\s\S]*?)^ *\3$/gm;
const LANGUAGES = { typescript: "ts", javascript: "js", bash: "sh", shell: "sh", yml: "yaml" };

/** These have tests of their own: one is followed step by step, and the other is generated. */
const TESTED_APART = ["docs/tutorial.md", "docs/api.md"];

export const pages = [
  "README.md",
  ...list(ROOT, "docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
  ...list(ROOT).map((name) => `${name}/README.md`),
].filter((page) => existsSync(join(ROOT, page)));

export function blocksOf(page) {
  const source = read(ROOT, page).replaceAll("\r\n", "\n");
  return [...source.matchAll(BLOCK)].map(({ 1: note, 2: indent, 4: language, 5: body, index }) => {
    const text = body.replace(new RegExp(`^${indent}`, "gm"), "");
    return {
      page,
      place: `${page}:${source.slice(0, index).split("\n").length}`,
      language: LANGUAGES[language] ?? language,
      text,
      // A comment that opens the block can name its file too.
      file: (note?.match(/^file: (.+)/) ?? text.match(/^# ([\w./-]+\.\w+)\n/))?.[1],
      isRun: !note?.startsWith("not run"),
    };
  });
}

export const blocks = pages.filter((page) => !TESTED_APART.includes(page)).flatMap(blocksOf);

/** The arguments of each `gitagent` command in some lines of shell. */
export function commandsIn(script) {
  const WORD = /#.*|\d?>+\s*\S+|[|;&()\n]|(?:"[^"]*"|'[^']*'|[^\s"'|;&()])+/g;
  const commands = [[]];
  for (const word of script.replaceAll("\\\n", " ").match(WORD) ?? []) {
    if (/^[|;&()\n]$/.test(word)) commands.push([]);
    else if (!/^(#|\d?>)/.test(word)) commands.at(-1).push(word.replace(/(["'])(.*?)\1/g, "$2"));
  }
  return commands
    .map((words) => words.slice(words.findIndex((word) => !/^(\w+=|npx$)/.test(word))))
    .flatMap(([name, ...args]) => (name === "gitagent" ? [args] : []));
}
