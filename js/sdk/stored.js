// Stored sessions and users, named with the same options as the query that made them.

const { openAgent } = require("./agent.js");

/** @param {import("../../index").SessionOptions} [options] */
function agentOf({ agent, cwd, stateDir, dir, user, store } = {}) {
  return openAgent({ agent, cwd, stateDir, dir, user, store });
}

/** @type {Pick<typeof import("../../index"), "listSessions" | "getSessionMessages" | "deleteSession" | "deleteUser">} */
module.exports = {
  listSessions: (options) => agentOf(options).sessions(),
  getSessionMessages: (id, options) => agentOf(options).sessionMessages(id),
  deleteSession: (id, options) => agentOf(options).deleteSession(id),
  deleteUser: (user, options) => agentOf({ ...options, user }).deleteUser(),
};
