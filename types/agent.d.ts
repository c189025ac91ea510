import type {
  GCMessage,
  QueryOptions,
  Schedule,
  ScheduleMessage,
  ServerMessage,
} from "../index.js";
import type {
  AgentChange,
  AgentFolders,
  AgentInfo,
  AuditCheck,
  CatalogModel,
  EvalAddedCase,
  EvalBisection,
  EvalDiff,
  EvalImprovement,
  EvalOverview,
  EvalProgress,
  EvalReport,
  EvalSettings,
  FileChange,
  FileVariable,
  McpServerStatus,
  MemoryChange,
  MemoryEntry,
  ScheduleRun,
  ScheduleStatus,
  SessionDetails,
  SessionInfo,
  StepResult,
  Validation,
  WorkflowInfo,
  WorkflowResult,
} from "./generated.js";

export type {
  AgentChange,
  AgentFolders,
  AgentInfo,
  AuditCheck,
  CatalogModel,
  EvalAddedCase,
  EvalBisection,
  EvalCandidate,
  EvalCaseDiff,
  EvalCaseInfo,
  EvalCaseReport,
  EvalCheck,
  EvalDiff,
  EvalHistoryPoint,
  EvalImprovement,
  EvalOverview,
  EvalProgress,
  EvalProposal,
  EvalReport,
  EvalRun,
  EvalVerdict,
  FileVariable,
  MemoryChange,
  MemoryEntry,
  PartInfo,
  ScheduleRun,
  ScheduleStatus,
  SessionDetails,
  SessionInfo,
  SkillInfo,
  StepResult,
  Validation,
  ValidationProblem,
  WorkflowInfo,
  WorkflowInput,
  WorkflowResult,
} from "./generated.js";

/**
 * An agent's sessions, memory, workflows, schedules and settings, without a conversation. It never
 * throws and holds nothing open: each call reads the files and `process.env` afresh, and rejects
 * with a `GitagentError`.
 */
export function openAgent(options?: AgentOptions): AgentHandle;

/** Which agent {@link openAgent} opens, and where it works. */
export interface AgentOptions {
  /** A folder, or a git URL with an optional `#ref`, which the first call fetches. */
  agent?: string;
  /** The workspace. Default: `dir`, else the current folder. */
  cwd?: string;
  /** The folder for journals, snapshots and caches. Default: the agent's `.gitagent/`. */
  stateDir?: string;
  /** Both the agent and the workspace. `agent` and `cwd` win over it. */
  dir?: string;
  /** Takes the agent as this commit, branch or tag has it. */
  ref?: string;
  /** The name of a file `config/<env>.yaml`. */
  env?: string;
  /** Sessions and memory are then this user's. */
  user?: string;
  /** As in {@link QueryOptions}. */
  store?: QueryOptions["store"];
  /** As in {@link QueryOptions}. */
  trust?: boolean;
  /** Hears of what was skipped, such as a file that cannot be read. */
  onWarning?: (text: string) => void;
}

/**
 * What {@link openAgent} returns. Its methods do what the commands of `gitagent` do, and return data.
 */
export interface AgentHandle {
  /** Needs no agent that loads. */
  folders(): Promise<AgentFolders>;
  /** Whether a session would run the agent's hooks, tools, plugins and servers. */
  isTrusted(): Promise<boolean>;
  /** What the agent loads, its skills included. Runs nothing of it. */
  info(): Promise<AgentInfo>;
  /** The problems in the agent's files, as `gitagent validate` reports them. */
  validate(): Promise<Validation>;

  /** This workspace's conversations, newest first. With `all`, every session of the agent. */
  sessions(which?: { all?: boolean }): Promise<SessionInfo[]>;
  /** The id is matched whole. */
  session(id: string): Promise<SessionDetails>;
  /** As `getSessionMessages`. */
  sessionMessages(id: string): Promise<GCMessage[]>;
  /** As `deleteUser`, for {@link AgentOptions.user}. */
  deleteUser(): Promise<void>;
  /** Checks the audit records of the user, or else of the agent. */
  verifyAudit(): Promise<AuditCheck[]>;
  /** Gives what was deleted: the session, and those of its sub-agents. */
  deleteSession(id: string): Promise<SessionInfo[]>;

