import type {
  ContextUse,
  DataOptions,
  Effort,
  ErrorKind,
  FileChange,
  GCImage,
  GCMessage,
  JobInfo,
  LocalRepoOptions,
  McpPrompt,
  Outcome,
  PermissionMode,
  PermissionRules,
  PermissionSummary,
  RewindPlan,
  RewindTarget,
  Rewound,
  RunResult,
  SandboxOptions,
  Schedule,
  SessionCosts,
} from "./types/generated.js";
import type { OutputFormat, OutputOf, Parsed, Schema } from "./types/schema.js";
import type { Store } from "./types/server.js";

export type {
  ContextUse,
  Effort,
  ErrorKind,
  FileChange,
  GCImage,
  GCMessage,
  JobInfo,
  LocalRepoOptions,
  McpPrompt,
  McpServerStatus,
  ModelUsage,
  Outcome,
  PendingCall,
  PermissionMode,
  PermissionRules,
  PermissionSummary,
  RewindPlan,
  RewindTarget,
  Rewound,
  RunResult,
  SandboxOptions,
  Schedule,
  SessionCosts,
} from "./types/generated.js";

/**
 * Starts an agent and returns at once. The run goes on whether or not its messages are read.
 *
 * It never throws or rejects: a failure is a `system` message with the subtype `error`. Each call
 * reads the agent's files and `process.env` afresh, and changes neither the environment nor the
 * working directory. An unknown option that is close to a known one is such a failure, and any
 * other is a warning.
 */
export function query<const Format extends OutputFormat | undefined = undefined>(
  options: Omit<QueryOptions, "outputFormat"> & { outputFormat?: Format },
): Query<OutputOf<Format>>;

/** The options of {@link query}: a prompt, and all that {@link SessionOptions} has. */
export interface QueryOptions extends SessionOptions {
  /**
   * An iterable is one conversation: each item is pulled once the one before it is answered. With
   * `resume` it may be left out, to go on with the last prompt.
   */
  prompt?: string | AsyncIterable<GCUserMessage>;
  /** If the session has had a prompt of this id, the query goes on with that, or repeats its answer. */
  promptId?: string;
}

/**
 * The options that {@link query} and {@link openSession} share. The plain data among them, such as
 * `model`, `agent` and `maxTurns`, is in {@link DataOptions}.
 */
export interface SessionOptions extends Omit<Partial<DataOptions>, "outputFormat"> {
  /**
   * Asks for a final answer that is JSON of this schema. The parsed value is `structuredOutput` on
   * the last assistant message and on the result. A model that misses is asked again, twice at most.
   */
  outputFormat?: OutputFormat;
  /** Holds sessions, and each user's memory and files, in place of the disk. See `docs/store.md`. */
  store?: Store;
  /** More tools. One that has the name of an earlier tool replaces it. */
  tools?: (GCToolDefinition | RuntimeTool)[];
  /** Functions that watch the session, and can block prompts and tool calls. */
  hooks?: GCHooks;
  /** Aborting it has the effect of {@link Query.abort}. */
  abortController?: AbortController;
  /** Wins over `model.constraints` in `agent.yaml`, key by key. */
  constraints?: {
    temperature?: number;
    maxTokens?: number;
    topP?: number;
    topK?: number;
    stopSequences?: string[];
    max_tokens?: number;
    top_p?: number;
    top_k?: number;
    stop_sequences?: string[];
  };
  /**
   * Asked before each call that changes something, and each call of a tool that has
   * `requires_confirmation`, after the hooks. Throwing denies. For `write` and `edit`, `change`
   * is what the call would do. The approval is void if the file changes before the call runs.
   */
  canUseTool?: (
    name: string,
    args: Record<string, any>,
    options: { signal: AbortSignal; toolCallId: string; change?: FileChange; always?: string },
  ) => PermissionResult | Promise<PermissionResult>;
  /**
   * `"required"`: `canUseTool` is asked only where the agent demands approval, as a terminal is.
   * It is then told what an answer with `always: true` would allow. Default: `"changes"`.
   */
  askAbout?: "changes" | "required";
  /** Gets the latest line of a running command, or a sub-agent's latest call. It must not throw. */
  onToolProgress?: (progress: { toolCallId: string; text: string }) => void;
  /** Confines the tools, on this machine or in an e2b VM. See `docs/sandbox.md`. */
  sandbox?: SandboxOptions | boolean;
  /**
   * `false` leaves out the parts that run code or choose endpoints. `true` also trusts an agent
   * given by URL and the workspace's `.mcp.json`. By default only an agent's folder is trusted. For
   * a clone, `repo.trust` decides. See `docs/permissions.md`.
   */
  trust?: boolean;
}

