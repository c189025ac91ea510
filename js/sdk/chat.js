// A chat's history, its summary, and the context that is made of them.

const { messageOf } = require("../engine/errors.js");
const { call, callSync } = require("../engine/calls.js");

/** @type {typeof import("../../index").appendMessage} */
function appendMessage(agentDir, branch, msg) {
  callSync("appendMessage", { agentDir, branch, msg });
}

/** @type {typeof import("../../index").loadHistory} */
function loadHistory(agentDir, branch) {
  return callSync("loadHistory", { agentDir, branch });
}

/** @type {typeof import("../../index").deleteHistory} */
function deleteHistory(agentDir, branch) {
  callSync("deleteHistory", { agentDir, branch });
}

/** @type {typeof import("../../index").summarizeHistory} */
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
