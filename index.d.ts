/**
 * Starts an agent and returns at once. The run goes on whether or not its messages are read.
 *
 * It never throws or rejects: a failure is a `system` message with the subtype `error`. Each call
 * reads the agent's files and `process.env` afresh, and changes neither the environment nor the
 * working directory.
 */
export function query(options: QueryOptions): Query;

export interface QueryOptions {
  /** An iterable is one conversation: each item is pulled once the one before it is answered. */
  prompt: string | AsyncIterable<GCUserMessage>;
  /**
   * The agent's folder, where its tools also work. It must hold an `agent.yaml`. The default is
   * the current folder, where a default agent runs if there is no `agent.yaml`.
   */
  dir?: string;
  /** `provider:id`, or `provider:id@base-url`. Wins over `agent.yaml`. */
  model?: string;
  /** The name of a file `config/<env>.yaml`, not variables. Default: `GITAGENT_ENV`. */
  env?: string;
  /** Replaces the whole system prompt, even when empty. */
  systemPrompt?: string;
  /** Added to the system prompt after a blank line. */
  systemPromptSuffix?: string;
  /** More tools. One that has the name of an earlier tool replaces it. */
  tools?: (GCToolDefinition | RuntimeTool)[];
  /** Leaves out all built-in tools. */
  replaceBuiltinTools?: boolean;
  /** Offers only the tools of these names, whatever their origin. `[]` leaves none. */
  allowedTools?: string[];
  /** Never offers these tools. Wins over `allowedTools`. */
  disallowedTools?: string[];
  hooks?: GCHooks;
  /** The most model replies for one prompt. Default: `runtime.max_turns`, else 200. */
  maxTurns?: number;
  /** No request is made once this much is spent. Refused for a model with no known price. */
  maxBudgetUsd?: number;
  /** Aborting it has the effect of {@link Query.abort}. */
  abortController?: AbortController;
  /** Used in place of a new UUID. It resumes nothing. */
  sessionId?: string;
  /** Wins over `model.constraints` in `agent.yaml`, key by key. */
  constraints?: {
    temperature?: number;
    maxTokens?: number;
    topP?: number;
    topK?: number;
    max_tokens?: number;
    top_p?: number;
    top_k?: number;
  };
  /**
   * Asks for a final answer that is JSON of this schema. The parsed value is `structuredOutput`
   * on the last assistant message. A model that misses is asked again, twice at most.
   */
  outputFormat?: { type: "json_schema"; schema: Record<string, any> };
  /**
   * Asked before each call that changes something, and each call of a tool that has
   * `requires_confirmation`, after the hooks. Throwing denies.
   */
  canUseTool?: (
    name: string,
    args: Record<string, any>,
    options: { signal: AbortSignal },
  ) => PermissionResult | Promise<PermissionResult>;
  /**
   * `acceptEdits`: `write` and `edit` of the project's own files need no approval. `plan`: nothing
   * may be changed. `bypassPermissions`: nothing asks. Hooks apply in every mode.
   */
  permissionMode?: "default" | "acceptEdits" | "plan" | "bypassPermissions";
  /** `false` writes no journal under `.gitagent/sessions/`. Default: `true`. */
  persistSession?: boolean;
  /** Not in this version yet: the run ends with an error. */
  repo?: LocalRepoOptions;
  /** Confines the tools, on this machine or in an e2b VM. See `docs/sandbox.md`. */
  sandbox?: SandboxOptions | boolean;
  /** Entries as in the manifest's `mcp_servers`. They replace those of the same name. */
  mcpServers?: Record<string, Record<string, any>>;
}

export interface PermissionResult {
  behavior: "allow" | "deny";
  /** With `deny`: what the model is told. */
  message?: string;
  /** With `allow`: replaces the arguments whole. */
  updatedInput?: Record<string, any>;
}

export interface LocalRepoOptions {
  url: string;
  token: string;
  dir?: string;
  session?: string;
}

