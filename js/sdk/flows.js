// The files of flows, under `workflows/`.

const { call } = require("../engine/calls.js");

/** @param {string} filePath */
function loadFlowDefinition(filePath) {
  return call("loadFlowDefinition", { filePath });
}

/**
 * @param {string} agentDir
 * @param {object} flow
 * @returns {Promise<string>}
 */
function saveFlowDefinition(agentDir, flow) {
  return call("saveFlowDefinition", { agentDir, flow });
}

/**
 * @param {string} agentDir
 * @param {string} name
 * @returns {Promise<void>}
 */
function deleteFlowDefinition(agentDir, name) {
  return call("deleteFlowDefinition", { agentDir, name });
}

module.exports = { loadFlowDefinition, saveFlowDefinition, deleteFlowDefinition };