/**
 * Opens a session that takes commands until it is closed, and keeps the process alive until then.
 * Rejects with a {@link GitagentError} if it cannot open.
 */
export function openSession(options?: SessionOptions): Promise<Session>;

/** What a method of the SDK rejects with. */
export interface GitagentError extends Error {
  kind: ErrorKind;
}

/**
 * Commands run one at a time, in the order of their calls. Iterating gives each message once, and
 * leaving the loop does not end the session.
 */
export interface Session extends AsyncIterable<GCMessage> {
  readonly id: string;
  readonly manifest: AgentManifest;
  /** The prompts that its MCP servers had when it opened. `prompt("/<name> …")` runs one. */
  readonly mcpPrompts: McpPrompt[];
  /** Resolves when the prompt has ended. A failure is an `error` message and `"failed"`. */
  prompt(content: string, images?: GCImage[]): Promise<Outcome>;
  /** Goes on with the last prompt: after a turn limit, or to ask again about deferred calls. */
  goOn(): Promise<Outcome>;
  /** Adds a user message, which the model sees in its next request. */
  steer: Query["steer"];
  /** Stops the command that runs. The session goes on. */
  interrupt(): void;
  /** Resolves to the model's full name. */
  setModel(model: string): Promise<string>;
  /** How hard the model thinks from now on. `null` leaves it to the model's default. */
  setEffort(effort: Effort | null): Promise<void>;
  /** From now on, changes that the mode and the rules do not allow need approval. `null` goes back to the first mode. */
  setPermissionMode(mode: PermissionMode | null): Promise<void>;
  /** The mode and the rules in force, and the calls that were allowed with `always`. */
  permissions(): Promise<PermissionSummary>;
  /** Takes back each `always` of this workspace. */
  forgetApprovals(): Promise<void>;
  /** Resolves to `false` if there was too little to compact. */
  compact(): Promise<boolean>;
  /** The model forgets the conversation so far. */
  clear(): Promise<void>;
  /** All that the session has changed, as a unified diff. */
  diff(): Promise<string>;
  /** The start of each prompt. A rewind counts them from 1. */
  prompts(): Promise<string[]>;
  /** What a rewind would do. It changes nothing. */
  planRewind(target: RewindTarget): Promise<RewindPlan>;
  /** Rejects with the kind `conflict` if that is no longer the plan. */
  rewind(plan: RewindPlan): Promise<Rewound>;
  /** Takes the conversation back to before this prompt, and leaves all files as they are. */
  dropPrompts(number: number): Promise<void>;
  /** How full the model's context is. It is known once a command has ended or a tool has run. */
  context(): ContextUse | undefined;
  /** The commands that the model has started in the background. */
  jobs(): JobInfo[];
  /** Stops one of those commands. */
  stopJob(id: number): void;
  /** A copy of all messages so far, read or not. */
  messages(): GCMessage[];
  /** The tokens and the cost so far, by model. */
  costs(): SessionCosts;
  /** Ends the session at once. */
  abort(): void;
  /** Ends the session once its commands are done. */
  close(): Promise<void>;
}