export interface SandboxOptions {
  /** Default: `"e2b"` if `E2B_API_KEY` is set, else `"local"`. */
  provider?: "e2b" | "local";
  /** Variables for the commands inside, which get none of the host's keys. */
  envs?: Record<string, string>;
  /** Default: `false` in the local sandbox, `true` on e2b. */
  network?: boolean;
  /** e2b: the VM's image. */
  template?: string;
  /** e2b: the VM's lifetime in seconds. Default: 3600. */
  timeout?: number;
  /** e2b: what to clone. Default: the folder's `origin`. */
  repository?: string;
  /** e2b: the git token. Default: `GITHUB_TOKEN` for GitHub, then `GIT_TOKEN`. */
  token?: string;
  /** e2b: the branch to work on. Default: a new `gitagent/session-<id>`. */
  session?: string;
  /** e2b: commit all changes before the push at the end. Default: `true`. */
  autoCommit?: boolean;
}

export type SandboxConfig = SandboxOptions;

export interface SandboxContext {
  /** The clone in the VM: `/home/user/<repo name>`. */
  repoPath: string;
  /** Async `start()`, `stop()`, `commit(message)` and `run(command, { cwd, timeout, onStdout, onStderr })`. */
  gitMachine: any;
  /** Async `readFile(path)` and `writeFile(path, text)`. */
  machine: any;
}

/** Prepares an e2b sandbox without starting it. Needs the package `e2b`. */
export function createSandboxContext(config: SandboxConfig, dir: string): Promise<SandboxContext>;

/** A running agent. Leaving a `for await` loop early, `return()` and `throw()` all stop the run. */
export interface Query extends AsyncGenerator<GCMessage, void, undefined> {
  /** Stops the request, tool or hook in flight, and fires the signal of running handlers. */
  abort(): void;
  /** Adds a user message, which the model sees in its next request. */
  steer(message: string): void;
  /** The `sessionId` option if given; otherwise `""` until the agent has loaded. */
  sessionId(): string;
  /** @throws `Agent not yet loaded`, until it has. */
  manifest(): AgentManifest;
  /** A copy of all messages so far, read or not. */
  messages(): GCMessage[];
  /** The totals so far. */
  costs(): SessionCosts;
}

export type GCMessage =
  | GCStreamDelta
  | GCAssistantMessage
  | GCToolUseMessage
  | GCToolResultMessage
  | GCUserMessage
  | GCSystemMessage;

/** A piece of a reply. A `retry` or `fallback` message voids those since the last `assistant`. */
export interface GCStreamDelta {
  type: "delta";
  deltaType: "text" | "thinking";
  /** The new piece only. */
  content: string;
}

/** One whole reply of the model. */
export interface GCAssistantMessage {
  type: "assistant";
  /** All of its text; `""` if there is none. */
  content: string;
  thinking?: string;
  /** The id, without the provider. */
  model: string;
  provider: string;
  stopReason: "stop" | "length" | "toolUse" | "error" | "aborted";
  errorMessage?: string;
  /** Zeros when the reply failed. */
  usage?: {
    /** Without the tokens that were read from the cache or written to it. */
    inputTokens: number;
    outputTokens: number;
    cacheReadTokens: number;
    cacheWriteTokens: number;
    totalTokens: number;
    /** 0 for a model with no known price. */
    costUsd: number;
  };
  /** With `outputFormat`: the final answer, parsed and checked. */
  structuredOutput?: unknown;
}

/** Each has exactly one later `tool_result`. Results may come in another order: match by id. */
export interface GCToolUseMessage {
  type: "tool_use";
  toolCallId: string;
  toolName: string;
  /** As the model sent them, before any hook. */
  args: Record<string, any>;
}

export interface GCToolResultMessage {
  type: "tool_result";
  toolCallId: string;
  toolName: string;
  content: string;
  isError: boolean;
}

/** An item of an iterable prompt, and its echo. A string prompt is not echoed. */
export interface GCUserMessage {
  type: "user";
  content: string;
  images?: GCImage[];
}

