// Written by `npm run types` from the Rust types. Change those instead.

/**
 * A commit that changed the agent.
 */
export type AgentChange = {
/**
 * The agent's own files among those that it changed.
 */
paths: Array<string>, commit: string, date: string, author: string, subject: string, session: SessionId | null, model: string | null, turn: number | null, };

/**
 * Absolute paths.
 */
export type AgentFolders = { agent: string, workspace: string, state: string,
/**
 * Where memory and learned skills are saved: `agent`, unless that is read-only or fetched.
 */
learning: string,
/**
 * The agent was given by URL, so `agent` is a copy that an update replaces.
 */
isFetched: boolean, };

export type AgentInfo = { name: string, version: string, description: string,
/**
 * The agent's folder.
 */
dir: string, workspace: string, stateDir: string, model: string | null, fallback: Array<string>, sources: Array<SourceInfo>,
/**
 * The files of the workspace that join the prompt.
 */
instructions: Array<NamedInfo>, skills: Array<SkillInfo>, tools: Array<ToolInfo>, hooks: Array<HookInfo>, plugins: Array<PluginInfo>, mcpServers: Array<NamedInfo>, knowledge: Array<KnowledgeInfo>, examples: Array<NamedInfo>, workflows: Array<PartInfo>,
/**
 * Those of the workspace, and its `commands`, are used only once it is trusted.
 */
subAgents: Array<PartInfo>, commands: Array<PartInfo>, warnings: Array<string>,
/**
 * Set if the agent was read from a commit.
 */
commit?: string, };

export type AssistantMessage = {
/**
 * All of its text; `""` if there is none.
 */
content: string, thinking?: string,
/**
 * The id, without the provider.
 */
model: string, provider: string, stopReason: StopReason, errorMessage?: string,
/**
 * Zeros when the reply failed.
 */
usage?: Usage,
/**
 * With `outputFormat`: the final answer, parsed and checked.
 */
structuredOutput?: unknown, };

/**
 * One chain of audit records.
 */
export type AuditCheck = {
/**
 * Its file, or its log in the store.
 */
name: string,
/**
 * How many are intact.
 */
records: number,
/**
 * The line of the first that was changed, removed or inserted.
 */
faultyLine: number | null, };

/**
 * The id of a tool call, which is unique within its reply.
 */
export type CallId = string;

export type CatalogModel = {
/**
 * `provider:id`.
 */
name: string, keyVariable: string, hasKey: boolean,
/**
 * The provider may have retired it.
 */
isLegacy: boolean, };

export type ContextUse = {
/**
 * The provider's last count, plus an estimate for what came since.
 */
tokens: number, window: number, };

/**
 * The options of a session that are plain data.
 */
