// `openAgent()`: the service layer as methods. `src/node/service.rs` is the other side.

const { failure, messageOf } = require("../engine/errors.js");
const { call } = require("../engine/calls.js");
const { envJson } = require("../engine/json.js");
const { describeUser, hasStore, storeServers } = require("./users.js");

/**
 * @import { AgentOptions, EvalOptions, RunOptions, WorkflowOptions, ScheduleOptions } from "../../index"
 * @import { Servers } from "../engine/protocol"
 */

const LOCATION = ["agent", "cwd", "stateDir", "dir", "ref", "env"];

const EVAL = [
  "cases",
  "judge",
  "repeat",
  "jobs",
  "maxBudgetUsd",
  "maxBudgetTokens",
  "sandbox",
  "fresh",
];
const REPORT_FILES = ["junit", "markdown"];
/** The settings of each kind of eval. */
const EVAL_SETTINGS = {
  run: [...EVAL, ...REPORT_FILES],
  diff: [...EVAL, ...REPORT_FILES, "maxRuns", "instructionsOnly"],
  bisect: [...EVAL, "maxRuns"],
  improve: [...EVAL, "maxRuns", "rounds"],
};

/** @param {string} problem */
const invalid = (problem) => failure({ kind: "usage", message: `Invalid option ${problem}` });

/** @param {AgentOptions} options */
function subjectOf({ trust, onWarning, user, store, ...location }) {
  for (const [name, value] of Object.entries(location)) {
    if (value === undefined || value === null) continue;
    // A misspelt folder would silently become the current one.
    if (!LOCATION.includes(name)) throw invalid(`${name}: openAgent has no such option`);
    if (typeof value !== "string") throw invalid(`${name}: expected a string`);
  }
  if (typeof (trust ?? true) !== "boolean") throw invalid("trust: expected true or false");
  if (onWarning && typeof onWarning !== "function") throw invalid("onWarning: expected a function");
  try {
    const subject = { ...location, user: describeUser(user), hasStore: hasStore(store) };
    return { ...subject, trust: trust ? "explicit" : trust === false ? "withheld" : undefined };
  } catch (error) {
    throw failure({ kind: "usage", message: messageOf(error) });
  }
}

/** @param {RunOptions} options */
const settingsOf = ({ model, permissionMode }) => ({ model, permissionMode });

