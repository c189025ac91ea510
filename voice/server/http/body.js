import { Failure } from "../failure.js";

/** @param {number} bytes */
export const inWords = (bytes) =>
  bytes < 1 << 20 ? `${bytes} bytes` : `${Number((bytes / (1 << 20)).toFixed(1))} MB`;

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {number} limit
 * @param {string} [advice]
 * @returns {Promise<Buffer>}
 */
export function readBody(request, limit, advice = "") {
  return new Promise((resolve, reject) => {
    const refuse = () =>
      reject(
        new Failure(413, `That is larger than the limit of ${inWords(limit)}. ${advice}`.trim()),
      );
    if (Number(request.headers["content-length"]) > limit) return refuse();
    /** @type {Buffer[]} */
    const chunks = [];
    let size = 0;
    request.on("data", (/** @type {Buffer} */ chunk) => {
      size += chunk.length;
      if (size <= limit) chunks.push(chunk);
      else if (size - chunk.length <= limit) refuse();
    });
    request.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

/**
 * @param {string} text
 * @returns {Record<string, unknown>}
 */
export function parseObject(text) {
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Failure(400, "The message is not JSON.");
  }
  if (value && typeof value === "object" && !Array.isArray(value)) return value;
  throw new Failure(400, "The message is not a JSON object.");
}
