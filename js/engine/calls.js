// Calls the runtime by name, with one object of arguments. `src/node/calls.rs` lists the names.

const { loadAddon } = require("./addon.js");
const { Bridge } = require("./bridge.js");
const { failure } = require("./errors.js");
const { envJson, toJson } = require("./json.js");

/**
 * @param {string} name
 * @param {object} args
 * @returns {any} `undefined` for a call with no result.
 */
function callSync(name, args) {
  return JSON.parse(loadAddon().callSync(toJson({ name, args }), envJson())) ?? undefined;
}

/**
 * Node stays alive until the promise settles.
 * @param {string} name
 * @param {object} args
 * @param {import("./protocol").Servers} [servers] What the call may ask of JavaScript.
 * @param {AbortSignal} [signal] Asks the call to end early.
 * @returns {Promise<any>} `undefined` for a call with no result.
 */
function call(name, args, servers = {}, signal = undefined) {
  return new Promise((resolve, reject) => {
    const bridge = new Bridge("NativeCall", { name, args }, servers, (ending) => {
      signal?.removeEventListener("abort", stop);
      if (ending.event === "resolved") resolve(ending.data ?? undefined);
      else if (ending.event === "rejected") reject(failure(ending.data));
    });
    const stop = () => bridge.native.stop();
    signal?.addEventListener("abort", stop);
    if (signal?.aborted) stop();
  });
}

module.exports = { call, callSync };
