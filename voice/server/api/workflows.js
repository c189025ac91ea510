// Workflows, which the core runs while the page answers its questions.

import { showChange } from "../chat/diff.js";
import { sdk } from "../core.js";
import { Failure, messageOf, optional, required, requiredName } from "../failure.js";

/**
 * @import { GCMessage, WorkflowOptions, WorkflowResult } from "@open-gitagent/gitagent"
 * @import { WorkflowRun } from "../../protocol.js"
 * @import { Agent } from "../agent/agent.js"
 * @typedef {NonNullable<WorkflowRun["question"]>} Question
 */

const MAX_LOG_CHARS = 20_000;
/** At a gate, silence for this long is a refusal. */
const PATIENCE_MINUTES = 5;

class Run {
  /** @type {Omit<WorkflowRun, "question">} */
  #progress = { state: "running", log: "" };
  /** @type {Map<Question, (isAllowed: boolean) => void>} The open ones. The oldest is shown. */
  #questions = new Map();
  #stopper = new AbortController();
  #agent;

  /**
   * @param {Agent} agent
   * @param {string} name
   * @param {WorkflowOptions} options
   */
  constructor(agent, name, options) {
    this.#agent = agent;
    this.ended = this.#run(name, options);
  }

  /** @returns {WorkflowRun} */
  get shown() {
    const [question] = this.#questions.keys();
    return { ...this.#progress, question };
  }

  /**
   * @param {unknown} id
   * @param {boolean} isAllowed
   */
  answer(id, isAllowed) {
    const { question } = this.shown;
    if (!question || question.id !== id) throw new Failure(409, "That question is no longer open.");
    this.#questions.get(question)?.(isAllowed);
  }

  stop() {
    this.#stopper.abort();
    return this.ended;
  }

  /**
   * @param {string} name
   * @param {WorkflowOptions} options
   */
  async #run(name, options) {
    try {
      const result = await this.#agent.service.runWorkflow(name, {
        ...options,
        signal: this.#stopper.signal,
        onProgress: this.#log,
        onWarning: this.#log,
        onMessage: (message) => this.#log(lineOf(message)),
        approve: options.permissionMode === "bypassPermissions" ? undefined : this.#approveGate,
        askAbout: "required",
        canUseTool: async (tool, args, { signal, change }) => {
          const text = `${tool} needs your approval`;
          return (await this.#ask({ text, tool, args, ...showChange(change, args) }, signal))
            ? { behavior: "allow" }
            : { behavior: "deny", message: "the user said no" };
        },
      });
      Object.assign(this.#progress, { state: "done", answer: answerOf(result) });
    } catch (error) {
      this.#progress.state = "failed";
      this.#log(this.#stopper.signal.aborted ? "Stopped." : messageOf(error));
    }
    this.#questions.clear();
    this.#changed();
    this.#agent.announce({ type: "files_changed" });
  }

  /** @type {NonNullable<WorkflowOptions["approve"]>} */
  #approveGate = async (text, { signal }) => {
    const patience = AbortSignal.timeout(PATIENCE_MINUTES * 60_000);
    const isAllowed = await this.#ask({ text }, signal, patience);
    if (patience.aborted) throw new Error(`nobody approved it in ${PATIENCE_MINUTES} minutes.`);
    return isAllowed;
  };

  /**
   * @param {Omit<Question, "id">} details
   * @param {AbortSignal[]} signals Each withdraws the question.
   * @returns {Promise<boolean>}
   */
  #ask(details, ...signals) {
    return new Promise((resolve) => {
      const question = { ...details, id: Math.random() };
      const settle = (/** @type {boolean} */ isAllowed) => {
        if (this.#questions.delete(question)) this.#changed();
        resolve(isAllowed);
      };
      for (const signal of signals) signal.addEventListener("abort", () => settle(false));
      this.#questions.set(question, settle);
      this.#changed();
    });
  }

  /** @param {string | undefined} line */
  #log = (line) => {
    if (!line) return;
    this.#progress.log = `${this.#progress.log}${line}\n`.slice(-MAX_LOG_CHARS);
    this.#changed();
  };

  #changed() {
    this.#agent.announce({ type: "runs_changed" });
  }
}

/**
 * The run's answer and its failure are shown at its end.
 * @param {GCMessage} message
 */
function lineOf(message) {
  const NOTICES = ["warning", "compliance_warning", "retry", "fallback"];
  if (message.type === "tool_use") return `Calling ${message.toolName}`;
  if (message.type === "tool_result" && message.isError) return message.content;
  if (message.type === "system" && NOTICES.includes(message.subtype)) return message.content;
  return undefined;
}

/** @param {WorkflowResult} result */
function answerOf({ steps, outputs }) {
  if (Object.keys(outputs).length > 0)
    return `\`\`\`json\n${JSON.stringify(outputs, null, 2)}\n\`\`\``;
  return steps.filter((step) => step.output).at(-1)?.output;
}

export class Workflows {
  /** @type {Map<string, Run>} The last run of each. */
  #runs = new Map();
  #agent;

  /** @param {Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  /** @type {import("../http/handler.js").Routes} */
  routes = {
    "GET /api/workflows": async () =>
      (await this.#agent.service.workflows()).map(this.#agent.files.link),
    "POST /api/workflows": (fields) => this.#create(fields),
    "GET /api/workflows/runs": () =>
      Object.fromEntries([...this.#runs].map(([name, run]) => [name, run.shown])),
    "POST /api/workflows/run": (fields) => this.#start(fields),
    "POST /api/workflows/stop": (fields) => this.#runOf(fields).stop(),
    "POST /api/workflows/answer": (fields) =>
      this.#runOf(fields).answer(fields.question, fields.isAllowed === true),
  };

  stop() {
    return Promise.all([...this.#runs.values()].map((run) => run.stop()));
  }

  /** @param {Record<string, unknown>} fields */
  async #create(fields) {
    const { folders, files } = this.#agent;
    const name = requiredName(fields);
    files.agent.checkWritable();
    if (["yaml", "yml"].some((ending) => files.agent.has(`workflows/${name}.${ending}`)))
      throw new Failure(409, `There is a workflow ${name} already. Choose another name.`);
    const steps = [fields.steps ?? []].flat().map((step) => ({
      skill: optional(Object(step), "skill"),
      prompt: required(Object(step), "prompt"),
    }));
    const description = required(fields, "description");
    await sdk.saveFlowDefinition(folders.agent, { name, description, steps });
    this.#agent.edited();
  }

  /** @param {Record<string, unknown>} fields */
  #start(fields) {
    const {
      model,
      config: { permissionMode },
    } = this.#agent;
    const name = required(fields, "name");
    if (this.#runs.get(name)?.shown.state === "running")
      throw new Failure(409, `${name} is running already.`);
    if (permissionMode === "plan")
      throw new Failure(403, "The server was started in plan mode, in which no workflow runs.");
    const filled = Object.entries(Object(fields.inputs)).filter(([, value]) => value !== "");
    const [inputs, restart] = [Object.fromEntries(filled), Boolean(fields.restart)];
    this.#runs.set(name, new Run(this.#agent, name, { inputs, restart, model, permissionMode }));
    this.#agent.announce({ type: "runs_changed" });
  }

  /** @param {Record<string, unknown>} fields */
  #runOf(fields) {
    const run = this.#runs.get(required(fields, "name"));
    if (!run) throw new Failure(404, "That workflow has not been started.");
    return run;
  }
}
