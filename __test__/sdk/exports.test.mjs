import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import * as imported from "@open-gitagent/gitagent";

const required = createRequire(import.meta.url)("@open-gitagent/gitagent");

const EXPORTS = `
  query openSession openAgent tool buildTool getToolMetadata createPluginApi
  CostTracker estimateTokens estimateMessageTokens needsCompaction truncateToolResults
  messagesToText buildCompactPrompt
  loadAgent discoverSkills discoverWorkflows
  loadFlowDefinition saveFlowDefinition deleteFlowDefinition
  initLocalSession createSandboxContext initTelemetry shutdownTelemetry isTelemetryEnabled
  discoverSchedules saveSchedule deleteSchedule updateScheduleMeta
  startScheduler stopScheduler reloadSchedules executeScheduledJob
  appendMessage loadHistory deleteHistory summarizeHistory getVoiceContext getAgentContext
  listSessions getSessionMessages deleteSession deleteUser userKey
  chatResponse toChatResponse getChatMessages checkStore
  createSecretMasker DEFAULT_VOICE_INSTRUCTIONS`
  .trim()
  .split(/\s+/)
  .sort();

test("import and require give the 50 exports, and no default", () => {
  assert.equal(new Set(EXPORTS).size, 50);
  assert.deepEqual(Object.keys(imported).sort(), EXPORTS);
  assert.deepEqual(Object.keys(required).sort(), EXPORTS);
});

test("both give the same value for each", () => {
  for (const [name, value] of Object.entries(imported)) {
    const kind = name === "DEFAULT_VOICE_INSTRUCTIONS" ? "string" : "function";
    assert.equal(typeof value, kind, name);
    assert.equal(value, required[name], name);
  }
});
