// A protocol's messages on stdin, one a line. `readline` would also split them at U+2028.

const { MAX_BYTES } = require("./stdin.js");

/** Enough of a line's end to hold a request's id. */
const END_BYTES = 256;

const ESCAPES = /\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)/gi;

/**
 * A client that cuts a text can send half of an emoji, which JSON allows and Rust's strings do not.
 * @param {string} json
 */
const mended = (json) => json.replace(ESCAPES, (whole, half) => (half ? "\\ufffd" : whole));

/**
 * A line over the limit is not kept, and only its two ends are given.
 * @param {AsyncIterable<Buffer>} input
 * @returns {AsyncGenerator<string | { head: string, tail: string }, void>}
 */
async function* readMessages(input) {
  /** @type {Buffer[]} */
  let parts = [];
  let size = 0;
  /** @param {Buffer} part */
  const add = (part) => {
    parts.push(part);
    size += part.length;
    if (size <= MAX_BYTES) return;
    const all = Buffer.concat(parts);
    parts = [Buffer.concat([all.subarray(0, END_BYTES), all.subarray(-END_BYTES)])];
  };
  const take = () => {
    const [bytes, isWhole] = [Buffer.concat(parts), size <= MAX_BYTES];
    [parts, size] = [[], 0];
    if (isWhole) return mended(new TextDecoder().decode(bytes));
    return { head: bytes.toString("utf8", 0, END_BYTES), tail: bytes.toString("utf8", END_BYTES) };
  };
  for await (let chunk of input) {
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n")) {
      add(chunk.subarray(0, end));
      chunk = chunk.subarray(end + 1);
      yield take();
    }
    add(chunk);
  }
  if (size > 0) yield take();
}

module.exports = { readMessages };