export type DataOptions = {
/**
 * The agent: its folder, or a git URL with an optional `#ref`. See `docs/workspaces.md`.
 */
agent?: string,
/**
 * The workspace, where tools act. Default: `dir`, else the current folder.
 */
cwd?: string,
/**
 * The folder for journals, snapshots and caches. Default: the agent's `.gitagent/`.
 */
stateDir?: string,
/**
 * Both the agent and the workspace. It must hold an `agent.yaml`. The default is the
 * workspace, where a default agent runs if there is no `agent.yaml`.
 */
dir?: string,
/**
 * Loads the agent from this commit, branch or tag. See `docs/versions.md`.
 */
ref?: string,
/**
 * Any text. That user's memory, learned skills, sessions and files are private. See `docs/users.md`.
 */
user?: string,
/**
 * With `user`: `false` keeps the agent's own memory out of the prompt and from every tool. Default: `true`.
 */
sharedMemory?: boolean,
/**
 * By provider, such as `{ openai: "…" }`. They win over every variable, and no tool gets them.
 */
apiKeys: Record<string, string>,
/**
 * `provider:id`, or `provider:id@base-url`. Wins over `agent.yaml`.
 */
model?: string,
/**
 * How hard the model thinks. Wins over `model.constraints.effort` in `agent.yaml`.
 */
effort?: Effort,
/**
 * Merged deeply into the body of each request to the preferred model's provider.
 */
providerOptions: Record<string, any>,
/**
 * Sent with each request to the preferred model's provider. A value may use `${VAR}`.
 */
headers: Record<string, string>,
/**
 * Lets the model use its provider's own web search. Wins over `model.web_search`.
 */
webSearch?: boolean,
/**
 * The name of a file `config/<env>.yaml`, not variables. Default: `GITAGENT_ENV`.
 */
env?: string,
/**
 * Replaces the whole system prompt, even when empty.
 */
systemPrompt?: string,
/**
 * Added to the system prompt after a blank line.
 */
systemPromptSuffix?: string,
/**
 * Entries as in the manifest's `mcp_servers`. They replace those of the same name.
 */
mcpServers: Record<string, Record<string, any>>,
/**
 * Leaves out all built-in tools.
 */
replaceBuiltinTools: boolean,
/**
 * Offers only the tools of these names, whatever their origin. `[]` leaves none.
 */
allowedTools?: Array<string>,
/**
 * Never offers these tools. Wins over `allowedTools`.
 */
disallowedTools: Array<string>,
/**
 * The most model replies for one prompt. Default: `runtime.max_turns`, else 200.
 */
maxTurns?: number,
/**
 * No request is made once this much is spent. Refused for a model with no known price.
 */
maxBudgetUsd?: number,
/**
 * Used in place of a new UUID. It resumes nothing.
 */
sessionId?: string,
/**
 * Goes on with a stored session: its whole id. If `sessionId` is the same, the session is
 * started if there is none. See `docs/sessions.md`.
 */
resume?: string,
/**
 * With `resume`: the answers for deferred calls, by `toolCallId`.
 */
approvals: Record<string, { behavior: "allow" | "deny", message?: string, updatedInput?: Record<string, any> }>,
/**
 * Goes on with the last session in this workspace, or starts one if there is none.
 */
continue: boolean,
/**
 * With `resume` or `continue`: goes on in a copy, under a new id.
 */
forkSession: boolean,
/**
 * `continue`, and the list of sessions, pass over a `"schedule"`. Default: `"user"`.
 */
sessionKind: "user" | "schedule",
/**
 * Asks for a final answer that is JSON of this schema. The parsed value is `structuredOutput`
 * on the last assistant message. A model that misses is asked again, twice at most.
 */
outputFormat?: OutputFormat,
/**
 * `false` writes no journal. Default: `true`.
 */
persistSession?: boolean,
/**
 * `acceptEdits`: `write` and `edit` of the project's own files need no approval. `plan`: nothing
 * may be changed. `bypassPermissions`: nothing asks. Hooks apply in every mode.
 */
permissionMode: PermissionMode,
/**
 * They join those of `agent.yaml`. See `docs/permissions.md`.
 */
permissions?: PermissionRules,
/**
 * Works in a clone, on a session branch that is pushed at the end. See `docs/repo-mode.md`.
 */
repo?: LocalRepoOptions, };

export type DeltaKind = "text" | "thinking";

/**
 * How hard a model thinks. `max` is the highest level that the model has.
 */
export type Effort = "low" | "medium" | "high" | "max";

export type ErrorKind = "usage" | "not_found" | "invalid_agent" | "conflict" | "auth" | "unavailable" | "context_overflow" | "model_refused" | "no_answer" | "turn_limit" | "budget" | "blocked" | "deferred" | "aborted" | "storage" | "internal" | "failed";

export type EvalAddedCase = { name: string,
/**
 * From the agent's folder.
 */
file: string,
/**
 * What the case lacks, or may have wrong.
 */
warnings: Array<string>, };

export type EvalBisection = {
/**
 * The first bad commit. Null if that cannot be told.
 */
commit: string | null,
/**
 * Why it cannot be told.
 */
cause: string | null,
/**
 * The commits that it may be, the likeliest first. If `commit` is set, that one alone.
 */
candidates: Array<EvalCandidate>,
/**
 * What `commit` changed in the agent.
 */
changes: Array<FileChange>,
/**
 * The case that was followed.
 */
case: string | null,
/**
 * Each case on the good and the bad commit.
 */
cases: Array<EvalCaseDiff>,
/**
 * How many commits between them do not change the agent.
 */
unchanged: number, skipped: Array<EvalSkippedCommit>, spent: EvalSpending, };

