const { query } = require("./query.js");
const { initTelemetry, shutdownTelemetry, isTelemetryEnabled } = require("./telemetry.js");
const { tool, buildTool, getToolMetadata } = require("./tools.js");

const { createPluginApi } = require("./plugin-api.js");
const { loadAgent, discoverSkills, discoverWorkflows } = require("./loading.js");

module.exports = {
  query,
  tool,
  buildTool,
  getToolMetadata,
  createPluginApi,
  loadAgent,
  discoverSkills,
  discoverWorkflows,
  initTelemetry,
  shutdownTelemetry,
  isTelemetryEnabled,
};
const { createSandboxContext } = require("./sandbox.js");
const { tool, buildTool, getToolMetadata } = require("./tools.js");

module.exports = { query, tool, buildTool, getToolMetadata, createSandboxContext };
