// What is run, and what Gitagent aims for against the best peer of the same run.

/**
 * @typedef {{ sessions: number, calls: number, deltas: number }} Load
 * @typedef {{ cpuMs: number, wallMs: number, peakMb: number, addedKb: number, heldMs: number }} Sample
 * @typedef {object} Figure
 * @property {string} name
 * @property {string} unit
 * @property {(sample: Sample) => number} of
 * @property {number} [target] How many times less than the best peer.
 * @typedef {{ id: string, title: string, rounds: number, load?: Load, figures: Figure[] }} Workload
 */

/**
 * @param {{ unit: string, scale: number, target: number }} cpu
 * @param {number} [memoryTarget]
 * @returns {Figure[]}
 */
function usual({ unit, scale, target }, memoryTarget) {
  return [
    { name: "CPU", unit, of: ({ cpuMs }) => cpuMs * scale, target },
    { name: "Wall time", unit: "ms", of: ({ wallMs }) => wallMs },
    { name: "Peak memory", unit: "MB", of: ({ peakMb }) => peakMb, target: memoryTarget },
  ];
}

/** @type {Workload[]} */
export const WORKLOADS = [
  {
    id: "start",
    title: "Start, import, one answer, exit",
    rounds: 21,
    figures: usual({ unit: "ms", scale: 1, target: 6 }, 1 / 0.6),
  },
  {
    id: "deltas",
    title: "100,000 deltas",
    rounds: 9,
    load: { sessions: 1, calls: 0, deltas: 100_000 },
    figures: usual({ unit: "µs a delta", scale: 1000 / 100_000, target: 5 }),
  },
  {
    id: "turns",
    title: "200 turns, each calling a JS tool",
    rounds: 9,
    load: { sessions: 1, calls: 200, deltas: 1 },
    figures: usual({ unit: "ms a turn", scale: 1 / 200, target: 10 }),
  },
  {
    id: "long",
    title: "2,000 such turns",
    rounds: 3,
    load: { sessions: 1, calls: 2000, deltas: 1 },
    figures: usual({ unit: "ms a turn", scale: 1 / 2000, target: 15 }),
  },
  {
    id: "sessions",
    title: "200 sessions at once, 5 turns each",
    rounds: 9,
    load: { sessions: 200, calls: 4, deltas: 1 },
    figures: [
      ...usual({ unit: "ms a session", scale: 1 / 200, target: 6 }),
      { name: "Added memory", unit: "KB a session", of: ({ addedKb }) => addedKb / 200, target: 3 },
      { name: "Event loop held", unit: "ms", of: ({ heldMs }) => heldMs, target: 5 },
    ],
  },
];