/** What `canUseTool` answers about one tool call. */
export interface PermissionResult {
  /** With `allow`: such a call needs no approval in this workspace from now on. See `askAbout`. */
  always?: boolean;
  /** `defer` ends the run with the call pending. See `approvals`. */
  behavior: "allow" | "deny" | "defer";
  /** With `deny`: what the model is told. */
  message?: string;
  /** With `allow`: replaces the arguments whole. */
  updatedInput?: Record<string, any>;
}

/** A clone on a session branch. Its methods block, and throw if git fails. */
export interface LocalSession {
  dir: string;
  branch: string;
  /** The branch without `gitagent/session-`. */
  sessionId: string;
  /** Commits every change but `.env` and `.gitagent/`. */
  commitChanges(msg?: string): void;
  push(): void;
  /** Commits and pushes. */
  finalize(): void;
}

/** Clones, branches and scaffolds as repo mode does. It blocks, and throws if git fails. */
export function initLocalSession(
  opts: Omit<LocalRepoOptions, "trust"> & { dir: string },
): LocalSession;

/** Another name for {@link SandboxOptions}. */
export type SandboxConfig = SandboxOptions;

/** An e2b virtual machine with a clone in it, from {@link createSandboxContext}. */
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
export interface Query<Output = unknown> extends AsyncGenerator<GCMessage, void, undefined> {
  /** Stops the request, tool or hook in flight, and fires the signal of running handlers. */
  abort(): void;
  /** Adds a user message, which the model sees in its next request. A session takes each `id` once. */
  steer(message: string, how?: { id?: string }): void;
  /** Ends the prompt that is being answered. The session goes on with the next, if there is one. */
  interrupt(): void;
  /** Counts from the next request. */
  setModel(model: string): Promise<void>;
  /** Counts from the next call. `null` goes back to the first mode. */
  setPermissionMode(mode: PermissionMode | null): Promise<void>;
  /** Runs once the current prompt has ended. Resolves to `false` if there was too little to compact. */
  compact(): Promise<boolean>;
  /** Once the current prompt has ended, takes files and conversation back to before that prompt, counted from 1. */
  rewind(target: number | RewindTarget): Promise<Rewound>;
  /** The `sessionId` option if given; otherwise `""` until the agent has loaded. */
  sessionId(): string;
  /** @throws `Agent not yet loaded`, until it has. */
  manifest(): AgentManifest;
  /** A copy of all messages so far, read or not. */
  messages(): GCMessage[];
  /** Waits for the end, whether or not the messages are read. It never rejects. */
  result(): Promise<RunResult & { structuredOutput?: Output }>;
  /** The totals so far. */
  costs(): SessionCosts;
}

/** A piece of a reply. A `retry` or `fallback` message voids those since the last `assistant`. */
export type GCStreamDelta = Extract<GCMessage, { type: "delta" }>;
/** One whole reply of the model. */
export type GCAssistantMessage = Extract<GCMessage, { type: "assistant" }>;
/** Each has exactly one later `tool_result`, unless it is deferred. Results may come in another order: match by id. */
export type GCToolUseMessage = Extract<GCMessage, { type: "tool_use" }>;
/** The result of one tool call. */
export type GCToolResultMessage = Extract<GCMessage, { type: "tool_result" }>;
/** An item of an iterable prompt, and its echo. A string prompt is not echoed. */
export type GCUserMessage = Extract<GCMessage, { type: "user" }>;
/** An event of the session, such as its start, a warning or an error. `subtype` says which. */
export type GCSystemMessage = Extract<GCMessage, { type: "system" }>;

/** What every hook of {@link GCHooks} is called with. */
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

/** What `preToolUse` is called with: the tool and the arguments of the call. */
export interface GCPreToolUseContext extends GCHookContext {
  event: "PreToolUse";
  toolName: string;
  args: Record<string, any>;
}

