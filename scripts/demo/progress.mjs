// Shows how far the set-up is.

/**
 * @typedef {object} Progress
 * @property {(title: string) => void} step
 * @property {(fraction: number) => void} advance Of the current step, from 0 to 1.
 */

/**
 * A terminal gets one line that counts up; a log gets a line for each quarter.
 * @param {{ isTTY?: boolean, write: (text: string) => unknown }} stream
 * @returns {Progress}
 */
export function progressOn(stream) {
  const stride = stream.isTTY ? 1 : 25;
  let shown = 0;
  return {
    step(title) {
      shown = 0;
      stream.write(`${title}\n`);
    },
    advance(fraction) {
      const percent = Math.floor((Math.min(fraction, 1) * 100) / stride) * stride;
      if (percent === shown) return;
      shown = percent;
      // The cursor goes back to the margin, so whatever is printed next replaces the figure.
      stream.write(`${String(percent).padStart(5)}%${stream.isTTY ? "\r" : "\n"}`);
    },
  };
}
