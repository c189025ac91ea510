// One run of a workflow, which the core carries out while the page answers its questions.

import { randomUUID } from "node:crypto";
import { showChange } from "../chat/diff.js";
import { Failure, messageOf } from "../failure.js";

/**
 * @import { GCMessage, WorkflowOptions, WorkflowResult } from "@open-gitagent/gitagent"
 * @import { WorkflowRun } from "../../protocol.js"
 * @import { Agent } from "../agent/agent.js"
 * @typedef {NonNullable<WorkflowRun["question"]>} Question
 */

const MAX_LOG_CHARS = 20_000;

export class Run {
  /** @type {Omit<WorkflowRun, "question">} */
  #progress;
  /** @type {Map<Question, (isAllowed: boolean) => void>} The open ones. The oldest is shown. */
  #questions = new Map();
  #stopper = new AbortController();
  #agent;
  #store;

  /**
   * @param {Agent} agent
   * @param {import("./stored-runs.js").StoredRuns} store
   * @param {string} name
   * @param {WorkflowOptions} options
   */
  constructor(agent, store, name, options) {
    const startedAt = new Date().toISOString();
    this.#progress = { id: randomUUID(), name, startedAt, state: "running", log: "", steps: [] };
    this.#agent = agent;
    this.#store = store;
    this.#changed();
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
    this.#log(`You ${isAllowed ? "allowed" : "denied"}: ${question.text}`);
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
        onProgress: (line) => this.#log(line.replace("`restart: true`", 'The box "Start over"')),
        onWarning: this.#log,
        onMessage: (message) => this.#log(lineOf(message)),
        onStep: ({ id, status, output }) => {
          this.#progress.steps.push({ id, status, output });
          this.#changed();
        },
        approve:
          options.permissionMode === "bypassPermissions"
            ? undefined
            : (text, { signal }) => this.#ask({ text }, signal),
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

  /**
   * @param {Omit<Question, "id">} details
   * @param {AbortSignal} signal Withdraws the question.
   * @returns {Promise<boolean>}
   */
  #ask(details, signal) {
    return new Promise((resolve) => {
      const question = { ...details, id: Math.random() };
      const settle = (/** @type {boolean} */ isAllowed) => {
        if (this.#questions.delete(question)) this.#changed();
        resolve(isAllowed);
      };
      signal.addEventListener("abort", () => settle(false));
      this.#questions.set(question, settle);
      this.#changed();
    });
  }

  /** @param {string | undefined} line */
  #log = (line) => {
    if (!line) return;
    const log = `${this.#progress.log}${line}\n`;
    this.#progress.log = log.length > MAX_LOG_CHARS ? `… ${log.slice(-MAX_LOG_CHARS)}` : log;
    this.#changed();
  };

  #changed() {
    this.#store.save(this.#progress);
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