export type EvalCandidate = { commit: string, subject: string, author: string, date: string,
/**
 * The session that made it, and what the user had last said there.
 */
session: SessionId | null, prompt: string | null, probability: number, };

export type EvalCaseDiff = { verdict: EvalVerdict,
/**
 * The case on the first.
 */
before: EvalCaseReport, name: string,
/**
 * It had all its runs and no error, and its pass rate reaches its threshold.
 */
ok: boolean,
/**
 * The sum of the next three.
 */
runs: number, passed: number, failed: number, errors: number,
/**
 * Among the runs that are not errors. Null if there are none.
 */
passRate: number | null,
/**
 * Wilson's 95% interval for that rate.
 */
interval: [number, number],
/**
 * pass^1, pass^2 and so on: the chance that so many runs all pass.
 */
passK: Array<number>, threshold: number,
/**
 * This and the next two are means over the runs that are not errors.
 */
calls: number, tokens: number,
/**
 * Null if the price is not known.
 */
costUsd: number | null, results: Array<EvalRun>, };

export type EvalCaseInfo = { name: string, description: string, file: string, };

export type EvalCaseReport = { name: string,
/**
 * It had all its runs and no error, and its pass rate reaches its threshold.
 */
ok: boolean,
/**
 * The sum of the next three.
 */
runs: number, passed: number, failed: number, errors: number,
/**
 * Among the runs that are not errors. Null if there are none.
 */
passRate: number | null,
/**
 * Wilson's 95% interval for that rate.
 */
interval: [number, number],
/**
 * pass^1, pass^2 and so on: the chance that so many runs all pass.
 */
passK: Array<number>, threshold: number,
/**
 * This and the next two are means over the runs that are not errors.
 */
calls: number, tokens: number,
/**
 * Null if the price is not known.
 */
costUsd: number | null, results: Array<EvalRun>, };

export type EvalCheck = {
/**
 * Its type and value.
 */
assertion: string, passed: boolean,
/**
 * What was found, or the judge's reason.
 */
reason: string,
/**
 * The model whose opinion this is, if it is one.
 */
judge: string | null, };

export type EvalDiff = {
/**
 * No case is worse, and none was kept from a verdict by errors or by the budget.
 */
ok: boolean, before: EvalVersion, after: EvalVersion, cases: Array<EvalCaseDiff>,
/**
 * What the second version changes in the agent.
 */
changes: Array<FileChange>,
/**
 * With `instructionsOnly`, the changed files that were not used.
 */
leftOut: Array<string>, spent: EvalSpending, };

/**
 * How a commit did on all the cases of its day.
 */
export type EvalHistoryPoint = { commit: string, subject: string,
/**
 * The commit's.
 */
date: string,
/**
 * How many commits lead to it. Dates do not order commits that were rebased.
 */
depth: number,
/**
 * The agent had changes on top of the commit.
 */
isChanged: boolean, model: string, cases: number,
/**
 * The mean of the cases' pass rates.
 */
passRate: number, };

export type EvalImprovement = {
/**
 * The new branch. Null if no proposal was kept.
 */
branch: string | null,
/**
 * The failing cases whose transcripts the proposer read.
 */
shown: Array<string>,
/**
 * The failing cases that it never saw. A proposal must make one of them better.
 */
heldOut: Array<string>, proposals: Array<EvalProposal>, spent: EvalSpending, };

export type EvalOverview = { cases: Array<EvalCaseInfo>,
/**
 * What is wrong with the files of other cases.
 */
problems: Array<string>,
/**
 * Oldest commit first.
 */
history: Array<EvalHistoryPoint>,
/**
 * The last plain eval.
 */
last: EvalReport | null, };

