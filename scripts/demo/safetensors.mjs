// Reads bfloat16 tensors from a safetensors file, a row at a time.
// Format: https://huggingface.co/docs/safetensors

import { readSync } from "node:fs";

const LENGTH_BYTES = 8;
const BF16_BYTES = 2;

/**
 * @typedef {object} SourceTensor
 * @property {string} name
 * @property {number[]} shape Outermost dimension first.
 * @property {(index: number) => Float32Array} readRow A vector has the one row 0.
 */

/**
 * @param {number} fd Must stay open while rows are read.
 * @returns {SourceTensor[]}
 */
export function readTensors(fd) {
  const headerBytes = Number(readExactly(fd, 0, LENGTH_BYTES).readBigUInt64LE());
  /** @type {Record<string, { dtype: string, shape: number[], data_offsets: [number, number] }>} */
  const header = JSON.parse(readExactly(fd, LENGTH_BYTES, headerBytes).toString());
  return Object.entries(header)
    .filter(([name]) => name !== "__metadata__")
    .map(([name, { dtype, shape, data_offsets }]) => {
      if (dtype !== "BF16") throw new Error(`Tensor ${name} is ${dtype}; only BF16 can be read`);
      const start = LENGTH_BYTES + headerBytes + data_offsets[0];
      const rowBytes = (shape.at(-1) ?? 1) * BF16_BYTES;
      /** @param {number} index */
      const readRow = (index) => widen(readExactly(fd, start + index * rowBytes, rowBytes));
      return { name, shape, readRow };
    });
}

/**
 * A bfloat16 is the upper half of a float32.
 * @param {Buffer} bytes
 */
function widen(bytes) {
  const bits = new Uint32Array(bytes.length / BF16_BYTES);
  for (let i = 0; i < bits.length; i++) bits[i] = bytes.readUInt16LE(i * BF16_BYTES) << 16;
  return new Float32Array(bits.buffer);
}

/**
 * @param {number} fd
 * @param {number} position
 * @param {number} length
 */
function readExactly(fd, position, length) {
  const bytes = Buffer.allocUnsafe(length);
  if (readSync(fd, bytes, 0, length, position) < length) {
    throw new Error(`The safetensors file ends before byte ${position + length}`);
  }
  return bytes;
}
