// What a `write` or an `edit` changes.

import { isAbsolute, relative } from "node:path";
import { structuredPatch } from "diff";

/** @import { Args, DiffLine } from "../../protocol.js" */

const MAX_COMPARED_BYTES = 1 << 20;
/** Comparing takes the square of this. Past it, all counts as replaced. */
const MAX_CHANGED_LINES = 1000;

/**
 * The text that a `write` is about to replace, if the browser may see it.
 * @param {import("../agent/agent.js").Agent} agent
 * @param {Args} args
 */
export function textBefore({ folder, dir }, { path }) {
  try {
    const inside = isAbsolute(String(path)) ? relative(dir, String(path)) : String(path);
    return String(folder.read(inside, MAX_COMPARED_BYTES));
  } catch {
    return "";
  }
}

/**
 * @param {string} tool
 * @param {Args} args
 * @returns {DiffLine[] | undefined}
 */
export function diffOf(tool, args, before = "") {
  if (tool !== "write" && tool !== "edit") return undefined;
  const [old, next] =
    tool === "write" ? [before, args.content] : [args.old_string, args.new_string];
  if (typeof old !== "string" || typeof next !== "string") return undefined;

  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES, stripTrailingCr: true };
  const patch = structuredPatch("", "", ended(old), ended(next), "", "", options);
  if (!patch) return [...marked("-", old), ...marked("+", next)];
  return patch.hunks.flatMap(({ lines }, at) =>
    [...(at > 0 ? ["…"] : []), ...lines].map(
      (line) => /** @type {DiffLine} */ ({ sign: line[0], text: line.slice(1) }),
    ),
  );
}

/** @param {string} text */
const ended = (text) => (text === "" || text.endsWith("\n") ? text : `${text}\n`);

/** @type {(sign: "+" | "-", text: string) => DiffLine[]} */
const marked = (sign, whole) =>
  ended(whole)
    .split("\n")
    .slice(0, -1)
    .map((text) => ({ sign, text }));
