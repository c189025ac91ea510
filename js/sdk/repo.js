// `initLocalSession`: repo mode's clone and branch, without a query.

const { callSync } = require("../engine/calls.js");

/** @type {typeof import("../../index").initLocalSession} */
function initLocalSession({ url, token, dir: wanted, session }) {
  const { dir, branch, sessionId } = callSync("localSession", {
    repo: { url, token, dir: wanted, session },
    step: "open",
  });
  // A relative path to the remote must outlast a change of the current folder.
  const address = /^[^/]*:|^~/.test(url) ? url : require("node:path").resolve(url);
  /** @param {unknown} step */
  const take = (step) => {
    callSync("localSession", { repo: { url: address, token, dir, session: branch }, step });
  };
  /** @param {string} [message] */
  const commitChanges = (message) => take({ commit: { message } });
  const push = () => take("push");
  return {
    dir,
    branch,
    sessionId,
    commitChanges,
    push,
    finalize() {
      commitChanges();
      push();
    },
  };
}

module.exports = { initLocalSession };
