// A whole run of one turn, beside Node doing nothing.

import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { folder, median, ROOT, runNode } from "./measure.mjs";

const ROUNDS = 41;
const REPLY = JSON.stringify({ choices: [{ delta: { content: "Hello" }, finish_reason: "stop" }] });

const server = createServer((request, response) => {
  request.resume().on("end", () => {
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: ${REPLY}\n\ndata: [DONE]\n\n`);
  });
});
await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
const [dir, model] = [folder({}), `bench:m@http://127.0.0.1:${port}/v1`];

const loop = `for await (const m of query(${JSON.stringify({ prompt: "Hi", dir, model })})) if (m.type === "assistant") console.log(m.content);`;
const programs = folder({
  "a.cjs": `const { query } = require(${JSON.stringify(ROOT)});\n(async () => { ${loop} })();`,
  "a.mjs": `import { query } from ${JSON.stringify(join(ROOT, "js/index.mjs"))};\n${loop}`,
});
const contenders = [
  { name: "node -e 0", args: ["-e", "0"], prints: "" },
  {
    name: "gitagent -p",
    args: [join(ROOT, "js/cli.js"), "-d", dir, "-m", model, "-p", "Hi"],
    prints: "Hello\n",
  },
  { name: "require, query()", args: [join(programs, "a.cjs")], prints: "Hello\n" },
  { name: "import, query()", args: [join(programs, "a.mjs")], prints: "Hello\n" },
].map((contender) => ({
  ...contender,
  runs: /** @type {Awaited<ReturnType<typeof runNode>>[]} */ ([]),
}));

// The first round scaffolds the agent and warms the caches.
for (let round = 0; round <= ROUNDS; round++) {
  for (const { name, args, prints, runs } of contenders) {
    const run = await runNode(args);
    if (run.stdout !== prints) throw new Error(`${name} printed ${run.stdout}`);
    if (round > 0) runs.push(run);
  }
}
server.close();

const rows = contenders.map(({ name, runs }) => ({
  name,
  cpu: median(runs.map((run) => run.cpuMs)),
  peak: median(runs.map((run) => run.peakMb)),
}));
for (const { name, cpu, peak } of rows) {
  const times = (/** @type {number} */ value, /** @type {number} */ base) =>
    `(${(value / base).toFixed(2)}×)`;
  console.log(
    `${name.padEnd(18)} CPU ${cpu.toFixed(1)} ms ${times(cpu, rows[0].cpu)}  peak ${peak.toFixed(1)} MB ${times(peak, rows[0].peak)}`,
  );
}
