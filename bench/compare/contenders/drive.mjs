// The measured process. It gets one answer, then runs the workload if there is one, and throws
// unless every call and every delta arrived. Its report is the proof: a peer may swallow the throw.

import { createRequire } from "node:module";

/** @type {{ contender: string, url: string, dir: string, load?: import("../workloads.mjs").Load }} */
const { contender, url, dir, load } = JSON.parse(process.argv[2]);
/** @type {{ run(job: import("./job.js").Job): Promise<void> }} */
const { run } = await import(`./${contender}.mjs`);

/** @param {{ calls: number, deltas: number }} wanted */
async function converse({ calls, deltas }) {
  const got = { calls: 0, deltas: 0 };
  await run({
    url,
    dir,
    instructions: "You keep a shop's stock.",
    prompt: `Script: ${calls} calls, ${deltas} words`,
    maxTurns: calls + 1,
    tool: {
      name: "check_stock",
      description: "Says whether an item is in stock",
      schema: {
        type: "object",
        properties: { item: { type: "string" } },
        required: ["item"],
        additionalProperties: false,
      },
      async call({ item }) {
        got.calls++;
        return `item ${item} is in stock`;
      },
    },
    onDelta(text) {
      if (text === "word ") got.deltas++;
    },
  });
  if (got.calls !== calls || got.deltas !== deltas) {
    throw new Error(
      `${contender} got ${JSON.stringify(got)} for ${JSON.stringify({ calls, deltas })}`,
    );
  }
}

/** Gives a function that stops the watch, and says for how long the event loop was held at most. */
function watchEventLoop() {
  let [last, longest] = [performance.now(), 0];
  const tick = () => {
    const now = performance.now();
    [last, longest] = [now, Math.max(longest, now - last)];
    return longest;
  };
  const timer = setInterval(tick, 2);
  return () => {
    clearInterval(timer);
    return tick();
  };
}

/** @param {object} measured */
function report(measured) {
  // Importing `node:fs`, or using `console`, would load much that no contender asked for.
  createRequire(import.meta.url)("node:fs").writeSync(1, JSON.stringify(measured));
}

await converse({ calls: 0, deltas: 1 });
if (load) {
  const stopWatch = load.sessions > 1 ? watchEventLoop() : undefined;
  const [start, rss, cpu] = [performance.now(), process.memoryUsage.rss(), process.cpuUsage()];
  await Promise.all(Array.from({ length: load.sessions }, () => converse(load)));
  const { user, system } = process.cpuUsage(cpu);
  const measured = {
    cpuMs: (user + system) / 1000,
    wallMs: performance.now() - start,
    heldMs: stopWatch?.(),
    addedKb: process.resourceUsage().maxRSS - rss / 1024,
  };
  report(measured);
} else {
  report({});
}
