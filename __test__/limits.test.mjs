// Input past each limit of docs/limits.md, given to a process whose memory and CPU time are capped.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CALLS } from "./stress/limits/calls.mjs";
import { FILES } from "./stress/limits/files.mjs";
import { STREAMS } from "./stress/limits/streams.mjs";
import { agent, CLI, launch, put, ROOT } from "./support/machine.mjs";
import { calls, say, serveModel } from "./support/model.mjs";

/** Address space that is written to, so the stacks of Node's threads count in full. */
const MEMORY_MB = 1024;
/** Far more than a refusal takes in a debug build, and less than work that grows too fast does. */
const CPU_SECONDS = 30;
/** Only a process that waits for ever takes this long. */
const HANG_SECONDS = 240;

/**
 * A case is an agent's `files`, with a shell line that `makes` more of them, and a way to run it:
 * the command with `args` and what is `piped` to it, or an `sdk` function of the package and the
 * options. The model gives the `replies`, or makes the `call`, or is what `serves` starts. The
 * output must match all that the case `says`, and the last request must be one that it `hears`.
 */
async function attempt(t, { files, makes = ":", args = ["Go"], piped = ":", sdk, ...model }) {
  const dir = agent();
  put(dir, typeof files === "function" ? files() : (files ?? {}));
  const replies = model.replies?.() ?? (model.call ? [calls(model.call())] : []);
  const server = await (model.serves?.(t) ?? serveModel(t, () => replies.shift() ?? say("Done")));
  const options = JSON.stringify({ prompt: "Go", dir, model: server.model });
  const program = `const show = async (run) => {
      for await (const { content } of run) console.log(content?.slice(0, 300));
    };
    (${sdk})({ ...require(${JSON.stringify(ROOT)}), show }, ${options})`;
  const takesModel = !["audit", "schedule", "sessions"].includes(args[0]);
  const command = [CLI, ...args, "--json", ...(takesModel ? ["-m", server.model] : [])];
  const caps = `ulimit -d ${MEMORY_MB << 10}; ulimit -t ${CPU_SECONDS}`;
  const script = `set -e; ${makes}; (${piped}) | (${caps}; exec timeout -s KILL ${HANG_SECONDS} "$@")`;
  const node = [process.execPath, ...(sdk ? ["-e", program] : command)];
  const env = { GITAGENT_MAX_RETRIES: "0", ...model.env, ...server.env };
  const ended = await launch("sh", ["-c", script, "sh", ...node], { cwd: dir, env });
  return { ...ended, requests: server.requests };
}

const options = { concurrency: 3, skip: process.platform !== "linux" };
describe("a limit stops", options, () => {
  for (const [name, wanted] of Object.entries({ ...FILES, ...CALLS, ...STREAMS })) {
    test(name, async (t) => {
      const { code, stdout, stderr, requests } = await attempt(t, wanted);
      const lines = (stdout + stderr).split("\n").slice(-12);
      const end = lines.map((line) => line.slice(0, 400)).join("\n");
      assert.ok([0, 1, 2].includes(code), `it ended with ${code}\n${end}`);
      for (const pattern of [wanted.says].flat()) {
        assert.ok(pattern.test(stdout + stderr), `it did not say ${pattern}\n${end}`);
      }
      if (wanted.hears) assert.ok(wanted.hears(requests.at(-1)), "the model was told more or less");
    });
  }
});
