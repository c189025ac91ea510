// What Tab offers: the engine's words at the start of a line, and paths after an `@`.

const { readdirSync, statSync } = require("node:fs");
const { homedir } = require("node:os");
const { resolve } = require("node:path");

/**
 * @param {string} before The text before the cursor.
 * @param {{ words: string[], dir: string }} sources
 * @returns {{ addition: string, choices: string[] }} What all matches go on with, and the matches.
 */
function complete(before, { words, dir }) {
  const path = before.match(/(?:^|\s)@((?:\\ |\S)*)$/)?.[1];
  const cut = (path?.lastIndexOf("/") ?? -1) + 1;
  const stem = path?.slice(cut) ?? before;
  const offered = path === undefined ? words : entries(dir, path.slice(0, cut), stem);
  const choices = offered.filter((word) => word.startsWith(stem) && !/\p{Cc}/u.test(word)).sort();
  const [first, last] = [[...(choices[0] ?? "")], [...(choices.at(-1) ?? "")]];
  const parting = first.findIndex((character, at) => character !== last[at]);
  const shared = first.slice(0, parting < 0 ? undefined : parting).join("");
  const space = choices.length === 1 && !shared.endsWith("/") ? " " : "";
  return { addition: shared.slice(stem.length) + space, choices };
}

/**
 * @param {string} dir
 * @param {string} typed The folder, as it was typed.
 * @param {string} stem
 */
function entries(dir, typed, stem) {
  const folder = resolve(dir, typed.replaceAll("\\ ", " ").replace(/^~(?=\/)/, homedir));
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter(({ name }) => stem.startsWith(".") || !name.startsWith("."))
      .map((entry) => {
        const target = entry.isSymbolicLink()
          ? statSync(resolve(folder, entry.name), { throwIfNoEntry: false })
          : entry;
        return entry.name.replaceAll(" ", "\\ ") + (target?.isDirectory() ? "/" : "");
      });
  } catch {
    // A folder that cannot be read has nothing to offer.
    return [];
  }
}

module.exports = { complete };
