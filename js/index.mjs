// The package is CommonJS inside, so that `import` and `require` share one instance.
import { createRequire } from "node:module";

export const {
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
} = /** @type {typeof import("../index.js")} */ (createRequire(import.meta.url)("./index.js"));
export const { query, tool, buildTool, getToolMetadata, createSandboxContext } =
  /** @type {typeof import("../index.js")} */ (createRequire(import.meta.url)("./index.js"));
