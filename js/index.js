const { tool, buildTool, getToolMetadata } = require("./sdk/tools.js");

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
  query: require("./sdk/query.js").query,
  userKey: require("./sdk/users.js").userKey,
  openSession: require("./sdk/session.js").openSession,
  tool,
  buildTool,
  getToolMetadata,
  ...require("./sdk/costs.js"),
  ...require("./sdk/voice-instructions.js"),
  ...deferred(() => require("./sdk/agent.js"), ["openAgent"]),
  ...deferred(
    () => require("./sdk/stored.js"),
    ["listSessions", "getSessionMessages", "deleteSession", "deleteUser"],
  ),
  ...deferred(() => require("./sdk/ui-chat.js"), ["chatResponse", "getChatMessages"]),
  ...deferred(() => require("./sdk/ui-stream.js"), ["toChatResponse"]),
  ...deferred(() => require("./sdk/store-suite.js"), ["checkStore"]),
  ...deferred(
    () => require("./sdk/chat.js"),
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
    () => require("./sdk/compaction.js"),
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
    () => require("./sdk/flows.js"),
    ["loadFlowDefinition", "saveFlowDefinition", "deleteFlowDefinition"],
  ),
  ...deferred(
    () => require("./sdk/loading.js"),
    ["loadAgent", "discoverSkills", "discoverWorkflows"],
  ),
  ...deferred(() => require("./sdk/masker.js"), ["createSecretMasker"]),
  ...deferred(() => require("./sdk/plugin-api.js"), ["createPluginApi"]),
  ...deferred(() => require("./sdk/repo.js"), ["initLocalSession"]),
  ...deferred(() => require("./sandbox/e2b-context.js"), ["createSandboxContext"]),
  ...deferred(
    () => require("./sdk/schedules.js"),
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
    () => require("./sdk/telemetry.js"),
    ["initTelemetry", "shutdownTelemetry", "isTelemetryEnabled"],
  ),
};
