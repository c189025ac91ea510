// What the page and the server say to each other. Both ship in this package, so it has no version.

import type {
  AdapterBackend,
  AgentChange,
  ClientAudioMessage,
  ClientVideoFrameMessage,
  ContextUse,
  Effort,
  EvalCaseInfo,
  EvalCaseReport,
  EvalHistoryPoint,
  EvalOverview,
  EvalProgress,
  EvalReport,
  EvalRun,
  JobInfo,
  McpServerStatus,
  MemoryChange,
  ScheduleStatus,
  ServerAudioDelta,
  ServerError,
  ServerFilesChanged,
  ServerInterrupt,
  SkillInfo,
  StepResult,
  MemoryEntry as StoredEntry,
  ValidationProblem,
  WorkflowInfo,
} from "@open-gitagent/gitagent";

export type Args = Record<string, unknown>;

/** `auto` asks only where the agent demands it, and `ask` before every change. */
export type Mode = "auto" | "ask" | "acceptEdits" | "plan" | "bypassPermissions";

/** `…` stands for lines that are left out. */
export interface DiffLine {
  sign: "+" | "-" | " " | "…";
  text: string;
  number?: number;
}

/** A change to a file. `note` says what its lines cannot. */
export interface ShownChange {
  diff?: DiffLine[];
  note?: string;
}

export interface Prompt {
  kind: "prompt";
  text: string;
  /** The speech model wrote it. */
  isSpoken?: boolean;
  state?: "queued" | "unsent";
  /** Names one that is unsent. */
  unsentId?: string;
  /** Its place among the prompts that the agent got, from 1. */
  number?: number;
}

export interface Reply {
  kind: "reply";
  text: string;
  thinking: string;
}

export interface Speech {
  kind: "speech";
  role: "user" | "assistant";
  text: string;
}

export interface ToolCall extends ShownChange {
  kind: "tool";
  name: string;
  args: Args;
  state: "running" | "done" | "failed";
  /** The latest line of its output, while it runs. */
  progress?: string;
  result?: string;
}

export interface Approval extends ShownChange {
  kind: "approval";
  name: string;
  args: Args;
  /** What "always" would allow. */
  always?: string;
}

export interface Answer {
  isAllowed: boolean;
  isAlways?: boolean;
  /** For the model, with a no. */
  reason?: string;
}

export interface Notice {
  kind: "notice";
  level: "info" | "warning" | "error";
  text: string;
}

export type Content = Prompt | Reply | Speech | ToolCall | Approval | Notice;
/** One row of a chat. */
export type Item = Content & { id: number };

/** What the user has chosen for one chat, in place of the agent's own. */
export interface ChatSettings {
  model?: string;
  effort?: Effort;
  /** The path of its workspace, unless that is the server's own. */
  folder?: string;
  /** It has the agent as of this commit. */
  commit?: string;
}

export interface ChatStatus extends ChatSettings {
  wasRewound?: boolean;
  isBusy: boolean;
  mode: Mode;
  costUsd: number;
  /** `costUsd` is only the part that is known. */
  costUnknown: boolean;
  /** Known while the chat has a session. */
  context?: ContextUse;
  jobs: JobInfo[];
}

export interface ChatSummary {
  id: string;
  title: string;
  updatedAt: string;
  state?: "working" | "waiting";
}

export type CallState = "connecting" | "live" | "reconnecting" | "ended";

export type FromPage =
  | { type: "open"; chat: string | null }
  /** Without `chat` it goes to the open one. With `receipt` the answer is a `receipt` message. */
  | { type: "text"; text: string; files: string[]; chat?: string; receipt?: number }
  | { type: "stop" }
  | ({ type: "answer"; item: number } & Answer)
  | { type: "unsent"; key: string; isSent: boolean }
  | { type: "mode"; mode: Mode }
  | { type: "call_start" }
  | { type: "call_end" }
  | { type: "video_end" }
  | ClientAudioMessage
  | ClientVideoFrameMessage;

