// The replies of `src/service/`, under the names of their Rust types.

import type { Schedule } from "../index.js";

export type ErrorKind =
  | "usage"
  | "not_found"
  | "invalid_agent"
  | "conflict"
  | "auth"
  | "unavailable"
  | "context_overflow"
  | "model_refused"
  | "no_answer"
  | "turn_limit"
  | "budget"
  | "blocked"
  | "aborted"
  | "storage"
  | "internal"
  | "failed";

export interface AgentFolders {
  agent: string;
  workspace: string;
  state: string;
  learning: string;
  isFetched: boolean;
}

export interface CatalogModel {
  name: string;
  keyVariable: string;
  hasKey: boolean;
  isLegacy: boolean;
}

export interface PartInfo {
  name: string;
  description: string;
  file: string;
  origin: string;
}

export interface SkillInfo extends PartInfo {
  confidence: number | null;
}

export interface AgentInfo {
  name: string;
  version: string;
  description: string;
  dir: string;
  workspace: string;
  stateDir: string;
  model: string | null;
  fallback: string[];
  skills: SkillInfo[];
  workflows: PartInfo[];
  subAgents: PartInfo[];
  warnings: string[];
  commit?: string;
}

export interface ValidationProblem {
  file: string;
  line: number;
  severity: "error" | "warning";
  message: string;
  fix: string;
}

export interface Validation {
  valid: boolean;
  problems: ValidationProblem[];
}

export interface SessionInfo {
  id: string;
  agent: string;
  kind: string;
  title: string | null;
  startedAt: string;
  updatedAt: string;
  bytes: number;
  running: boolean;
  forkedFrom: string | null;
  file: string;
  workspace: string;
}

export interface SessionDetails extends SessionInfo {
  turns: number;
  costUsd: number;
  costUnknown?: boolean;
  entries: Record<string, unknown>[];
}

export interface MemoryChange {
  commit: string;
  date: string;
  author: string;
  subject: string;
  session: string | null;
  model: string | null;
  turn: number | null;
  added: string[];
  removed: string[];
  isProject?: boolean;
  historyStartsHere?: boolean;
}

export interface MemoryEntry {
  path: string;
  line: number | null;
  text: string;
  commit: string | null;
  date?: string;
  author?: string;
  subject?: string;
  session: string | null;
  model: string | null;
  turn: number | null;
  prompt: string | null;
  olderThanHistory?: boolean;
}

export interface WorkflowInput {
  name: string;
  description: string;
  default: string;
  isRequired: boolean;
}

export interface WorkflowInfo extends PartInfo {
  inputs: WorkflowInput[];
  steps: string[];
}

export interface StepResult {
  id: string;
  status: "done" | "skipped" | "failed";
  output: string;
  outputs: Record<string, unknown>;
}

export interface WorkflowResult {
  steps: StepResult[];
  outputs: Record<string, unknown>;
}

export interface ScheduleStatus extends Schedule {
  file: string;
  problem: string | null;
  nextRunAt: string | null;
  lastAnswer: string | null;
}