export interface GCImage {
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface GCSystemMessage {
  type: "system";
  subtype:
    | "session_start"
    | "session_end"
    | "hook_blocked"
    | "compliance_warning"
    | "error"
    | "warning"
    | "retry"
    | "fallback"
    | "compacted";
  content: string;
  /**
   * `session_start`, `session_end`: `{ sessionId }`. A model's `error`: `{ model, provider, api }`.
   * `retry`: `{ model, attempt, delayMs }`. `fallback`: `{ from, to }`.
   * `compacted`: `{ tokensBefore, tokensAfter }`.
   */
  metadata?: Record<string, any>;
}

export interface GCHookContext {
  sessionId: string;
  /** `"unknown"` if the agent did not load. */
  agentName: string;
  event:
    | "SessionStart"
    | "PreQuery"
    | "PreToolUse"
    | "PostToolFailure"
    | "FileChanged"
    | "PostResponse"
    | "OnError";
}

export interface GCPreToolUseContext extends GCHookContext {
  event: "PreToolUse";
  toolName: string;
  args: Record<string, any>;
}

export interface GCHookResult {
  action: "allow" | "block" | "modify";
  reason?: string;
  /** With `modify` on a tool call: replaces the arguments whole. */
  args?: Record<string, any>;
}

type Gate<Context> = (context: Context) => GCHookResult | void | Promise<GCHookResult | void>;
type Observer<More = unknown> = (context: GCHookContext & More) => unknown;

/**
 * The three gates are awaited. Returning nothing allows; throwing stops what the gate guards.
 * The other hooks hold nothing up, and what they throw is ignored.
 */
export interface GCHooks {
  /** Gate: once, after the agent has loaded. */
  onSessionStart?: Gate<GCHookContext>;
  /** Gate: before each prompt and each steering message. */
  preQuery?: Gate<GCHookContext>;
  /** Gate: before each call whose arguments fit the tool's schema. */
  preToolUse?: Gate<GCPreToolUseContext>;
  /** After each result that is an error. */
  postToolFailure?: Observer<{ toolName: string; error: string }>;
  /** After a good `write`, `edit` or change of memory. */
  fileChanged?: Observer<{ path: string }>;
  /** After each `assistant` message. */
  postResponse?: Observer;
  /** With each `error` message. */
  onError?: Observer<{ error: string }>;
}

/** The text and images go to the model. `details` goes nowhere. */
type HandlerResult = string | { text: string; details?: any; images?: GCImage[] };

export interface GCToolDefinition {
  name: string;
  description: string;
  /** JSON Schema. The top-level `type` may be left out, and `{}` means no arguments. */
  inputSchema: Record<string, any>;
  /** Only called with arguments that fit the schema. What it throws becomes an error result. */
  handler: (args: any, signal?: AbortSignal) => Promise<HandlerResult> | HandlerResult;
}

/** Defines a tool for the `tools` option. An object literal does as well. */
export function tool(
  name: string,
  description: string,
  inputSchema: Record<string, any>,
  handler: GCToolDefinition["handler"],
): GCToolDefinition;

export interface ToolMetadata {
  /** Its calls may run beside each other. Default: `false`. */
  isConcurrencySafe?: boolean;
  /** It changes nothing, so its calls run beside other read-only ones. Default: `false`. */
  isReadOnly?: boolean;
  /** Default: `false`. */
  isDestructive?: boolean;
  /** A longer result keeps its head. Default: 50,000. */
  maxResultSizeChars?: number;
}

export interface ToolDefinition<T = any> {
  name: string;
  description: string;
  /** JSON Schema. */
  parameters: Record<string, any>;
  execute(args: T, signal?: AbortSignal): Promise<string>;
  metadata?: ToolMetadata;
}

/** What {@link buildTool} returns. */
export interface RuntimeTool {
  name: string;
  label: string;
  description: string;
  parameters: Record<string, any>;
  metadata?: ToolMetadata;
  execute(
    toolCallId: string,
    args: any,
    signal?: AbortSignal,
    onUpdate?: (update: any) => void,
  ): Promise<{ content: { type: "text"; text: string }[]; details: any }>;
}

/** Defines a tool that has metadata, and whose results are cut at `maxResultSizeChars`. */
export function buildTool<T = any>(
  definition: ToolDefinition<T>,
): RuntimeTool & { metadata: Required<ToolMetadata> };

/** A tool's metadata, with the defaults filled in. */
export function getToolMetadata(tool: {
  name?: string;
  metadata?: ToolMetadata;
}): Required<ToolMetadata>;

export interface ModelUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  totalTokens: number;
  costUsd: number;
  requests: number;
}

/** Summaries for compaction, and failed attempts that were billed, count too. */
export interface SessionCosts {
  totalCostUsd: number;
  totalInputTokens: number;
  totalOutputTokens: number;
  totalRequests: number;
  /** Epoch milliseconds. */
  startTime: number;
  /** By `provider:id`. */
  modelUsage: Record<string, ModelUsage>;
}