/** @type {typeof import("../../index").openAgent} */
function openAgent(options = {}) {
  /**
   * @param {object} action
   * @param {RunOptions} [run]
   * @param {Servers} [servers]
   * @param {string} [approver]
   */
  async function send(action, run = {}, servers = {}, approver = undefined) {
    const args = {
      subject: subjectOf(options),
      settings: { ...settingsOf(run), approver },
      action,
    };
    const onWarning = run.onWarning ?? options.onWarning;
    /** @type {Servers} */
    const shared = { ...storeServers(options.store), warn: ({ text }) => onWarning?.(text) };
    return call("service", args, { ...servers, ...shared }, run.signal);
  }

  /** @type {(method: string, fields?: object) => Promise<any>} */
  const ask = (method, fields) => send({ answer: { method, ...fields } });

  /** @type {(action: object, run?: ScheduleOptions) => Promise<any>} */
  const runJobs = (action, run = {}) =>
    send(action, run, {
      announce: ({ message }) => run.onMessage?.(message),
      armed: () => run.onChange?.(),
      jobSettings: () => ({ env: JSON.parse(envJson()), settings: settingsOf(run) }),
    });

  /** @type {(name: string, run?: WorkflowOptions) => Promise<any>} */
  async function runWorkflow(name, run = {}) {
    const { canUseTool, approve, restart = false } = run;
    const inputs = Object.entries(run.inputs ?? {}).map(([input, value]) => [
      input,
      typeof value === "string" ? value : JSON.stringify(value),
    ]);
    /** @type {Servers} */
    const servers = {
      stepNote: ({ text }) => run.onProgress?.(text),
      stepResult: ({ step }) => run.onStep?.(step),
      stepMessage: ({ message }) => run.onMessage?.(message),
      approveStep({ text }, signal) {
        if (approve) return approve(text, { signal });
        if (run.permissionMode === "bypassPermissions") return true;
        throw new Error("it needs approval and there is nobody to ask. Set `approve`.");
      },
      approve: ({ callId, tool, args, change }, signal) =>
        canUseTool?.(tool, args, { signal, toolCallId: callId, ...(change && { change }) }),
    };
    const approver = canUseTool && (run.askAbout === "required" ? "person" : "callback");
    return send({ runWorkflow: { name, inputs, restart, id: run.runId } }, run, servers, approver);
  }

  /**
   * @param {{ kind: keyof typeof EVAL_SETTINGS } & Record<string, string | undefined>} job
   * @param {EvalOptions} [run]
   * @returns {Promise<any>}
   */
  async function runEvalJob(job, { model, signal, onWarning, onProgress, ...settings } = {}) {
    for (const [name, value] of Object.entries(settings)) {
      if (value === undefined || EVAL_SETTINGS[job.kind].includes(name)) continue;
      throw invalid(`${name}: the options are model, ${EVAL_SETTINGS[job.kind].join(", ")}`);
    }
    /** @type {Servers} */
    const servers = { evalProgress: ({ progress }) => onProgress?.(progress) };
    return send({ eval: { job, settings } }, { model, signal, onWarning }, servers);
  }

  /** @type {import("../../index").AgentHandle["mcpLogin"]} */
  async function mcpLogin(name, { onUrl, signal, onWarning }) {
    if (typeof onUrl !== "function") throw invalid("onUrl: expected a function");
    /** @type {Servers} */
    const servers = {
      openSignIn: ({ url, problem }, signal) =>
        onUrl(url, { signal, problem: problem ?? undefined }),
    };
    return send({ mcpLogin: { name } }, { signal, onWarning }, servers);
  }

  return {
    folders: () => ask("folders"),
    isTrusted: () => ask("isTrusted"),
    info: () => ask("info"),
    validate: () => ask("validate"),
    sessions: (which) => ask("sessions", { all: which?.all }),
    session: (id) => ask("session", { id }),
    sessionMessages: (id) => ask("sessionMessages", { id }),
    deleteUser: () => ask("deleteUser"),
    verifyAudit: () => ask("verifyAudit"),
    deleteSession: (id) => ask("deleteSession", { id }),
    history: (which) => ask("history", { limit: which?.limit }),
    uncommitted: () => ask("uncommitted"),
    changes: (commit) => ask("changes", { commit }),
    commit: (paths, subject, by) => ask("commit", { paths, subject, by }),
    revert: (commit) => ask("revert", { commit }),
    memory: () => ask("memory"),
    unforget: (commit) => ask("unforget", { commit }),
    memoryLog: (which) => ask("memoryLog", { limit: which?.limit }),
    blame: (text) => ask("blame", { text }),
    forget: (text, how) => ask("forget", { text, exact: how?.exact }),
    evals: () => ask("evals"),
    runEvals: (run) => runEvalJob({ kind: "run" }, run),
    diffEvals: (before, after, run) => runEvalJob({ kind: "diff", before, after }, run),
    bisectEvals: (good, bad, run) => runEvalJob({ kind: "bisect", good, bad }, run),
    improve: (run) => runEvalJob({ kind: "improve" }, run),
    addEval: (session, how) => ask("addEval", { session, name: how?.name }),
    evalTranscript: (id) => ask("evalTranscript", { id }),
    workflows: () => ask("workflows"),
    runWorkflow,
    schedules: () => ask("schedules"),
    createSchedule: (schedule) => ask("createSchedule", { schedule }),
    enableSchedule: (id, enabled) => ask("enableSchedule", { id, enabled }),
    deleteSchedule: (id) => ask("deleteSchedule", { id }),
    scheduleRuns: (id, which) => ask("scheduleRuns", { id, limit: which?.limit }),
    stopSchedule: (id) => ask("stopSchedule", { id }),
    runSchedule: (id, run) => runJobs({ runSchedule: { id } }, run),
    serveSchedules: (run) => runJobs({ serveSchedules: {} }, run),
    mcpServers: (run) => send({ mcpServers: {} }, run),
    mcpLogin,
    mcpLogout: (name) => send({ mcpLogout: { name } }),
    models: () => ask("models"),
    variables: () => ask("variables"),
    setModel: (model) => ask("setModel", { model }),
    setVariable: (name, value) => ask("setVariable", { name, value }),
    branch: () => ask("branch"),
    keepOutOfGit: (path) => ask("keepOutOfGit", { path }),
    chatHistory: (branch) => ask("chatHistory", { branch }),
    appendToChatHistory: (branch, message) => ask("appendToChatHistory", { branch, message }),
    voiceContext: (branch) => ask("voiceContext", { branch }),
  };
}

module.exports = { openAgent };
