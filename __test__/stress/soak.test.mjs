// The soak at a small size. `npm run soak` runs the full one.

import { describe, test } from "node:test";
import { runBatches, soak } from "./soak.mjs";

describe("many sessions", { concurrency: true, skip: process.platform !== "linux" }, () => {
  test("keep apart, and give back their memory, threads, descriptors and children", (t) =>
    soak(t, { inRow: 120, stretches: 4, atOnce: 60, waves: 4 }));

  test("each end once, and leave nothing, when descriptors run out", (t) => {
    const batches = [{ count: 100, isAtOnce: true, rests: true }];
    return runBatches(t, { batches, limit: "-n 80", isStarved: true });
  });
});