/** `agent.yaml` with its own key names, and defaults for the required keys that it leaves out. */
export interface AgentManifest {
  spec_version: string;
  name: string;
  version: string;
  description: string;
  author?: string;
  license?: string;
  tags?: string[];
  metadata?: Record<string, string | number | boolean>;
  model: {
    preferred: string;
    fallback: string[];
    constraints?: {
      temperature?: number;
      max_tokens?: number;
      top_p?: number;
      top_k?: number;
      stop_sequences?: string[];
    };
  };
  /** Restricts nothing: see `allowedTools`. */
  tools: string[];
  skills?: string[];
  runtime: { max_turns: number; timeout?: number };
  extends?: string;
  dependencies?: { name: string; source: string; version: string; mount: string }[];
  agents?: Record<string, any>;
  delegation?: { mode: "auto" | "explicit" | "router"; router?: string };
  compliance?: Record<string, any>;
  plugins?: Record<string, PluginConfig>;
  mcp_servers?: Record<string, Record<string, any>>;
}

export interface PluginConfig {
  enabled?: boolean;
  source?: string;
  version?: string;
  config?: Record<string, any>;
}

/** What a plugin's `register` export, else its default export, is called with. */
export interface GitagentPluginApi {
  /** The `id` in `plugin.yaml`. */
  pluginId: string;
  /** Absolute. */
  pluginDir: string;
  /** The declared keys: from `agent.yaml`, else their variables, else their defaults. */
  config: Record<string, any>;
  /** A tool whose name is taken is left out, with a warning. */
  registerTool(definition: GCToolDefinition): void;
  registerHook(event: PluginHookEvent, handler: PluginHookHandler): void;
  /** Adds to the system prompt. */
  addPrompt(text: string): void;
  /** Adds a layer to the `memory` tool. */
  registerMemoryLayer(layer: MemoryLayerDefinition): void;
  /** `console.log`, `warn` and `error`, after `[plugin:<id>]`. */
  logger: Record<"info" | "warn" | "error", (message: string) => void>;
}

export type PluginHookEvent =
  | "on_session_start"
  | "pre_query"
  | "pre_tool_use"
  | "post_tool_use"
  | "post_tool_failure"
  | "file_changed"
  | "pre_response"
  | "post_response"
  | "on_error"
  | "on_session_end";

/** Gets what a script hook reads on stdin. Returning nothing allows. */
export type PluginHookHandler = (
  input: Record<string, any>,
) => PluginHookResult | void | Promise<PluginHookResult | void>;

/** `response` replaces the final answer, with `modify` in `pre_response`. */
type PluginHookResult = GCHookResult & { response?: string };

export interface MemoryLayerDefinition {
  name: string;
  /** From the agent's folder, and inside it. */
  path: string;
  description: string;
}

export interface HookDefinition {
  /** For a registered handler, only a label. */
  script: string;
  description?: string;
  baseDir?: string;
  _handler?: PluginHookHandler;
}

/** A plugin API that also tells what was registered with it. */
export interface RecordingPluginApi extends GitagentPluginApi {
  getTools(): GCToolDefinition[];
  /** `null` if there are none. */
  getHooks(): Record<string, (HookDefinition & { _handler: PluginHookHandler })[]> | null;
  getPrompt(): string;
  getMemoryLayers(): MemoryLayerDefinition[];
}

/** The API that a plugin gets, for calling its `register` in a test. */
export function createPluginApi(
  pluginId: string,
  pluginDir: string,
  config: Record<string, any>,
): RecordingPluginApi;

/** `plugin.yaml`. */
export interface PluginManifest {
  id: string;
  name: string;
  version: string;
  description: string;
  author?: string;
  license?: string;
  /** A JavaScript or TypeScript module. */
  entry?: string;
  /** `>=x.y.z`, against Gitagent's version. */
  engine?: string;
  provides?: {
    tools?: boolean;
    skills?: boolean;
    /** A file whose text joins the system prompt. */
    prompt?: string;
    hooks?: Partial<Record<PluginHookEvent, { script: string; description?: string }[]>>;
  };
  config?: {
    properties?: Record<
      string,
      { type: "string" | "number" | "boolean"; description?: string; default?: any; env?: string }
    >;
    required?: string[];
  };
  memory?: { name: string; path: string; max_lines?: number }[];
}