  /** The commits that changed the agent's own files, other than its memory. Newest first. */
  history(which?: { limit?: number }): Promise<AgentChange[]>;
  /** Those of its files that differ from the last commit. */
  uncommitted(): Promise<string[]>;
  /** The lines that a commit of {@link history} changed. With no commit, those that are not committed. */
  changes(commit?: string): Promise<FileChange[]>;
  /**
   * Commits the changes in and under `paths`, as far as they are to the agent's own files or its
   * `memory/`, and gives those files. `by` names the session that made them.
   */
  commit(
    paths: string[],
    subject: string,
    by?: { session: string; model: string },
  ): Promise<string[]>;
  /** Takes a commit of {@link history} back by a new one. If a later change is in the way, it changes nothing. */
  revert(commit: string): Promise<string[]>;

  /** All entries, each with the commit that added it, and with no `prompt`. */
  memory(): Promise<MemoryEntry[]>;
  /** Newest first. */
  memoryLog(which?: { limit?: number }): Promise<MemoryChange[]>;
  /** The entries that hold `text`, each with the commit and the prompt that added it. */
  blame(text: string): Promise<MemoryEntry[]>;
  /** Removes the entries that hold `text` as whole words, or with `exact` that are it. */
  forget(text: string, how?: { exact?: boolean }): Promise<MemoryEntry[]>;
  /** Brings back what the `forget` of this commit removed. */
  unforget(commit: string): Promise<void>;

  /** The cases, their pass rates by commit, and the last report. See `docs/evals.md`. */
  evals(): Promise<EvalOverview>;
  /** Runs the cases. A case that fails does not reject: see the report's `ok`. */
  runEvals(options?: EvalOptions<"junit" | "markdown">): Promise<EvalReport>;
  /** Each side is a commit, or a model as `provider:id`. The second is by default the working tree. */
  diffEvals(
    before: string,
    after?: string,
    options?: EvalOptions<"junit" | "markdown" | "maxRuns" | "instructionsOnly">,
  ): Promise<EvalDiff>;
  /** Finds the commit that broke a case. `bad` is by default `HEAD`. */
  bisectEvals(good: string, bad?: string, options?: EvalOptions<"maxRuns">): Promise<EvalBisection>;
  /** Puts the proposals that help on a new branch. It needs `maxBudgetUsd` or `maxBudgetTokens`. */
  improve(options: EvalOptions<"maxRuns" | "rounds">): Promise<EvalImprovement>;
  /** Writes a case from a stored session, and commits nothing. */
  addEval(session: string, how?: { name?: string }): Promise<EvalAddedCase>;
  /** A run's transcript, as Markdown. */
  evalTranscript(id: string): Promise<string>;

  /** The agent's workflows. See `docs/workflows.md`. */
  workflows(): Promise<WorkflowInfo[]>;
  /** Goes on from the step at which a run of the last day stopped, unless `restart` is set. */
  runWorkflow(name: string, options?: WorkflowOptions): Promise<WorkflowResult>;

  /** The agent's schedules. See `docs/schedules.md`. */
  schedules(): Promise<ScheduleStatus[]>;
  /** Rejects if the id is taken, or if the time cannot be used. */
  createSchedule(schedule: Pick<Schedule, "id" | "prompt"> & Partial<Schedule>): Promise<void>;
  /** Turns a schedule on or off. */
  enableSchedule(id: string, enabled: boolean): Promise<void>;
  /** Also stops its run. */
  deleteSchedule(id: string): Promise<void>;
  /** Newest first. */
  scheduleRuns(id: string, which?: { limit?: number }): Promise<ScheduleRun[]>;
  /** Stops the job's run, if it has one, in whichever process that is. */
  stopSchedule(id: string): Promise<void>;
  /** Runs a job now, enabled or not, and gives whether it succeeded. */
  runSchedule(id: string, options?: ScheduleOptions): Promise<boolean>;
  /**
   * Runs the jobs on time until `signal` aborts, following changes to their files. Each job reads
   * `process.env` and these options afresh.
   */
  serveSchedules(options?: ScheduleOptions): Promise<void>;

