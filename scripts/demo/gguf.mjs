// Writes a GGUF file, version 3, holding one row in memory at a time.
// Format: https://github.com/ggml-org/ggml/blob/master/docs/gguf.md

import { closeSync, fsyncSync, openSync, writeFileSync } from "node:fs";

const VERSION = 3;
const ALIGNMENT = 32;
const TYPE = { u32: 4, i32: 5, f32: 6, bool: 7, string: 8, array: 9 };

/**
 * @typedef {object} Tensor
 * @property {string} name
 * @property {number} columns
 * @property {number} rows 1 for a vector.
 * @property {import("./encodings.mjs").Encoding} encoding
 * @property {(index: number) => Float32Array} readRow
 */

/** Makes metadata values, each with its type tag. */
export const value = {
  u32: (/** @type {number} */ n) => Buffer.concat([u32(TYPE.u32), u32(n)]),
  f32: (/** @type {number} */ n) => Buffer.concat([u32(TYPE.f32), f32(n)]),
  bool: (/** @type {boolean} */ on) => Buffer.concat([u32(TYPE.bool), Buffer.of(Number(on))]),
  string: (/** @type {string} */ text) => Buffer.concat([u32(TYPE.string), string(text)]),
  strings: (/** @type {string[]} */ items) => array(TYPE.string, items.map(string)),
  i32s: (/** @type {number[]} */ items) => array(TYPE.i32, items.map(i32)),
};

/**
 * @param {string} path
 * @param {Record<string, Buffer>} metadata Made with `value`.
 * @param {Tensor[]} tensors
 * @param {(fraction: number) => void} [onProgress]
 */
export function writeGguf(path, metadata, tensors, onProgress) {
  const entries = Object.entries(metadata);
  /** @type {Buffer[]} */
  const parts = [Buffer.from("GGUF"), u32(VERSION), u64(tensors.length), u64(entries.length)];
  for (const [key, bytes] of entries) parts.push(string(key), bytes);
  let dataBytes = 0;
  for (const tensor of tensors) {
    const { name, columns, rows, encoding } = tensor;
    const dimensions = rows === 1 ? [columns] : [columns, rows];
    parts.push(string(name), u32(dimensions.length), ...dimensions.map(u64));
    parts.push(u32(encoding.id), u64(dataBytes));
    dataBytes += byteLength(tensor) + padding(byteLength(tensor)).length;
  }
  const header = Buffer.concat(parts);

  const fd = openSync(path, "w");
  try {
    writeFileSync(fd, Buffer.concat([header, padding(header.length)]));
    let written = 0;
    for (const tensor of tensors) {
      for (let row = 0; row < tensor.rows; row++) {
        writeFileSync(fd, tensor.encoding.encode(tensor.readRow(row)));
      }
      const filler = padding(byteLength(tensor));
      writeFileSync(fd, filler);
      written += byteLength(tensor) + filler.length;
      onProgress?.(written / dataBytes);
    }
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** @param {Tensor} tensor */
function byteLength({ rows, columns, encoding }) {
  return rows * encoding.byteLength(columns);
}

/** @param {number} length */
function padding(length) {
  return Buffer.alloc((ALIGNMENT - (length % ALIGNMENT)) % ALIGNMENT);
}

/**
 * @param {number} type
 * @param {Buffer[]} items
 */
function array(type, items) {
  return Buffer.concat([u32(TYPE.array), u32(type), u64(items.length), ...items]);
}

/** @param {string} text */
function string(text) {
  return Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
}

/** @param {number} n */
function u32(n) {
  return Buffer.from(Uint32Array.of(n).buffer);
}

/** @param {number} n */
function i32(n) {
  return Buffer.from(Int32Array.of(n).buffer);
}

/** @param {number} n */
function f32(n) {
  return Buffer.from(Float32Array.of(n).buffer);
}

/** @param {number} n */
function u64(n) {
  return Buffer.from(BigUint64Array.of(BigInt(n)).buffer);
}
