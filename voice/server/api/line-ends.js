// An editor in a page has only LF. A file keeps its BOM, and each of its lines its own ending.

const BOM = "\ufeff";

/** @param {string} text */
export const forEditor = (text) => text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");

/** @param {string} text */
function linesOf(text) {
  const parts = text.split(/(\r\n?|\n)/);
  return parts.flatMap((words, at) => (at % 2 ? [] : [{ words, end: parts[at + 1] ?? "" }]));
}

/**
 * @param {string} edited
 * @param {string} old The file as it is.
 */
export function inStyleOf(edited, old) {
  const [lines, before] = [linesOf(edited), linesOf(old.replace(/^\ufeff/, ""))];
  const offset = before.length - lines.length;
  const firstChanged = lines.findIndex((line, at) => line.words !== before[at]?.words);
  const lastChanged = lines
    .map((line, at) => line.words === before[at + offset]?.words)
    .lastIndexOf(false);
  const endByWords = new Map(before.map(({ words, end }) => [words, end]));
  let previous = before[0]?.end || "\n";
  const styled = lines.map(({ words, end }, at) => {
    const isInPlace = firstChanged < 0 || at < firstChanged || offset === 0;
    const moved = at > lastChanged ? before[at + offset]?.end : endByWords.get(words);
    const wanted = (isInPlace ? before[at]?.end : moved) || previous;
    // An LF straight after a CR would make one line end of two.
    previous = previous === "\r" && wanted === "\n" && !words && at > 0 ? "\r" : wanted;
    return words + (end && previous);
  });
  return (old.startsWith(BOM) ? BOM : "") + styled.join("");
}
