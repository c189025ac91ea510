// The package is CommonJS inside, so that `import` and `require` share one instance.
// A bundle holds only this file, and loads the installed package when it runs: the
// engine is a native file, which no bundle can hold.
import { createRequire } from "node:module";

// A CommonJS bundle has no `import.meta`.
const require = createRequire(import.meta.url ?? __filename);

// It is never called. Next's tracing of files cannot follow that `require`, and follows this.
const _traced = () => createRequire(import.meta.url)("./index.js");

export const {
  query,
  openSession,
  openAgent,
  listSessions,
  getSessionMessages,
  deleteSession,
  deleteUser,
  userKey,
  chatResponse,
  toChatResponse,
  getChatMessages,
  checkStore,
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
  appendMessage,
  loadHistory,
  deleteHistory,
  summarizeHistory,
  getVoiceContext,
  getAgentContext,
  DEFAULT_VOICE_INSTRUCTIONS,
  estimateTokens,
  estimateMessageTokens,
  needsCompaction,
  truncateToolResults,
  messagesToText,
  buildCompactPrompt,
  CostTracker,
  loadFlowDefinition,
  saveFlowDefinition,
  deleteFlowDefinition,
  discoverSchedules,
  saveSchedule,
  deleteSchedule,
  updateScheduleMeta,
  startScheduler,
  stopScheduler,
  reloadSchedules,
  executeScheduledJob,
  createSandboxContext,
  initLocalSession,
  createSecretMasker,
} = /** @type {typeof import("../index.js")} */ (require("@open-gitagent/gitagent"));
