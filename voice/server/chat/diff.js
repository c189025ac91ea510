// The core's account of a change to a file, as the page shows it.

/**
 * @import { FileChange } from "@open-gitagent/gitagent"
 * @import { Args, DiffLine, ShownChange } from "../../protocol.js"
 */

/**
 * @param {FileChange | null | undefined} change
 * @param {Args | null | undefined} args
 * @returns {ShownChange}
 */
export function showChange(change, args) {
  if (!change) return {};
  const { path, isNew, hunks } = change;
  const unshown = isNew
    ? "The new file cannot be shown"
    : "This replaces a file that cannot be shown";
  const notes = [
    path !== args?.path && `The file is ${path}.`,
    !hunks && `${unshown}: it is binary, or the change is too large.`,
  ];
  return { diff: hunks?.flatMap(linesOf), note: notes.filter(Boolean).join(" ") || undefined };
}

/**
 * A removed line has its old number, and any other its new one.
 * @param {NonNullable<FileChange["hunks"]>[number]} hunk
 * @param {number} index
 * @returns {DiffLine[]}
 */
function linesOf({ oldStart, newStart, lines }, index) {
  let [before, after] = [oldStart, newStart];
  const numbered = lines.map((line) => {
    const sign = /** @type {DiffLine["sign"]} */ (line[0]);
    const number = sign === "-" ? before : after;
    if (sign !== "+") before++;
    if (sign !== "-") after++;
    return { sign, text: line.slice(1), number };
  });
  return index > 0 ? [{ sign: "…", text: "" }, ...numbered] : numbered;
}
