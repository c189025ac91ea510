// Stored sessions and users, named with the same options as the query that made them.

const { openAgent } = require("./agent.js");
const { unknownOptions } = require("./options.js");

/**
 * @param {import("../../index").SessionOptions} [options]
 * @returns {import("../../index").AgentHandle} Its calls reject if an option is misspelt, since they
 *   would then be about another user or place.
 */
function agentOf(options = {}) {
  const { agent, cwd, stateDir, dir, user, store } = options;
  const unknown = unknownOptions(options).filter(({ within }) => !within);
  const misspelt = Object.fromEntries(unknown.map(({ name }) => [name, name]));
  return openAgent({ ...misspelt, agent, cwd, stateDir, dir, user, store });
}

/** @type {Pick<typeof import("../../index"), "listSessions" | "getSessionMessages" | "deleteSession" | "deleteUser"> & { agentOf: typeof agentOf }} */
module.exports = {
  agentOf,
  listSessions: (options) => agentOf(options).sessions(),
  getSessionMessages: (id, options) => agentOf(options).sessionMessages(id),
  deleteSession: (id, options) => agentOf(options).deleteSession(id),
  deleteUser: (user, options) => agentOf({ ...options, user }).deleteUser(),
};
