// What the page and the server say to each other. Both ship in this package, so it has no version.

import type {
  AdapterBackend,
  ClientAudioMessage,
  ClientVideoFrameMessage,
  Schedule,
  ServerAudioDelta,
  ServerError,
  ServerFilesChanged,
  ServerInterrupt,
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
  result?: string;
}

export interface Approval extends ShownChange {
  kind: "approval";
  name: string;
  args: Args;
}

export interface Notice {
  kind: "notice";
  level: "info" | "warning" | "error";
  text: string;
}

export type Content = Prompt | Reply | Speech | ToolCall | Approval | Notice;
/** One row of a chat. */
export type Item = Content & { id: number };

export interface ChatStatus {
  isBusy: boolean;
  mode: Mode;
  costUsd: number;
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
  | { type: "answer"; item: number; isAllowed: boolean }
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
  | { type: "chats_changed" }
  | { type: "runs_changed" }
  | ServerFilesChanged
  | ServerAudioDelta
  | ServerInterrupt
  | ServerError;

export interface Overview {
  name: string;
  description: string;
  model: string | null;
  /** Why the agent cannot be loaded. */
  problem?: string;
  isTrusted: boolean;
  maxFileBytes: number;
  voice: { adapter: AdapterBackend; keyName: string; hasKey: boolean; inputRate: number };
}

export interface Settings {
  /** Those of the catalogue whose key is set. */
  models: string[];
  keys: { name: string; isSet: boolean }[];
}

export interface MemoryChange {
  commit: string;
  date: string;
  author: string;
  subject: string;
  session: string | null;
  model: string | null;
  added: string[];
  removed: string[];
}

/** It has the fields of its change, unless it is not committed yet. */
export interface MemoryEntry extends Partial<Omit<MemoryChange, "commit">> {
  path: string;
  line: number;
  text: string;
  commit: string | null;
  prompt?: string | null;
}

export interface Skill {
  name: string;
  description: string;
  file: string;
  /** `agent` for its own. */
  origin: string;
  confidence: number | null;
}

export interface Workflow {
  name: string;
  description: string;
  file: string;
  origin: string;
  inputs: { name: string; description: string; default: string; isRequired: boolean }[];
  steps: string[];
}

export interface WorkflowRun {
  state: "running" | "done" | "failed";
  /** The end of what the command has printed. */
  log: string;
  question?: { id: number; text: string; tool?: string | null; args?: Args | null } & ShownChange;
  answer?: string;
}

export interface Job extends Schedule {
  file: string;
  nextRunAt: string | null;
  problem: string | null;
  isRunning: boolean;
  lastAnswer?: string;
}

export interface FolderEntry {
  name: string;
  isFolder: boolean;
  size: number;
}

export type Opened =
  | { kind: "folder"; entries: FolderEntry[]; total: number }
  | { kind: "text"; text: string; version: string; isMasked: boolean }
  | { kind: "image" | "binary" | "large"; size: number };
