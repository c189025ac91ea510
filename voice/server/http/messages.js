// What a page may send on its socket.

import { MODES } from "../chat/modes.js";
import { Failure } from "../failure.js";
import { parseObject } from "./body.js";

/**
 * @import { FromPage } from "../../protocol.js"
 * @typedef {[wanted: string, fits: (value: unknown) => boolean]} Rule
 */

const MAX_FILES = 100;

/** @type {Rule} */
const TEXT = ["text", (it) => typeof it === "string"];
/** @type {Rule} */
const NUMBER = ["a number", Number.isInteger];
/** @type {Rule} */
const BASE64 = ["base64", (it) => typeof it === "string" && !/[^A-Za-z0-9+/=]/.test(it)];
/** @type {Rule} */
const PATHS = [
  `a list of at most ${MAX_FILES} paths`,
  (it) => Array.isArray(it) && it.length <= MAX_FILES && it.every(TEXT[1]),
];
/** @type {(...choices: unknown[]) => Rule} */
const oneOf = (...choices) => [choices.join(" or "), (it) => choices.includes(it)];
const FLAG = oneOf(true, false);
/** @type {(rule: Rule) => Rule} */
const optional = ([wanted, fits]) => [wanted, (it) => it === undefined || fits(it)];

/** @type {Record<FromPage["type"], Record<string, Rule>>} */
const SHAPES = {
  open: { chat: ["an id or null", (it) => it === null || typeof it === "string"] },
  text: { text: TEXT, files: PATHS, chat: optional(TEXT), receipt: optional(NUMBER) },
  stop: {},
  answer: { item: NUMBER, isAllowed: FLAG, isAlways: optional(FLAG), reason: optional(TEXT) },
  unsent: { key: TEXT, isSent: FLAG },
  mode: { mode: oneOf(...MODES) },
  call_start: {},
  call_end: {},
  audio: { audio: BASE64 },
  video_frame: { frame: BASE64, mimeType: oneOf("image/jpeg"), source: oneOf("camera", "screen") },
  video_end: {},
};

/**
 * @param {string} text
 * @returns {FromPage}
 */
export function parseMessage(text) {
  const message = parseObject(text);
  const shape = Object.entries(SHAPES).find(([type]) => type === message.type)?.[1];
  if (!shape) {
    const types = Object.keys(SHAPES).join(", ");
    throw new Failure(400, `The message has no known type. The types are ${types}.`);
  }
  for (const [name, [wanted, fits]] of Object.entries(shape)) {
    if (!fits(message[name]))
      throw new Failure(400, `In a "${message.type}" message, "${name}" must be ${wanted}.`);
  }
  return /** @type {FromPage} */ (message);
}
