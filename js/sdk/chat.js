// A chat's history, its summary, and the context that is made of them.

const { messageOf } = require("../engine/bridge.js");
const { call, callSync } = require("../engine/calls.js");

/**
 * @param {string} agentDir
 * @param {string} branch
 * @param {object} msg
 * @returns {void}
 */
function appendMessage(agentDir, branch, msg) {
  callSync("appendMessage", { agentDir, branch, msg });
}

/**
 * @param {string} agentDir
 * @param {string} branch
 */
function loadHistory(agentDir, branch) {
  return callSync("loadHistory", { agentDir, branch });
}

/**
 * @param {string} agentDir
 * @param {string} branch
 * @returns {void}
 */
function deleteHistory(agentDir, branch) {
  callSync("deleteHistory", { agentDir, branch });
}

/**
 * @param {string} agentDir
 * @param {string} branch
 * @returns {Promise<string>}
 */
async function summarizeHistory(agentDir, branch) {
  try {
    return await call("summarizeHistory", { agentDir, branch });
  } catch (error) {
    console.warn(`[chat] The chat was not summarised: ${messageOf(error)}`);
    return "";
  }
}

/** @param {string} name */
function contextReader(name) {
  /** @type {(agentDir: string, branch: string) => Promise<string>} */
  return async (agentDir, branch) => {
    const { text, warnings } = await call(name, { agentDir, branch });
    for (const warning of warnings) console.warn(`[chat] ${warning}`);
    return text;
  };
}

module.exports = {
  appendMessage,
  loadHistory,
  deleteHistory,
  summarizeHistory,
  getVoiceContext: contextReader("getVoiceContext"),
  getAgentContext: contextReader("getAgentContext"),
};
