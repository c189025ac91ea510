// Real PNG files of any size, and the size of one that a model was sent.

import { deflateSync, gzipSync } from "node:zlib";

/** A gzip file ends with the CRC-32 that PNG uses too, and `zlib.crc32` needs a newer Node. */
const crc32 = (bytes) => Buffer.from(gzipSync(bytes, { level: 0 }).subarray(-8, -4)).reverse();

function chunk(type, data) {
  const body = Buffer.concat([Buffer.from(type), data]);
  const length = Buffer.alloc(4);
  length.writeUInt32BE(data.length);
  return Buffer.concat([length, body, crc32(body)]);
}

/** A black picture. `padding` makes the file larger, and `rows` gives it fewer than it claims. */
export function png(width, height, { padding = 0, rows = height } = {}) {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0]);
  header.writeUInt32BE(width, 0);
  header.writeUInt32BE(height, 4);
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(Buffer.alloc((width + 1) * rows))),
    chunk("paDd", Buffer.alloc(padding)),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

/** Each PNG of a Chat Completions request, as `<width>x<height>`. */
export const sizesSent = (request) =>
  [...request.raw.matchAll(/data:image\/png;base64,([\w+/]{32})/g)].map(([, start]) => {
    const bytes = Buffer.from(start, "base64");
    return `${bytes.readUInt32BE(16)}x${bytes.readUInt32BE(20)}`;
  });
