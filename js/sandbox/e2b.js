// The e2b SDK, for the engine: creates a VM, runs programs in it, copies files and ends it. What is
// committed, pushed and kept is decided in `src/sandbox/e2b/`.

const { createWriteStream } = require("node:fs");
const { readFile } = require("node:fs/promises");
const { pipeline } = require("node:stream/promises");
const { messageOf } = require("../engine/errors.js");
const { run } = require("./e2b-run.js");
const { unwatch, watch } = require("./e2b-watch.js");

/** @typedef {import("../engine/protocol").VmState} State */
/** @typedef {import("e2b").Sandbox} Vm */

const TRANSFER = { requestTimeoutMs: 600_000 };

/** @type {Map<string, Promise<Vm>>} The running VMs, by the engine's id. */
const vms = new Map();

/**
 * @param {import("../engine/protocol").VmRequest} request
 * @param {AbortSignal} signal
 */
async function serveVm(request, signal) {
  const id = request.vm;
  switch (request.action) {
    case "check":
      return void locateSdk();
    case "create":
      vms.set(id, create(request.args.state, request.args.seconds));
      return void (await vmOf(id));
    case "watch":
      return watch(request.args.state, (await vmOf(id)).sandboxId);
    case "run":
      return run(await vmOf(id), request.args, signal);
    case "upload": {
      const { here, there } = request.args;
      const content = new Blob([await readFile(here)]);
      return void (await (await vmOf(id)).files.write(there, content, TRANSFER));
    }
    case "download": {
      const { here, there } = request.args;
      const content = await (await vmOf(id)).files.read(there, { ...TRANSFER, format: "stream" });
      return pipeline(content, createWriteStream(here));
    }
    case "kill":
      return kill(id);
    case "leave": {
      const { sandboxId } = await vmOf(id);
      forget(id);
      return sandboxId;
    }
    case "rescue":
      return require("./e2b-rescue.js").rescue(request.args.state);
  }
}

/** @param {string} id */
async function vmOf(id) {
  const vm = vms.get(id);
  if (!vm) throw new Error("The e2b sandbox is not running");
  return vm;
}

/**
 * It takes no signal: a VM whose creation was cut short could not be ended.
 * @param {State} state
 * @param {number} seconds
 */
async function create(state, seconds) {
  const { template, envs, network } = state.options;
  const { Sandbox } = loadSdk();
  const settings = {
    ...connection(state),
    envs,
    timeoutMs: seconds * 1000,
    allowInternetAccess: network ?? true,
  };
  const vm = await (template ? Sandbox.create(template, settings) : Sandbox.create(settings));
  watch(state, vm.sandboxId);
  return vm;
}

/**
 * Takes over a VM that another process created.
 * @param {State} state
 * @param {string} sandboxId
 */
function connect(state, sandboxId) {
  vms.set(state.id, loadSdk().Sandbox.connect(sandboxId, connection(state)));
}

/** @param {string} id */
async function kill(id) {
  // A failure to create it was the answer to `create`.
  const vm = await vms.get(id)?.catch(() => undefined);
  try {
    await vm?.kill();
  } catch (error) {
    throw new Error(`The e2b VM ${vm?.sandboxId} could not be stopped: ${messageOf(error)}`);
  } finally {
    forget(id);
  }
}

/** @param {string} id */
function forget(id) {
  vms.delete(id);
  unwatch(id);
}

/** @param {State} state */
function connection({ vars }) {
  return {
    apiKey: vars.E2B_API_KEY,
    domain: vars.E2B_DOMAIN,
    apiUrl: vars.E2B_API_URL,
    sandboxUrl: vars.E2B_SANDBOX_URL,
  };
}

/** @returns {typeof import("e2b")} */
const loadSdk = () => require(locateSdk());

function locateSdk() {
  try {
    return require.resolve("e2b");
  } catch {
    throw new Error(
      "The e2b sandbox needs the package e2b. Install it beside Gitagent: `npm install e2b`, with -g if Gitagent is global.",
    );
  }
}

module.exports = { connect, locateSdk, serveVm, vmOf };
