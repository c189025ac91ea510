// Seeded chance, so that a failing run can be had again.

/** Gives numbers from 0 to 1, and has `below(count)` and `pick(list)`. */
export function generator(seed) {
  let state = seed;
  // The counter is scrambled, since neighbouring seeds would otherwise start alike.
  const random = () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  };
  const below = (count) => Math.floor(random() * count);
  return Object.assign(random, { below, pick: (list) => list[below(list.length)] });
}