/** A hook's decision about what it guards. */
export interface GCHookResult {
  action: "allow" | "block" | "ask" | "modify";
  reason?: string;
  /** With `modify` on a tool call: replaces the arguments whole. */
  args?: Record<string, any>;
}

/** A hook that is awaited, and can block what it guards. */
type Gate<Context> = (context: Context) => GCHookResult | void | Promise<GCHookResult | void>;
/** A hook that is only told of an event. */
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

/** A tool that your program gives to the agent, as {@link tool} makes it. */
export interface GCToolDefinition {
  name: string;
  description: string;
  /** In JSON Schema the top-level `type` may be left out, and `{}` means no arguments. */
  inputSchema: Schema;
  /** Only called with arguments that fit the schema. What it throws becomes an error result. */
  handler: (args: any, signal?: AbortSignal) => Promise<HandlerResult> | HandlerResult;
}

/** Defines a tool for the `tools` option. An object literal does as well. */
export function tool<const Input extends Schema>(
  name: string,
  description: string,
  inputSchema: Input,
  handler: (
    args: Parsed<Input, any>,
    signal?: AbortSignal,
  ) => Promise<HandlerResult> | HandlerResult,
): GCToolDefinition;

/** How a tool's calls are scheduled and recorded, and how long its results may be. */
export interface ToolMetadata {
  /** Its calls may run beside each other. Default: `false`. */
  isConcurrencySafe?: boolean;
  /** It changes nothing, so its calls run beside other read-only ones. Default: `false`. */
  isReadOnly?: boolean;
  /** A snapshot is taken before the call, so that a rewind can undo it. Default: `false`. */
  isDestructive?: boolean;
  /** A longer result keeps its head. Default: 50,000. */
  maxResultSizeChars?: number;
}

