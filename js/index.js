const { tool, buildTool, getToolMetadata } = require("./tools.js");

/**
 * Functions whose file is loaded at their first call, since most programs only call `query`.
 * @template {Record<string, any>} Module
 * @template {keyof Module & string} Name
 * @param {() => Module} load
 * @param {Name[]} names
 * @returns {Pick<Module, Name>}
 */
function deferred(load, names) {
  const stand = (/** @type {Name} */ name) =>
    Object.defineProperty((/** @type {unknown[]} */ ...args) => load()[name](...args), "name", {
      value: name,
    });
  return /** @type {Pick<Module, Name>} */ (
    Object.fromEntries(names.map((name) => [name, stand(name)]))
  );
}

module.exports = {
  ...require("./query.js"),
  tool,
  buildTool,
  getToolMetadata,
  ...require("./costs.js"),
  ...require("./voice-instructions.js"),
  ...deferred(
    () => require("./chat.js"),
    [
      "appendMessage",
      "loadHistory",
      "deleteHistory",
      "summarizeHistory",
      "getVoiceContext",
      "getAgentContext",
    ],
  ),
  ...deferred(
    () => require("./compaction.js"),
    [
      "estimateTokens",
      "estimateMessageTokens",
      "needsCompaction",
      "truncateToolResults",
      "messagesToText",
      "buildCompactPrompt",
    ],
  ),
  ...deferred(
    () => require("./flows.js"),
    ["loadFlowDefinition", "saveFlowDefinition", "deleteFlowDefinition"],
  ),
  ...deferred(() => require("./loading.js"), ["loadAgent", "discoverSkills", "discoverWorkflows"]),
  ...deferred(() => require("./masker.js"), ["createSecretMasker"]),
  ...deferred(() => require("./plugin-api.js"), ["createPluginApi"]),
  ...deferred(() => require("./repo.js"), ["initLocalSession"]),
  ...deferred(() => require("./sandbox.js"), ["createSandboxContext"]),
  ...deferred(
    () => require("./schedules.js"),
    [
      "discoverSchedules",
      "saveSchedule",
      "deleteSchedule",
      "updateScheduleMeta",
      "startScheduler",
      "stopScheduler",
      "reloadSchedules",
      "executeScheduledJob",
    ],
  ),
  ...deferred(
    () => require("./telemetry.js"),
    ["initTelemetry", "shutdownTelemetry", "isTelemetryEnabled"],
  ),
};
