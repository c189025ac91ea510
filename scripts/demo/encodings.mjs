// The two ways this converter stores a row of weights.

/**
 * @typedef {object} Encoding
 * @property {number} id Its `ggml_type`.
 * @property {(values: number) => number} byteLength
 * @property {(row: Float32Array) => Uint8Array} encode
 */

const BLOCK_VALUES = 32;
const SCALE_BYTES = 2;

/** @type {Encoding} */
export const F32 = {
  id: 0,
  byteLength: (values) => values * 4,
  encode: (row) => new Uint8Array(row.buffer, row.byteOffset, row.byteLength),
};

/**
 * Blocks of 32 values: a float16 scale, then each value over that scale as a signed byte.
 * @type {Encoding}
 */
export const Q8_0 = {
  id: 8,
  byteLength: (values) => (values / BLOCK_VALUES) * (SCALE_BYTES + BLOCK_VALUES),
  encode(row) {
    if (row.length % BLOCK_VALUES !== 0) {
      throw new Error(`A row of ${row.length} values does not divide into Q8_0 blocks`);
    }
    const bytes = Buffer.allocUnsafe(Q8_0.byteLength(row.length));
    let at = 0;
    for (let start = 0; start < row.length; start += BLOCK_VALUES) {
      const end = start + BLOCK_VALUES;
      let peak = 0;
      for (let i = start; i < end; i++) peak = Math.max(peak, Math.abs(row[i]));
      at = bytes.writeUInt16LE(float16Bits(peak / 127), at);
      const factor = peak === 0 ? 0 : 127 / peak;
      for (let i = start; i < end; i++) bytes[at++] = Math.round(row[i] * factor);
    }
    return bytes;
  },
};

/** @param {number} value Not negative, and within float16's range. */
function float16Bits(value) {
  const exponent = Math.max(Math.floor(Math.log2(value)), -14);
  // The significand's leading 1, which subnormals lack, carries into the exponent field.
  return ((exponent + 14) << 10) + Math.round(value * 2 ** (10 - exponent));
}
