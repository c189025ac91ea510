// `createSandboxContext`, and the engine's requests about sandboxes. `src/sandbox/` is the other side.

const { resolve } = require("node:path");

/** @type {typeof import("./e2b.js").serveVm} */
const serveVm = (request, signal) => require("./e2b.js").serveVm(request, signal);

/** @type {typeof import("../../index").createSandboxContext} */
const createSandboxContext = (config, dir) =>
  require("./e2b-context.js").createContext(config, dir);

function installation() {
  return { node: process.execPath, package: resolve(__dirname, "..", "..") };
}

module.exports = { createSandboxContext, installation, serveVm };
