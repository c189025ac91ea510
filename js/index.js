const { createSandboxContext } = require("./sandbox.js");
const { initTelemetry, shutdownTelemetry, isTelemetryEnabled } = require("./telemetry.js");
const { tool, buildTool, getToolMetadata } = require("./tools.js");

module.exports = {
  ...require("./query.js"),
  tool,
  buildTool,
  getToolMetadata,
  createSandboxContext,
  initTelemetry,
  shutdownTelemetry,
  isTelemetryEnabled,
  ...require("./chat.js"),
  ...require("./compaction.js"),
  ...require("./costs.js"),
  ...require("./flows.js"),
  ...require("./loading.js"),
  ...require("./plugin-api.js"),
  ...require("./repo.js"),
  ...require("./schedules.js"),
};