export type ToPage =
  | { type: "chat"; chat: string; items: Item[]; status: ChatStatus }
  | { type: "item"; item: Item }
  | { type: "delta"; item: number; field: "text" | "thinking"; text: string }
  | { type: "remove"; item: number }
  | { type: "status"; status: ChatStatus }
  | { type: "receipt"; receipt: number; error?: string }
  | { type: "call"; state: CallState }
  /** `chat` is one that has gone on elsewhere. */
  | { type: "chats_changed"; chat?: string }
  | { type: "chat_deleted"; chat: string }
  | { type: "runs_changed" }
  | { type: "telegram_changed" }
  | ServerFilesChanged
  | ServerAudioDelta
  | ServerInterrupt
  | ServerError;

export interface Overview {
  name: string;
  description: string;
  model: string | null;
  /** What `agent.yaml` has, if the server was started with another model, which wins. */
  storedModel?: string | null;
  /** The server's. */
  timezone: string;
  /** Those that a chat can work in, the server's own first. */
  folders: { path: string; name: string; prefix: string }[];
  /** Starts the paths of the agent's own files. */
  agentRoot: string;
  /** Why the agent cannot be loaded. */
  problem?: string;
  isTrusted: boolean;
  /** The workspace's name, if it is not the agent's own folder. */
  workspace?: string;
  maxFileBytes: number;
  voice: { adapter: AdapterBackend; keyName: string; hasKey: boolean; inputRate: number };
}

export interface Settings {
  /** Those of the catalogue whose key is set. */
  models: string[];
  /** One that is not set has no `source`. */
  keys: { name: string; source?: "agent" | "home" | "shell" }[];
  addedFolders: string[];
}

export type { AgentChange, MemoryChange };

export interface Memory {
  changes: MemoryChange[];
  /** What the files hold now. */
  entries: { text: string; isCommitted: boolean }[];
}

export interface History {
  changes: AgentChange[];
  uncommitted: string[];
  isEditable: boolean;
}

export type FileDiff = ShownChange & { path: string };
/** `link` is its file's path for the Files page. */
export type FileProblem = ValidationProblem & { link: string };

/** Here and below, `file` is a path for the Files page. */
export type MemoryEntry = StoredEntry & { file?: string };
export type Skill = SkillInfo;
export type Workflow = WorkflowInfo;

export interface WorkflowRun {
  id: string;
  name: string;
  startedAt: string;
  steps: Omit<StepResult, "outputs">[];
  state: "running" | "done" | "failed";
  /** The end of its steps, calls and warnings. */
  log: string;
  question?: { id: number; text: string; tool?: string | null; args?: Args | null } & ShownChange;
  answer?: string;
}

export type { EvalCaseInfo, EvalCaseReport, EvalHistoryPoint, EvalOverview, EvalReport, EvalRun };

/** The eval that the server runs, or ran last. */
export interface EvalActivity {
  isRunning: boolean;
  progress?: EvalProgress;
  warnings: string[];
  /** Why it gave no report. */
  error?: string;
}

export interface TelegramStatus {
  hasToken: boolean;
  /** The bot's, once Telegram has been reached. */
  username?: string;
  /** Why it gets no messages. */
  problem?: string;
  owner: string;
  allowed: string;
  /** The strangers who have a pairing code. */
  requests: { code: string; id: number; name: string }[];
  paired: { id: number; name: string }[];
}

export type { McpServerStatus };
export type McpOverview = { servers: McpServerStatus[]; warnings: string[] };
/** The last sign-in to an MCP server. It has a `url` while it waits for the user. */
export type McpSignIn = { name?: string; url?: string; error?: string; finishedAt?: number };

export type Job = ScheduleStatus & { isRunning: boolean };

export interface FolderEntry {
  name: string;
  isFolder: boolean;
  size: number;
}

export type Opened =
  | { kind: "folder"; entries: FolderEntry[]; total: number }
  | { kind: "text"; text: string; version: string; isMasked: boolean }
  | { kind: "image" | "binary" | "large"; size: number };
