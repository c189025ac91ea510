// `createSandboxContext`, and the engine's requests about sandboxes. `src/sandbox/` is the other side.

const { resolve } = require("node:path");

/** @typedef {InstanceType<typeof import("./e2b.js").Machine>} Machine */

/** @type {Map<string, Promise<Machine>>} The VMs of running sessions, by the engine's id. */
const machines = new Map();

/** @type {typeof import("./e2b.js").Machine.prepare} */
const prepare = (options, dir, vars) => require("./e2b.js").Machine.prepare(options, dir, vars);

/**
 * @param {import("./protocol").VmRequest} request
 * @param {AbortSignal} signal
 */
async function serveVm(request, signal) {
  if (request.action === "start") {
    const { options, dir, vars } = request.args;
    const prepared = prepare(options, dir, vars);
    machines.set(request.vm, prepared);
    const machine = await prepared;
    await machine.start(signal);
    return { dir: machine.repoPath, branch: machine.branch };
  }
  // A failure to prepare was the answer to `start`.
  const machine = await machines.get(request.vm)?.catch(() => undefined);
  if (request.action === "run") {
    if (!machine) throw new Error("the sandbox is closed");
    return require("./e2b-run.js").run(machine.vm, request.args, signal);
  }
  machines.delete(request.vm);
  return machine?.stop();
}

function installation() {
  return { node: process.execPath, package: resolve(__dirname, "..") };
}

/** @type {typeof import("../index").createSandboxContext} */
async function createSandboxContext(config, dir) {
  if ((config.provider ?? "e2b") !== "e2b") {
    throw new Error('createSandboxContext makes e2b sandboxes only: pass provider "e2b"');
  }
  const machine = await prepare(config, resolve(dir), { ...process.env });
  const inRepository = (/** @type {string} */ path) =>
    require("node:path").posix.resolve(machine.repoPath, path);
  return {
    repoPath: machine.repoPath,
    gitMachine: {
      start: () => machine.start(),
      stop: () => machine.stop(),
      commit: (/** @type {string | undefined} */ message) => machine.commit(message),
      run: machine.run.bind(machine),
    },
    machine: {
      readFile: async (/** @type {string} */ path) => machine.vm.files.read(inRepository(path)),
      async writeFile(/** @type {string} */ path, /** @type {string} */ text) {
        await machine.vm.files.write(inRepository(path), text);
      },
    },
  };
}

module.exports = { createSandboxContext, installation, serveVm };
