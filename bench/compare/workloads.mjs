// What is run, and which figures are taken.

/**
 * @typedef {{ sessions: number, calls: number, deltas: number }} Load
 * @typedef {{ cpuMs: number, wallMs: number, peakMb: number, addedKb: number, heldMs: number }} Sample
 * @typedef {object} Figure
 * @property {string} name
 * @property {string} unit
 * @property {(sample: Sample) => number} of
 * @typedef {{ id: string, title: string, rounds: number, load?: Load, figures: Figure[] }} Workload
 */

/**
 * @param {{ unit: string, scale: number }} cpu
 * @returns {Figure[]}
 */
function usual({ unit, scale }) {
  return [
    { name: "CPU", unit, of: ({ cpuMs }) => cpuMs * scale },
    { name: "Wall time", unit: "ms", of: ({ wallMs }) => wallMs },
    { name: "Peak memory", unit: "MB", of: ({ peakMb }) => peakMb },
  ];
}

/** @type {Workload[]} */
export const WORKLOADS = [
  {
    id: "start",
    title: "Start, import, one answer, exit",
    rounds: 21,
    figures: usual({ unit: "ms", scale: 1 }),
  },
  {
    id: "deltas",
    title: "100,000 deltas",
    rounds: 9,
    load: { sessions: 1, calls: 0, deltas: 100_000 },
    figures: usual({ unit: "µs a delta", scale: 1000 / 100_000 }),
  },
  {
    id: "turns",
    title: "200 turns, each calling a JS tool",
    rounds: 9,
    load: { sessions: 1, calls: 200, deltas: 1 },
    figures: usual({ unit: "ms a turn", scale: 1 / 200 }),
  },
  {
    id: "long",
    title: "2,000 such turns",
    rounds: 3,
    load: { sessions: 1, calls: 2000, deltas: 1 },
    figures: usual({ unit: "ms a turn", scale: 1 / 2000 }),
  },
  {
    id: "sessions",
    title: "200 sessions at once, 5 turns each",
    rounds: 9,
    load: { sessions: 200, calls: 4, deltas: 1 },
    figures: [
      ...usual({ unit: "ms a session", scale: 1 / 200 }),
      { name: "Added memory", unit: "KB a session", of: ({ addedKb }) => addedKb / 200 },
      { name: "Event loop held", unit: "ms", of: ({ heldMs }) => heldMs },
    ],
  },
];