export type EvalProgress = {
/**
 * What is being run, as a phrase.
 */
activity: string,
/**
 * The runs that are known to be needed. A comparison adds to them as it goes.
 */
planned: number, passed: number, failed: number, errors: number, };

export type EvalProposal = {
/**
 * In the model's words.
 */
summary: string,
/**
 * Null unless it was kept.
 */
commit: string | null,
/**
 * Why it was kept, or why not.
 */
reason: string, changes: Array<FileChange>,
/**
 * Empty if it was refused without a run.
 */
cases: Array<EvalCaseDiff>, };

export type EvalReport = {
/**
 * Whether every case is `ok`.
 */
ok: boolean, time: string, version: EvalVersion, cases: Array<EvalCaseReport>, spent: EvalSpending, };

export type EvalRun = {
/**
 * What `evalTranscript` takes.
 */
id: string, status: EvalStatus,
/**
 * Why it is an error, or why the agent gave no answer.
 */
cause: string | null, checks: Array<EvalCheck>, notes: Array<string>,
/**
 * Tool calls. These figures count sub-agents, and leave out judges.
 */
calls: number, tokens: number, costUsd: number, costUnknown: boolean, durationMs: number,
/**
 * The path of a Markdown file.
 */
transcript: string, };

export type EvalSettings = {
/**
 * The names of the cases to run, in which `*` stands for any text. Default: all.
 */
cases?: Array<string>,
/**
 * The model that judges `llm-rubric` and `trajectory:goal-success`. Default: the agent's.
 */
judge?: string,
/**
 * How many runs go side by side. Default: 4, or 1 on Ollama.
 */
jobs?: number,
/**
 * No request is made once all the runs together have cost this much.
 */
maxBudgetUsd?: number,
/**
 * The same in tokens, for a model with no price.
 */
maxBudgetTokens?: number,
/**
 * `false` runs tools and commands on this machine, unconfined. Default: `true`.
 */
sandbox?: boolean,
/**
 * Uses no stored result.
 */
fresh?: boolean,
/**
 * Runs of each case, in place of its own `repeat`. In a diff, the least on each side.
 */
repeat?: number,
/**
 * The most runs of a case on each side of a comparison. Default: 40.
 */
maxRuns?: number,
/**
 * Takes only the Markdown instructions from the second version, and all else from the first.
 */
instructionsOnly?: boolean,
/**
 * The most proposals. Default: 3.
 */
rounds?: number,
/**
 * Writes the report to this file as JUnit XML.
 */
junit?: string,
/**
 * Writes the report to this file as Markdown.
 */
markdown?: string, };

export type EvalSkippedCommit = { commit: string, cause: string, };

/**
 * What one command paid for, judges included.
 */
export type EvalSpending = { runs: number,
/**
 * Stored runs that were used, and not paid for again.
 */
reused: number, tokens: number, costUsd: number, costUnknown: boolean,
/**
 * The budget ran out before all runs were made.
 */
isOutOfBudget: boolean, };

export type EvalStatus = "passed" | "failed" | "error";

export type EvalVerdict = "better" | "worse" | "same" | "unsure";

export type EvalVersion = {
/**
 * As it was named, or `working tree`.
 */
label: string,
/**
 * Null for the working tree.
 */
commit: string | null, model: string, };

/**
 * The change that a `write` or an `edit` makes. Secrets are masked.
 */
export type FileChange = {
/**
 * The file behind any links: relative inside the working folder, and absolute outside it.
 */
path: string, isNew: boolean,
/**
 * Absent if the file is binary, or the change is too large to show.
 */
hunks?: Array<Hunk>, };

/**
 * An entry of a `.env` file.
 */
export type FileVariable = { name: string,
/**
 * It is not masked.
 */
value: string,
/**
 * `home` is `~/.gitagent/.env`.
 */
file: "agent" | "home", };

export type GCImage = {
/**
 * Base64.
 */
data: string, mimeType: string, };

