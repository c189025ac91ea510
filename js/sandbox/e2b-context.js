// `createSandboxContext`: a VM with a clone that the caller drives, without a query.

const { posix, resolve } = require("node:path");
const { call } = require("../engine/calls.js");
const { locateSdk, vmOf } = require("./e2b.js");
const { asDelay } = require("./e2b-run.js");

/** @type {typeof import("../../index").createSandboxContext} */
async function createSandboxContext(options, dir) {
  if ((options.provider ?? "e2b") !== "e2b") {
    throw new Error('createSandboxContext makes e2b sandboxes only: pass provider "e2b"');
  }
  locateSdk();
  /** @type {import("../engine/protocol").VmState} */
  const prepared = await call("sandboxStep", { step: "prepare", options, dir: resolve(dir) });
  const { repoPath } = prepared;
  /** @type {import("../engine/protocol").VmState | undefined} Set while the VM takes work. */
  let state;
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  /** @type {import("../engine/protocol").VmSaved[]} What the caller has not been told yet. */
  const saves = [];
  /** @type {Promise<unknown>} Starting, committing and stopping take turns. */
  let queue = Promise.resolve();

  /** @param {() => Promise<void>} step */
  function inTurn(step) {
    const done = queue.then(step, step);
    queue = done;
    return done;
  }

  function running() {
    if (!state) throw new Error("The e2b sandbox is not running: not started, or its time is up");
    return state;
  }

  async function start() {
    if (state) return;
    const started = await call("sandboxStep", { step: "start", state: prepared });
    state = started.state;
    timer = setTimeout(() => inTurn(save), asDelay(started.seconds)).unref();
  }

  async function save() {
    if (!state) return;
    const last = state;
    state = undefined;
    clearTimeout(timer);
    saves.push(await call("sandboxStep", { step: "stop", state: last }));
  }

  async function stop() {
    await save();
    const news = saves.splice(0);
    for (const warning of news.flatMap((saved) => saved.warnings)) process.emitWarning(warning);
    const errors = news.flatMap((saved) => saved.errors);
    if (errors.length > 0) throw new Error(errors.join("\n"));
  }

  /**
   * @param {string} command
   * @param {{ cwd?: string, timeout?: number, onStdout?: (text: string) => void, onStderr?: (text: string) => void }} [options]
   */
  async function run(command, { cwd = repoPath, timeout = 0, onStdout, onStderr } = {}) {
    const vm = await vmOf(running().id);
    const options = { cwd, timeoutMs: timeout * 1000, onStdout, onStderr };
    const { exitCode, stdout, stderr } = await vm.commands.run(command, options).catch(
      /** @returns {import("e2b").CommandResult} */
      (error) => {
        if (error?.name !== "CommandExitError") throw error;
        return error;
      },
    );
    return { exitCode, stdout, stderr };
  }

  const files = async () => (await vmOf(running().id)).files;
  return {
    repoPath,
    gitMachine: {
      start: () => inTurn(start),
      stop: () => inTurn(stop),
      commit: (/** @type {string | undefined} */ message) =>
        inTurn(() => call("sandboxStep", { step: "commit", state: running(), message })),
      run,
    },
    machine: {
      readFile: async (/** @type {string} */ path) =>
        (await files()).read(posix.resolve(repoPath, path)),
      async writeFile(/** @type {string} */ path, /** @type {string} */ text) {
        await (await files()).write(posix.resolve(repoPath, path), text);
      },
    },
  };
}

module.exports = { createSandboxContext };