/** What {@link buildTool} takes. */
export interface ToolDefinition<T = any> {
  name: string;
  description: string;
  parameters: Schema;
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

/** Adds up usage by model, for callers who count across queries. */
export class CostTracker {
  /** Counts one request. `totalTokens` defaults to input plus output, and the rest to 0. */
  add(
    model: string,
    usage: {
      inputTokens: number;
      outputTokens: number;
      cacheReadTokens?: number;
      cacheWriteTokens?: number;
      totalTokens?: number;
      costUsd?: number;
      costUnknown?: boolean;
    },
  ): void;
  /** A copy of the totals. */
  get(): SessionCosts;
  /** Zeroes the totals and renews `startTime`. */
  reset(): void;
}

/** The length in UTF-16 units, divided by 4 and rounded up. */
export function estimateTokens(text: string): number;

/** The estimate for all `content` and `thinking`. A `tool_use` counts its arguments plus 50. */
export function estimateMessageTokens(messages: GCMessage[]): number;

/**
 * `needed` is true once the messages fill more than three quarters of the window.
 * @param contextWindow In tokens. Default: 200,000.
 */
export function needsCompaction(
  messages: GCMessage[],
  contextWindow?: number,
): { needed: boolean; tokenEstimate: number; ratio: number };

/**
 * A new array, in which each longer tool result keeps its two ends around a note of the cut.
 * @param maxCharsPerResult Default: 10,000.
 */
export function truncateToolResults(messages: GCMessage[], maxCharsPerResult?: number): GCMessage[];

/** The conversation as labelled lines, without deltas and system messages. */
export function messagesToText(messages: GCMessage[]): string;

/** A prompt that asks for a summary of the messages; `""` if they have no text. */
export function buildCompactPrompt(messages: GCMessage[]): string;

/** A workflow whose steps each put a prompt to a skill. */
export interface Flow {
  name: string;
  description: string;
  steps: { skill: string; prompt: string; channel?: string }[];
}

/** Reads a flow's file. Rejects if it has no `name`, or no list of `steps`. */
export function loadFlowDefinition(filePath: string): Promise<Flow>;

/**
 * Writes over `workflows/<name>.yaml`, commits nothing, and gives the file's path. Rejects a name
 * that is not kebab-case, and a flow with no steps.
 */
export function saveFlowDefinition(agentDir: string, flow: Flow): Promise<string>;

/** Removes `workflows/<name>.yaml`. Rejects if there is none. */
export function deleteFlowDefinition(agentDir: string, name: string): Promise<void>;

/** `ts` is when the run started, in both. `result` has 2,000 characters at most. */
export type ScheduleMessage =
  | { type: "schedule_start"; id: string; prompt: string; ts: string }
  | { type: "schedule_result"; id: string; result: string; success: boolean; ts: string };

/**
 * What {@link startScheduler} takes: the agent, and your functions that run and report its jobs.
 */
export interface SchedulerOptions {
  agentDir: string;
  /** For your `runPrompt` to read as `this.model`: the scheduler starts no query itself. */
  model?: string;
  /** Likewise, as `this.env`. */
  env?: string;
  /** Answers a job's prompt. If it rejects, the run has failed, with that message. */
  runPrompt(prompt: string): Promise<string>;
  /** Hears each {@link ScheduleMessage} first. */
  broadcastToBrowsers(message: any): void;
  /** Hears each {@link ScheduleMessage} second. */
  appendToHistory(message: any): void;
}

/** The agent's schedules by id, with defaults filled in. Files that are no schedule are skipped. */
export function discoverSchedules(agentDir: string): Promise<Schedule[]>;

/**
 * Writes `schedules/<id>.yaml`, or the file that has this id already, and gives its path. Rejects
 * an id that is not kebab-case, no prompt, and neither `cron` nor `runAt`.
 */
export function saveSchedule(
  agentDir: string,
  schedule: Pick<Schedule, "id" | "prompt"> & Partial<Schedule>,
): Promise<string>;

/** Removes the schedule's file. Rejects if there is none. */
export function deleteSchedule(agentDir: string, id: string): Promise<void>;

/** Sets these keys in the schedule's file, and keeps the rest. Rejects if there is none. */
export function updateScheduleMeta(
  agentDir: string,
  id: string,
  changes: Partial<Pick<Schedule, "lastRunAt" | "lastResult" | "enabled">>,
): Promise<void>;

/**
 * Arms the enabled schedules, and keeps the process alive while one has a firing left. A schedule
 * that cannot be used is named with `console.warn` and skipped.
 */
export function startScheduler(options: SchedulerOptions): Promise<void>;

/** Disarms every scheduler that this thread started. Running jobs finish. */
export function stopScheduler(): void;

/** Stops, then starts: this is how a scheduler learns of new schedules and new times. */
export function reloadSchedules(options: SchedulerOptions): Promise<void>;

/**
 * Runs a job now and records it, unless it is running, in this process or another. Resolves even
 * if `runPrompt` rejects.
 */
export function executeScheduledJob(
  schedule: Pick<Schedule, "id" | "prompt"> & Partial<Schedule>,
  options: SchedulerOptions,
  disableAfterRun?: boolean,
): Promise<void>;

/** Adds to a branch's chat history. Audio, thinking and partial transcripts are not stored. */
export function appendMessage(
  agentDir: string,
  branch: string,
  message: ServerMessage | ScheduleMessage,
): void;

/** A branch's stored messages in order, whatever their type, without lines that are broken. */
export function loadHistory(agentDir: string, branch: string): ServerMessage[];

/** Removes a branch's chat history, if it has one. */
export function deleteHistory(agentDir: string, branch: string): void;

/**
 * Has the agent's model sum up the end of the chat, and saves that for the contexts. Gives `""` if
 * the chat is too short, or on failure.
 */
export function summarizeHistory(agentDir: string, branch: string): Promise<string>;

/** Text for the speech model's prompt: memory, mood, the summary and recent chat. */
export function getVoiceContext(agentDir: string, branch: string): Promise<string>;

/** Text for the agent's prompt: more memory and summary than the voice gets, and no mood. */
export function getAgentContext(agentDir: string, branch: string): Promise<string>;

/** The speech model's prompt. It hands all work to a tool named `run_agent`. */
export const DEFAULT_VOICE_INSTRUCTIONS: string;

/** What the browser sends to the voice server. */
export type ClientMessage =
  ClientAudioMessage | ClientVideoFrameMessage | ClientTextMessage | ClientFileMessage;

/** A piece of the microphone's sound. */
export interface ClientAudioMessage {
  type: "audio";
  /** Base64. */
  audio: string;
}

/** A still from the camera or the shared screen. */
export interface ClientVideoFrameMessage {
  type: "video_frame";
  /** Base64. */
  frame: string;
  mimeType: string;
  source?: "camera" | "screen";
}

/** What the user typed. */
export interface ClientTextMessage {
  type: "text";
  text: string;
}

/** A file that the user attached. */
export interface ClientFileMessage {
  type: "file";
  name: string;
  mimeType: string;
  /** Base64. */
  data: string;
  /** What the user typed with it. */
  text?: string;
}

/** What the voice server sends to the browser. */
export type ServerMessage =
  | ServerAudioDelta
  | ServerTranscript
  | ServerAgentWorking
  | ServerAgentDone
  | ServerToolCall
  | ServerToolResult
  | ServerAgentThinking
  | ServerError
  | ServerInterrupt
  | ServerFilesChanged
  | ServerMemorySaving
  | ServerLogEntry;

/** A piece of the speech model's voice. */
export interface ServerAudioDelta {
  type: "audio_delta";
  /** Base64. */
  audio: string;
}

/** What was said, as text. */
export interface ServerTranscript {
  type: "transcript";
  role: "user" | "assistant";
  text: string;
  /** The speaker has not finished. */
  partial?: boolean;
}

/** The agent has been given a task. */
export interface ServerAgentWorking {
  type: "agent_working";
  query: string;
}

/** The agent's answer to its task. */
export interface ServerAgentDone {
  type: "agent_done";
  result: string;
}

/** The agent calls a tool. */
export interface ServerToolCall {
  type: "tool_call";
  toolName: string;
  args: Record<string, any>;
}

/** What a tool gave the agent. */
export interface ServerToolResult {
  type: "tool_result";
  toolName: string;
  content: string;
  isError: boolean;
}

/** A piece of the agent's reasoning. */
export interface ServerAgentThinking {
  type: "agent_thinking";
  text: string;
}

/** A failure to show to the user. */
export interface ServerError {
  type: "error";
  message: string;
}

/** The user has cut in: stop playing the voice. */
export interface ServerInterrupt {
  type: "interrupt";
}

/** Files in the agent's folder have changed. */
export interface ServerFilesChanged {
  type: "files_changed";
}

/** A save to memory has started, or is done. */
export interface ServerMemorySaving {
  type: "memory_saving";
  status: "start" | "done";
  text?: string;
}

/** A line for the log page. */
export interface ServerLogEntry {
  type: "log_entry";
  entry: { id: number; ts: string; source: string; level: string; message: string };
}

/** The speech services that the voice server can use. */
export type AdapterBackend = "openai-realtime" | "gemini-live";

/** A connection to a speech service. */
export interface MultimodalAdapter {
  connect(handlers: {
    /** Gives a task to the agent, and resolves to its answer. */
    toolHandler: (query: string) => Promise<string>;
    onMessage: (message: ServerMessage) => void;
  }): Promise<void>;
  send(message: ClientMessage): void;
  disconnect(): Promise<void>;
}

/** Another name for {@link MultimodalAdapter}. */
export type VoiceAdapter = MultimodalAdapter;

/** How to reach a speech service, and how it is to speak. */
export interface MultimodalAdapterConfig {
  /** With `""`, the web UI is text only. */
  apiKey: string;
  /** The speech model. */
  model?: string;
  voice?: string;
  /** Default: {@link DEFAULT_VOICE_INSTRUCTIONS}. */
  instructions?: string;
}

/** Another name for {@link MultimodalAdapterConfig}. */
export type VoiceAdapterConfig = MultimodalAdapterConfig;

/** What `startVoiceServer` of `@open-gitagent/voice` takes. */
export interface VoiceServerOptions {
  /** Default: 3333. */
  port?: number;
  adapter: AdapterBackend;
  adapterConfig: MultimodalAdapterConfig;
  /** Both the agent and the workspace. `agent` and `cwd` win over it. */
  agentDir: string;
  /** The agent: a folder, or a git URL with an optional `#ref`. */
  agent?: string;
  /** The workspace, where tools act. Default: `agentDir`. */
  cwd?: string;
  /** The folder for chats, uploads and logs. Default: the agent's `.gitagent/`. */
  stateDir?: string;
  /** The agent's model, as in {@link QueryOptions}. */
  model?: string;
  /** The name of a file `config/<env>.yaml`. */
  env?: string;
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
      effort?: Effort;
    };
    provider_options?: Record<string, unknown>;
    headers?: Record<string, string>;
    web_search?: boolean;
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
  permissions?: PermissionRules;
}