  /** Connects to each trusted MCP server, which starts those that are programs, and closes it. */
  mcpServers(options?: Pick<RunOptions, "signal" | "onWarning">): Promise<McpServerStatus[]>;
  /** Resolves once the user has signed in to that server. See `docs/mcp.md`. */
  mcpLogin(name: string, options: McpLoginOptions): Promise<void>;
  /** Deletes the server's tokens, and says whether it had any. */
  mcpLogout(name: string): Promise<boolean>;

  /** The catalogue. */
  models(): Promise<CatalogModel[]>;
  /** Sets the preferred model in `agent.yaml`, and keeps the rest of that file. */
  setModel(model: string): Promise<void>;
  /** What the agent's `.env` and `~/.gitagent/.env` set, whether or not `process.env` wins over it. */
  variables(): Promise<FileVariable[]>;
  /** Sets a variable in the agent's `.env`, or with `null` removes it. Git must not track that file. */
  setVariable(name: string, value: string | null): Promise<void>;

  /** The branch that the workspace has checked out, if it has one. */
  branch(): Promise<string | undefined>;
  /** Makes git ignore a file under {@link AgentFolders.learning}, and changes no tracked file. */
  keepOutOfGit(path: string): Promise<void>;
  /** As `loadHistory`, for this workspace and state folder. */
  chatHistory(branch: string): Promise<ServerMessage[]>;
  /** As `appendMessage`, for this workspace and state folder. */
  appendToChatHistory(branch: string, message: ServerMessage): Promise<void>;
  /** As `getVoiceContext`, for this workspace and state folder. */
  voiceContext(branch: string): Promise<string>;
}

/** For the sessions that a workflow or a schedule starts. */
export interface RunOptions extends Pick<QueryOptions, "model" | "permissionMode"> {
  /** Stops the work in hand. The promise settles once that has wound down. */
  signal?: AbortSignal;
  /** Used in place of {@link AgentOptions.onWarning}. */
  onWarning?: (text: string) => void;
}

/** The options of {@link AgentHandle.mcpLogin}. */
export interface McpLoginOptions extends Pick<RunOptions, "signal" | "onWarning"> {
  /**
   * Takes the user to this http or https address. If their browser is on another machine, resolve
   * to the address at which it ended. `signal` aborts once that is no longer needed. After a wrong
   * address it is called again with the `problem`, and should only ask again, up to 20 times in all.
   */
  onUrl(url: string, context: { signal: AbortSignal; problem?: string }): unknown;
}

/** The settings that only some kinds of eval take. */
type EvalExtra = "junit" | "markdown" | "maxRuns" | "instructionsOnly" | "rounds";

/** `Extra` names the settings that only some kinds of eval take. */
export type EvalOptions<Extra extends EvalExtra = never> = Omit<RunOptions, "permissionMode"> &
  Omit<EvalSettings, Exclude<EvalExtra, Extra>> & {
    /** Called before and after each run. */
    onProgress?: (progress: EvalProgress) => void;
  };

/** The options of {@link AgentHandle.runWorkflow}. */
export interface WorkflowOptions extends RunOptions, Pick<QueryOptions, "canUseTool" | "askAbout"> {
  /** The values of the workflow's `inputs`. */
  inputs?: Record<string, string | number | boolean | object>;
  /** Starts at the first step, even if an earlier run stopped part of the way through. */
  restart?: boolean;
  /** With a `store`: a call with the same id goes on with that run, on any machine, and repeats nothing. */
  runId?: string;
  /** Answers the approval gates. Without it they refuse, except in the mode `bypassPermissions`. */
  approve?: (text: string, context: { signal: AbortSignal }) => boolean | Promise<boolean>;
  /** Hears a line as each step starts, is skipped or is tried again. */
  onProgress?: (text: string) => void;
  /** Hears each step's result, also of those that an earlier run finished. */
  onStep?: (step: StepResult) => void;
  /** Hears the messages of each step's session, without the deltas. */
  onMessage?: (message: GCMessage) => void;
}

/** The options of {@link AgentHandle.runSchedule} and {@link AgentHandle.serveSchedules}. */
export interface ScheduleOptions extends RunOptions {
  /** Hears each job's start and result. */
  onMessage?: (message: ScheduleMessage) => void;
  /** Called once the scheduler has started, and whenever the jobs' times change. */
  onChange?: () => void;
}
