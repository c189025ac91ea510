// A chat's history, its summary, and the context that is made of them.

const { messageOf } = require("./bridge.js");
const { call, callSync } = require("./calls.js");

const DEFAULT_VOICE_INSTRUCTIONS = `You are the voice of the user's own agent. Talk as a friend would: casually, in short sentences, with no lists or markup.

You cannot do or remember anything yourself. The tool run_agent can, so:
- Give it every request for an action: files, commands, code, searches, messages, schedules. Never say that something cannot be done before it has tried.
- Give it every personal fact that the user mentions, such as a name, a liking or a plan, and ask it to save that to memory.
- Before each call, say aloud in a few words that you are on it. Afterwards, tell the result in a sentence or two.
- When a message has "[File saved to: <path>]", put that exact path in your request to run_agent.

When the user shares a screen, look at it to understand words such as "this" and "here", and describe what matters on it to run_agent, which cannot see it.

Once in a long while, at a moment that the user would clearly like to keep, ask run_agent to take a photo.`;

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
  DEFAULT_VOICE_INSTRUCTIONS,
};