export type GCMessage = { "type": "delta", deltaType: DeltaKind,
/**
 * The new piece only.
 */
content: string, } | { "type": "assistant" } & AssistantMessage | { "type": "tool_use", toolCallId: CallId, toolName: string,
/**
 * As the model sent them, before any hook.
 */
args: Record<string, any>, } | { "type": "tool_result", toolCallId: CallId, toolName: string, content: string, isError: boolean,
/**
 * What a `write` or an `edit` did.
 */
change?: FileChange, } | { "type": "user" } & Prompt | { "type": "system", subtype: SystemSubtype, content: string,
/**
 * `session_start`: `{ sessionId }`. `session_end`: that, and the fields of `RunResult`.
 * A model's `error`: `{ model, provider, api }`.
 * `retry`: `{ model, attempt, delayMs }`. `fallback`: `{ from, to }`.
 * `compacted`: `{ tokensBefore, tokensAfter }`.
 */
metadata?: Record<string, any>,
/**
 * Set on every `error`.
 */
errorKind?: ErrorKind, };

export type HookInfo = { event: string, script: string, description: string | null, origin: string, };

export type Hunk = {
/**
 * The number of its first line before the change, from 1.
 */
oldStart: number, newStart: number,
/**
 * Each starts with `+`, `-` or a space, and has no line ending.
 */
lines: Array<string>, };

export type JobInfo = { id: number, command: string,
/**
 * How it ended, such as `exited with code 0`. Null while it runs.
 */
ending: string | null, };

export type KeepReason = "changedAfterCrash" | "leftOutSince" | "editedSince" | "damagedCopy" | { "notRecorded": string };

/**
 * A file in which some change stays.
 */
export type KeptFile = { path: string, reason: KeepReason, };

export type KnowledgeInfo = { path: string, file: string, loaded: string, priority: string, tags: Array<string>, description: string | null, origin: string, };

/**
 * The `repo` option.
 */
export type LocalRepoOptions = { url: string,
/**
 * Default: `GITHUB_TOKEN` on GitHub, then `GIT_TOKEN`, then git's own credentials.
 */
token?: string,
/**
 * An empty folder, or a clean clone of `url`. Default: the query's `cwd` or `dir`, else a
 * temporary folder.
 */
dir?: string,
/**
 * The whole name of a branch to resume.
 */
session?: string,
/**
 * Runs the repository's hooks, tools, plugins and MCP servers. Default: `false`.
 */
trust?: boolean, };

/**
 * What the user said about the folders.
 */
export type Location = {
/**
 * The agent: a folder, or a git URL with an optional `#ref`.
 */
agent?: string,
/**
 * The workspace, where tools act. Default: `dir`, else the current folder.
 */
cwd?: string,
/**
 * The folder for journals, snapshots and caches. Default: the agent's `.gitagent/`.
 */
stateDir?: string,
/**
 * Both the agent and the workspace. `agent` and `cwd` win over it.
 */
dir?: string,
/**
 * Takes the agent as this commit, branch or tag has it.
 */
ref?: string,
/**
 * Whose private memory, skills, sessions and files are meant.
 */
user?: string, };

/**
 * A prompt of an MCP server. A message that starts with `/<name>` is replaced by it.
 */
export type McpPrompt = {
/**
 * Without the slash.
 */
name: string, description: string, arguments: Array<McpPromptArgument>, };

export type McpPromptArgument = { name: string, description: string, required: boolean, };

export type McpServerState = "connected" | "needsSignIn" | "failed";

/**
 * What came of connecting to an MCP server.
 */
export type McpServerStatus = { name: string,
/**
 * The program, or the origin and path of the URL. The rest of either may hold a key.
 */
target: string, state: McpServerState,
/**
 * Why it is not connected.
 */
problem: string | null,
/**
 * The version of MCP that it speaks with Gitagent.
 */
protocol: string | null,
/**
 * It is remote, and its entry has no `Authorization` header.
 */
canSignIn: boolean, isSignedIn: boolean, tools: Array<string>, prompts: Array<McpPrompt>, };

