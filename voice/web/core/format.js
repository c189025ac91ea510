/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["year", 365 * 86_400],
  ["month", 30 * 86_400],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

/** @param {string} time */
export function fromNow(time, now = "just now") {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (unit && length) return relative.format(Math.round(seconds / length), unit);
  return seconds > 5 ? "in under a minute" : now;
}

/** @param {string} time */
export const inFull = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} bytes */
export function fileSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  const [amount, unit] = bytes < 1 << 20 ? [bytes / 1024, "KB"] : [bytes / (1 << 20), "MB"];
  return `${Number(amount.toFixed(1))} ${unit}`;
}

/** @param {string} path */
export const fileName = (path) => path.split("/").at(-1) ?? path;

/** @param {string} model Its address is left out. */
export const modelName = (model) => model.replace(/@https?:.*/, "");

/** @param {number} share From 0 to 1. */
export const percent = (share) => `${Math.round(share * 100)}%`;
