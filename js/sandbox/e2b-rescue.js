// Saves the work of VMs whose session ended without doing so, and says on stderr where it went.
// As a program it reads the lines of `e2b-watch.js`, and acts when they end.

const { existsSync, writeSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { messageOf } = require("../engine/errors.js");
const { call } = require("../engine/calls.js");

/** @param {import("../engine/protocol").VmState} state */
async function rescue(state) {
  /** @type {import("../engine/protocol").VmSaved} */
  const { isPushed, warnings, errors } = await call("sandboxStep", { step: "stop", state }).catch(
    (error) => ({ isPushed: false, warnings: [], errors: [messageOf(error)] }),
  );
  const lines = [...(isPushed ? [`Pushed ${state.branch}.`] : []), ...warnings, ...errors];
  if (lines.length === 0) return;
  try {
    writeSync(2, `Gitagent: a run ended while its e2b sandbox was open.\n${lines.join("\n")}\n`);
  } catch {
    // The terminal is gone. The work is saved all the same.
  }
}

async function main() {
  /** @type {Map<string, import("./e2b-watch.js").Entry>} */
  const entries = new Map();
  for await (const line of createInterface({ input: process.stdin })) {
    try {
      const entry = JSON.parse(line);
      entries.set(entry.id, entry);
    } catch {
      // The process ended in the middle of its last line.
    }
  }
  const rescues = [...entries.values()].map(({ state, sandboxId }) => {
    // A folder that is gone shows that an earlier rescue has finished with this VM.
    if (!state || !sandboxId || (state.folder && !existsSync(state.folder))) return undefined;
    require("./e2b.js").connect(state, sandboxId);
    return rescue(state);
  });
  await Promise.all(rescues);
}

module.exports = { rescue };

if (require.main === module) main();