export type MemoryChange = { added: Array<string>, removed: Array<string>,
/**
 * It is in the project's private memory.
 */
isProject?: boolean,
/**
 * A shallow clone's history starts here, so what it changed is unknown.
 */
historyStartsHere?: boolean, commit: string, date: string, author: string, subject: string, session: SessionId | null, model: string | null, turn: number | null, };

export type MemoryEntry = { path: string,
/**
 * Null for an entry that only git's history has.
 */
line: number | null, text: string,
/**
 * Null unless the commit that added it is known. Then the fields of that commit follow.
 */
commit: string | null, date?: string, author?: string, subject?: string, session: SessionId | null, model: string | null, turn: number | null,
/**
 * What the user had last said, if the session's journal is here.
 */
prompt: string | null, olderThanHistory?: boolean, };

export type ModelUsage = { requests: number,
/**
 * Without the tokens that were read from the cache or written to it.
 */
inputTokens: number,
/**
 * With reasoning.
 */
outputTokens: number, cacheReadTokens: number, cacheWriteTokens: number,
/**
 * The sum of the four counts.
 */
totalTokens: number, costUsd: number,
/**
 * Set if the cost leaves something out: a model has no known price, or a server sent no counts.
 */
costUnknown?: boolean, };

export type NamedInfo = { name: string, };

export type Outcome = "ready" | "answered" | "blocked" | "turnLimit" | "deferred" | "failed" | "interrupted";

export type OutputFormat = { "type": "json_schema", schema: Record<string, any>, };

export type PartInfo = { name: string, description: string,
/**
 * From the agent's folder.
 */
file: string,
/**
 * `agent` for the agent's own, `workspace` for the project's, `user` for `~/.agents`.
 */
origin: string, };

/**
 * A call that waits for approval.
 */
export type PendingCall = { toolCallId: CallId, toolName: string, args: Record<string, any>, };

export type PermissionMode = "default" | "acceptEdits" | "plan" | "bypassPermissions";

/**
 * Rules such as `cli(npm test *)`, `write(src/**)` or a tool's name. Deny wins, then ask, then allow.
 */
export type PermissionRules = {
/**
 * For calls that no rule matches. With a mode, changes that it does not allow need approval.
 */
mode?: PermissionMode, allow?: Array<string>, ask?: Array<string>, deny?: Array<string>, };

/**
 * The permissions that are in force.
 */
export type PermissionSummary = {
/**
 * Null if none is set, so that calls which no rule matches run.
 */
mode: PermissionMode | null, allow: Array<string>, ask: Array<string>, deny: Array<string>,
/**
 * The calls to which the user has said "always" in this workspace.
 */
always: Array<string>, };

export type PlannedFile = { path: string, action: RewindAction,
/**
 * It changed while a command ran, so somebody else may have changed it.
 */
isByCommand: boolean, };

export type PluginInfo = { id: string, name: string, version: string | null, description: string | null, scope: string, directory: string, hasEntry: boolean, };

export type Prompt = { content: string, images?: Array<GCImage>,
/**
 * Chosen by the client. A session takes each id once, so a message can safely be sent again.
 */
promptId?: string, };

export type RewindAction = "restore" | "delete" | "create" | "merge";

/**
 * Paths count from the workspace, and are whole for a file outside it.
 */
export type RewindPlan = { target: RewindTarget,
/**
 * The start of the prompt that is the target.
 */
title: string | null, files: Array<PlannedFile>, kept: Array<KeptFile>,
/**
 * The journal is old, and has snapshots around whole prompts, not around commands.
 */
hasWholePrompts: boolean,
/**
 * Shell commands that print a file as it was before work that a crash cut off.
 */
earlierVersions: Array<string>,
/**
 * Some command's changes stay, since no snapshot was taken.
 */
lacksSnapshot: boolean,
/**
 * Some command's changes stay, since its snapshot is damaged.
 */
hasDamagedSnapshot: boolean,
/**
 * How many prompts leave the conversation.
 */
droppedPrompts: number, };

export type RewindTarget = { "prompt": number } | "undo";

