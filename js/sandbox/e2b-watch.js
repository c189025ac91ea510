// Sees to it that a VM's work is saved however this process ends. `process.exit()` runs no more
// callbacks, and a signal may run none at all, so `e2b-rescue.js` does it in a process of its own.

const { spawn, spawnSync } = require("node:child_process");

/** @typedef {{ id: string, state?: import("../engine/protocol").VmState, sandboxId?: string }} Entry */

/** How long `process.exit()` waits. After that the watcher goes on in the background. */
const EXIT_WAIT_MS = 60_000;
const RESCUE = [require.resolve("./e2b-rescue.js")];
/** @type {import("node:child_process").CommonSpawnOptions} */
const OPTIONS = { cwd: __dirname, stdio: ["pipe", "ignore", "inherit"], windowsHide: true };

/** @type {Map<string, string>} The last line that the watcher got about each VM. */
const watched = new Map();
/** @type {import("node:child_process").ChildProcess | undefined} It acts when its input ends. */
let watcher;

/**
 * @param {import("../engine/protocol").VmState} state
 * @param {string} sandboxId
 */
function watch(state, sandboxId) {
  if (watched.size === 0) {
    // Detached, so that a Ctrl+C in the terminal does not reach it.
    watcher = spawn(process.execPath, RESCUE, { ...OPTIONS, detached: true });
    // Without a watcher the run still works, and `process.exit()` still saves.
    watcher.on("error", () => {}).unref();
    const input = /** @type {import("node:net").Socket | null} */ (watcher.stdin);
    input?.on("error", () => {}).unref();
    process.on("exit", rescueNow);
  }
  watched.set(state.id, send({ id: state.id, state, sandboxId }));
}

/** @param {string} id */
function unwatch(id) {
  if (!watched.delete(id)) return;
  if (watched.size > 0) return void send({ id });
  process.off("exit", rescueNow);
  watcher?.kill();
}

/** @param {Entry} entry */
function send(entry) {
  const line = `${JSON.stringify(entry)}\n`;
  watcher?.stdin?.write(line);
  return line;
}

/** The exit waits for this, because a container or a CI job ends all processes with the first. */
function rescueNow() {
  const input = [...watched.values()].join("");
  const { status } = spawnSync(process.execPath, RESCUE, {
    ...OPTIONS,
    input,
    timeout: EXIT_WAIT_MS,
  });
  if (status === 0) watcher?.kill();
}

module.exports = { unwatch, watch };
