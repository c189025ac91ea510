// The files of flows, under `workflows/`.

const { call } = require("../engine/calls.js");

/** @type {typeof import("../../index").loadFlowDefinition} */
function loadFlowDefinition(filePath) {
  return call("loadFlowDefinition", { filePath });
}

/** @type {typeof import("../../index").saveFlowDefinition} */
function saveFlowDefinition(agentDir, flow) {
  return call("saveFlowDefinition", { agentDir, flow });
}

/** @type {typeof import("../../index").deleteFlowDefinition} */
function deleteFlowDefinition(agentDir, name) {
  return call("deleteFlowDefinition", { agentDir, name });
}

module.exports = { loadFlowDefinition, saveFlowDefinition, deleteFlowDefinition };