export type Rewound = { plan: RewindPlan,
/**
 * Where the deleted files are, if there were any.
 */
trash: string | null,
/**
 * What the user must know about the commit of memory and skills.
 */
remarks: Array<string>, };

/**
 * How a session went.
 */
export type RunResult = {
/**
 * The answer to the last prompt; `""` if it got none.
 */
result: string,
/**
 * The last prompt failed, was blocked or was stopped, or the session failed after it.
 */
isError: boolean,
/**
 * The model's replies in this run.
 */
turns: number, costUsd: number,
/**
 * Set if `costUsd` is only the part that is known.
 */
costUnknown?: boolean,
/**
 * The kind of the error that ended the last prompt.
 */
errorKind?: ErrorKind,
/**
 * The deferred calls. `query({ resume, approvals })` answers them.
 */
pending?: Array<PendingCall>, };

/**
 * The `sandbox` option of `query()`.
 */
export type SandboxOptions = {
/**
 * Default: `"e2b"` if `E2B_API_KEY` is set, else `"local"`.
 */
provider?: SandboxProvider,
/**
 * Variables for the commands inside, which get none of the host's keys.
 */
envs?: Record<string, string>,
/**
 * Default: `false` in the local sandbox, `true` on e2b.
 */
network?: boolean,
/**
 * e2b: the VM's image.
 */
template?: string,
/**
 * e2b: the VM's lifetime in seconds. Default: 3600.
 */
timeout?: number,
/**
 * e2b: what to clone. Default: the workspace's `origin`.
 */
repository?: string,
/**
 * e2b: the git token. Default: `GITHUB_TOKEN` for GitHub, then `GIT_TOKEN`.
 */
token?: string,
/**
 * e2b: the branch to work on. Default: a new `gitagent/session-<id>`.
 */
session?: string,
/**
 * e2b: commit all changes before the push at the end. Default: `true`.
 */
autoCommit?: boolean, };

export type SandboxProvider = "e2b" | "local";

/**
 * A file under `schedules/`. Times are ISO 8601.
 */
export type Schedule = { id: string, prompt: string,
/**
 * 5 fields, or 6 with seconds first. Empty when unused.
 */
cron: string,
/**
 * A `once` job is disabled after its run.
 */
mode: ScheduleMode,
/**
 * For `once`, where it wins over `cron`.
 */
runAt?: string,
/**
 * An IANA name. Without it, times are the machine's.
 */
timezone?: string, enabled: boolean, createdAt: string,
/**
 * When the last run started.
 */
lastRunAt?: string,
/**
 * `success` or `error`.
 */
lastResult?: string, };

export type ScheduleMode = "repeat" | "once";

export type ScheduleRun = { startedAt: string, success: boolean,
/**
 * The answer, or the cause of the failure.
 */
result: string, };

export type ScheduleStatus = {
/**
 * The start of the last run's answer, or the cause of its failure.
 */
lastAnswer: string | null, file: string,
/**
 * Why its time cannot be used.
 */
problem: string | null, nextRunAt: string | null, id: string, prompt: string,
/**
 * 5 fields, or 6 with seconds first. Empty when unused.
 */
cron: string,
/**
 * A `once` job is disabled after its run.
 */
mode: ScheduleMode,
/**
 * For `once`, where it wins over `cron`.
 */
runAt?: string,
/**
 * An IANA name. Without it, times are the machine's.
 */
timezone?: string, enabled: boolean, createdAt: string,
/**
 * When the last run started.
 */
lastRunAt?: string,
/**
 * `success` or `error`.
 */
lastResult?: string, };

/**
 * What a command that is not a prompt came to.
 */
export type SessionAnswer = { "type": "switched", model: string, } | { "type": "effort", effort: Effort | null, } | { "type": "compacted", done: boolean, } | { "type": "cleared" } | { "type": "dropped" } | { "type": "permissions" } & PermissionSummary | { "type": "diff", text: string, } | { "type": "prompts", titles: Array<string>, ids: Array<string | null>, } | { "type": "plan" } & RewindPlan | { "type": "rewound" } & Rewound;

/**
 * Summaries for compaction, and failed attempts that were billed, count too.
 */