/** One entry under `plugins:` in `agent.yaml`. */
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
  /** Calls the handler at each such event, as a script hook would be run. */
  registerHook(event: PluginHookEvent, handler: PluginHookHandler): void;
  /** Adds to the system prompt. */
  addPrompt(text: string): void;
  /** Adds a layer to the `memory` tool. */
  registerMemoryLayer(layer: MemoryLayerDefinition): void;
  /** `console.log`, `warn` and `error`, after `[plugin:<id>]`. */
  logger: Record<"info" | "warn" | "error", (message: string) => void>;
}

/** The events that a plugin can hook. See `docs/hooks.md`. */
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

/** A memory file that a plugin adds. See `docs/memory.md`. */
export interface MemoryLayerDefinition {
  name: string;
  /** From the agent's folder, and inside it. */
  path: string;
  description: string;
}

/** One hook of a plugin: a script, or a handler that its code registered. */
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

/** A plugin with all that it adds to the agent, as {@link loadAgent} found it. */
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

/** What {@link loadAgent} returns: the system prompt, the model and the parts of the agent. */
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

/** A skill's name, place and record of use. See `docs/skills.md`. */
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

/** A file of `workflows/`, as {@link discoverWorkflows} lists it. */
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

/** A sub-agent that the agent can delegate to. See `docs/sub-agents.md`. */
export interface SubAgentMetadata {
  name: string;
  description: string;
  type: "directory" | "file";
  /** From the agent's folder. */
  path: string;
}

/** A compliance rule that the agent's manifest breaks. See `docs/permissions.md`. */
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

/** Masks secrets as a session does. It never forgets one. */
export interface SecretMasker {
  /** The text with `[masked:NAME]` in place of each secret. */
  mask(text: string): string;
  holdsSecret(content: string | Uint8Array): boolean;
  /** Adds the secrets that have appeared since, in the files or in `process.env`. */
  refresh(): void;
}

/** Knows the secrets in `process.env`, in `.env*` files and in git's settings. */
export function createSecretMasker(options?: {
  /** The agent, as in `AgentOptions`. One that is given by URL is not fetched. */
  agent?: string;
  /** The workspace, whose secrets are masked too. */
  cwd?: string;
  stateDir?: string;
  /** Both the agent and the workspace. Default: the current folder. */
  dir?: string;
  /** More variables. Their names and values are judged as all others are. */
  variables?: Record<string, string>;
}): SecretMasker;

/** What {@link initTelemetry} takes. See `docs/telemetry.md`. */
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
/** Whether {@link initTelemetry} has turned telemetry on, and it has not been shut down since. */
export function isTelemetryEnabled(): boolean;

export * from "./types/agent.js";
export * from "./types/schema.js";
export * from "./types/server.js";