export interface LoadedPlugin {
  manifest: PluginManifest;
  directory: string;
  config: Record<string, any>;
  /** Its declarative tools. */
  tools: RuntimeTool[];
  /** Those that its entry module registered. */
  programmaticTools: GCToolDefinition[];
  hooks: { hooks: Partial<Record<PluginHookEvent, HookDefinition[]>> } | null;
  skills: SkillMetadata[];
  promptAddition: string;
  memoryLayers: MemoryLayerDefinition[];
}

/**
 * Loads an agent as `query()` does, without a model request or a key: fetches what is missing,
 * runs plugins' entry modules and writes `.gitagent/state.json`. Rejects if it could not run.
 */
export function loadAgent(agentDir: string, model?: string, env?: string): Promise<LoadedAgent>;

export interface LoadedAgent {
  systemPrompt: string;
  manifest: AgentManifest;
  model: {
    id: string;
    name: string;
    api: string;
    provider: string;
    baseUrl: string;
    reasoning: boolean;
    input: ("text" | "image")[];
    /** US dollars for a million tokens; zeros if unknown. */
    cost: { input: number; output: number; cacheRead: number; cacheWrite: number };
    contextWindow: number;
    maxTokens: number;
  };
  skills: SkillMetadata[];
  knowledge: {
    /** The `always_load` entries. */
    preloaded: { path: string; content: string }[];
    available: {
      path: string;
      tags: string[];
      priority: "high" | "medium" | "low";
      description?: string;
      always_load?: boolean;
    }[];
  };
  workflows: WorkflowMetadata[];
  subAgents: SubAgentMetadata[];
  examples: { name: string; content: string }[];
  envConfig: EnvConfig;
  sessionId: string;
  /** As it was passed. */
  agentDir: string;
  gitagentDir: string;
  complianceWarnings: ComplianceWarning[];
  plugins: LoadedPlugin[];
}

/** All of `skills/` by name, whatever `agent.yaml` selects. Broken files are skipped. */
export function discoverSkills(agentDir: string): Promise<SkillMetadata[]>;

export interface SkillMetadata {
  name: string;
  description: string;
  /** Absolute. */
  directory: string;
  /** Its `SKILL.md`; absolute. */
  filePath: string;
  /** 0 to 1. Absent counts as 1. */
  confidence?: number;
  usage_count?: number;
  success_count?: number;
  failure_count?: number;
}

/** The files of `workflows/`, by name. Broken files are skipped. */
export function discoverWorkflows(agentDir: string): Promise<WorkflowMetadata[]>;

export interface WorkflowMetadata {
  name: string;
  description: string;
  /** From the agent's folder. */
  filePath: string;
  format: "yaml" | "markdown";
  /** YAML only: `flow` if it has steps. */
  type?: "flow" | "basic";
  steps?: { skill: string; prompt: string; channel?: string }[];
}

export interface SubAgentMetadata {
  name: string;
  description: string;
  type: "directory" | "file";
  /** From the agent's folder. */
  path: string;
}

export interface ComplianceWarning {
  rule: string;
  message: string;
  /** An `error` stops the run. */
  severity: "error" | "warning";
}

/** `config/default.yaml`, with the chosen environment's file laid over it. */
export interface EnvConfig {
  log_level?: string;
  /** Wins over every other choice of model. */
  model_override?: string;
  [key: string]: any;
}
export interface TelemetryOptions {
  /** Default: `OTEL_SERVICE_NAME`, then `gitagent`. */
  serviceName?: string;
  /** Default: `OTEL_SERVICE_VERSION`. */
  serviceVersion?: string;
  /** The collector's base URL. Default: `OTEL_EXPORTER_OTLP_ENDPOINT`, then `http://localhost:4318`. */
  exporterEndpoint?: string;
  /** Sent with each export. Default: `OTEL_EXPORTER_OTLP_HEADERS`. */
  headers?: Record<string, string>;
  resourceAttributes?: Record<string, string | number | boolean>;
  /** `false` exports traces only. */
  enableMetrics?: boolean;
  /** For tests: a tracer provider that gets the spans in place of any exporter. */
  _testProvider?: unknown;
}

/** Turns OpenTelemetry on for the whole process. Never rejects: a failure is a line on stderr. */
export function initTelemetry(options?: TelemetryOptions): Promise<void>;
/** Flushes, within two seconds, and turns telemetry off. Never rejects. */
export function shutdownTelemetry(): Promise<void>;
export function isTelemetryEnabled(): boolean;