export type SessionCosts = { totalCostUsd: number,
/**
 * Set if the total is only the part that is known.
 */
costUnknown?: boolean, totalInputTokens: number, totalOutputTokens: number, totalRequests: number,
/**
 * Epoch milliseconds.
 */
startTime: number,
/**
 * By `provider:id`.
 */
modelUsage: { [key in string]: ModelUsage }, };

export type SessionDetails = { turns: number, costUsd: number, costUnknown?: boolean,
/**
 * The conversation, as `docs/sessions.md` describes its entries.
 */
entries: Record<string, any>[],
/**
 * The calls that wait for approval.
 */
pending?: Array<PendingCall>, id: SessionId, agent: string, kind: SessionKind,
/**
 * The start of the first prompt.
 */
title: string | null, startedAt: string, updatedAt: string, bytes: number, running: boolean, forkedFrom: SessionId | null, file: string,
/**
 * The folder that its tools worked in.
 */
workspace: string, };

/**
 * A session's whole id. The host may choose it, so it can be any text.
 */
export type SessionId = string;

export type SessionInfo = { id: SessionId, agent: string, kind: SessionKind,
/**
 * The start of the first prompt.
 */
title: string | null, startedAt: string, updatedAt: string, bytes: number, running: boolean, forkedFrom: SessionId | null, file: string,
/**
 * The folder that its tools worked in.
 */
workspace: string, };

/**
 * Who started a session.
 */
export type SessionKind = "user" | "sub_agent" | "workflow" | "schedule";

export type SkillInfo = { confidence: number | null, name: string, description: string,
/**
 * From the agent's folder.
 */
file: string,
/**
 * `agent` for the agent's own, `workspace` for the project's, `user` for `~/.agents`.
 */
origin: string, };

export type SourceInfo = {
/**
 * `agent`, `extends`, `dependency <name>` or `plugin <name>`.
 */
role: string, source: string, version: string | null,
/**
 * Null until it is fetched.
 */
commit: string | null, fetchedAt: string | null,
/**
 * The commit and its age, for people.
 */
state: string, };

export type StepResult = { id: string, status: "done" | "skipped" | "failed", output: string, outputs: Record<string, unknown>, };

export type StopReason = "stop" | "length" | "toolUse" | "error" | "aborted";

export type SystemSubtype = "session_start" | "session_end" | "hook_blocked" | "compliance_warning" | "error" | "warning" | "retry" | "fallback" | "compacted";

export type ToolInfo = { type: string, name: string, description: string,
/**
 * From the agent's folder.
 */
file: string,
/**
 * `agent` for the agent's own, `workspace` for the project's, `user` for `~/.agents`.
 */
origin: string, };

export type Usage = {
/**
 * Without the tokens that were read from the cache or written to it.
 */
inputTokens: number,
/**
 * With reasoning.
 */
outputTokens: number, cacheReadTokens: number, cacheWriteTokens: number,
/**
 * The sum of the four counts.
 */
totalTokens: number, costUsd: number,
/**
 * Set if the cost leaves something out: a model has no known price, or a server sent no counts.
 */
costUnknown?: boolean, };

export type Validation = {
/**
 * No problem is an error.
 */
valid: boolean, problems: Array<ValidationProblem>, };

export type ValidationProblem = { file: string, line: number, severity: "error" | "warning", message: string, fix: string, };

export type WorkflowInfo = { inputs: Array<WorkflowInput>,
/**
 * A label for each step. A Markdown workflow has none.
 */
steps: Array<string>, name: string, description: string,
/**
 * From the agent's folder.
 */
file: string,
/**
 * `agent` for the agent's own, `workspace` for the project's, `user` for `~/.agents`.
 */
origin: string, };

export type WorkflowInput = { name: string, description: string,
/**
 * As text, and empty if there is none.
 */
default: string, isRequired: boolean, };

export type WorkflowResult = { steps: Array<StepResult>,
/**
 * The outputs that the workflow declares.
 */
outputs: Record<string, unknown>, };
