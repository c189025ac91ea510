// Workflows, which the command runs while the page answers its questions.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { parse } from "yaml";
import { all } from "../agent/agent.js";
import { showChange } from "../chat/diff.js";
import { sdk } from "../core.js";
import { Failure, messageOf, optional, required, requiredName } from "../failure.js";

/**
 * @import { Workflow, WorkflowRun } from "../../protocol.js"
 * @import { Agent } from "../agent/agent.js"
 */

const MAX_FILE_BYTES = 1 << 20;
const MAX_LOG_CHARS = 20_000;
const GATE = "__approval_gate__";

class Run {
  /** @type {WorkflowRun} */
  shown = { state: "running", log: "" };
  #child;
  #announce;

  /**
   * @param {Agent} agent
   * @param {string} name
   * @param {string[]} flags
   */
  constructor(agent, name, flags) {
    this.#announce = () => agent.announce({ type: "runs_changed" });
    this.#child = agent.spawn(["workflow", "run", "--relay", ...flags], [name]);
    createInterface({ input: this.#child.stderr }).on("line", (line) => this.#hear(line));
    this.ended = this.#finish().then(() => agent.announce({ type: "files_changed" }));
  }

  /**
   * @param {unknown} id
   * @param {boolean} isAllowed
   */
  answer(id, isAllowed) {
    if (!this.shown.question || this.shown.question.id !== id)
      throw new Failure(409, "That question is no longer open.");
    this.shown.question = undefined;
    this.#child.stdin.write(isAllowed ? "yes\n" : "no\n");
    this.#announce();
  }

  stop() {
    this.#child.kill();
    return this.ended;
  }

  /** @param {string} line */
  #hear(line) {
    const question = parseQuestion(line);
    if (question) this.shown.question = { ...question, id: Math.random() };
    else this.shown.log = `${this.shown.log}${line}\n`.slice(-MAX_LOG_CHARS);
    this.#announce();
  }

  async #finish() {
    try {
      const [output, [code]] = await Promise.all([
        all(this.#child.stdout),
        once(this.#child, "close"),
      ]);
      this.shown.state = code === 0 ? "done" : "failed";
      if (code === 0) this.shown.answer = answerOf(JSON.parse(output));
    } catch (error) {
      this.shown.state = "failed";
      this.shown.log += messageOf(error);
    }
    this.shown.question = undefined;
    this.#announce();
  }
}

/**
 * @param {string} line
 * @returns {WorkflowRun["question"]}
 */
function parseQuestion(line) {
  try {
    const message = JSON.parse(line);
    if (message.type !== "question") return undefined;
    const { change, ...question } = message;
    return { ...question, ...showChange(change, question.args) };
  } catch {
    return undefined;
  }
}

/** @param {{ steps: { output: string }[], outputs: object }} report */
function answerOf({ steps, outputs }) {
  if (Object.keys(outputs).length > 0)
    return `\`\`\`json\n${JSON.stringify(outputs, null, 2)}\n\`\`\``;
  return steps.filter((step) => step.output).at(-1)?.output;
}

/**
 * A list of names, a list of maps that have a name, or a map by name.
 * @param {unknown} value
 * @returns {Record<string, unknown>[]}
 */
function named(value) {
  if (Array.isArray(value))
    return value.map((it) => (typeof it === "string" ? { name: it } : { ...it }));
  return Object.entries(Object(value)).map(([name, it]) => ({
    name,
    ...(typeof it === "object" ? it : {}),
  }));
}

/** @param {unknown} value */
const inWords = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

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
    "GET /api/workflows": () => this.#list(),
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

  /** @returns {Promise<Workflow[]>} */
  async #list() {
    /** @type {{ workflows: Omit<Workflow, "inputs" | "steps">[] }} */
    const { workflows } = await this.#agent.command(["info", ...this.#agent.envFlags]);
    return workflows.map((workflow) => ({ ...workflow, ...this.#outline(workflow.file) }));
  }

  /**
   * @param {string} file
   * @returns {Pick<Workflow, "inputs" | "steps">}
   */
  #outline(file) {
    try {
      const { inputs, steps } = parse(String(this.#agent.folder.read(file, MAX_FILE_BYTES)), {
        logLevel: "error",
      });
      return {
        inputs: named(inputs).map((input) => ({
          name: inWords(input.name),
          description: inWords(input.description),
          default: inWords(input.default),
          isRequired: input.default === undefined && input.required !== false,
        })),
        steps: named(steps).map(({ id, name, skill, tool, prompt, action }) =>
          skill === GATE ? "approval" : inWords(id || name || skill || tool || prompt || action),
        ),
      };
    } catch {
      // It is Markdown, or inherited. It still runs, and the run says what it needs.
      return { inputs: [], steps: [] };
    }
  }

  /** @param {Record<string, unknown>} fields */
  async #create(fields) {
    const { dir, folder } = this.#agent;
    const name = requiredName(fields);
    if (["yaml", "yml"].some((ending) => folder.has(`workflows/${name}.${ending}`)))
      throw new Failure(409, `There is a workflow ${name} already. Choose another name.`);
    const steps = named(fields.steps).map((step) => ({
      skill: optional(step, "skill"),
      prompt: required(step, "prompt"),
    }));
    await sdk.saveFlowDefinition(dir, {
      name,
      description: required(fields, "description"),
      steps,
    });
    this.#agent.edited();
  }

  /** @param {Record<string, unknown>} fields */
  #start(fields) {
    const { config, model, envFlags } = this.#agent;
    const name = required(fields, "name");
    if (this.#runs.get(name)?.shown.state === "running")
      throw new Failure(409, `${name} is running already.`);
    if (config.permissionMode === "plan")
      throw new Failure(403, "The server was started in plan mode, in which no workflow runs.");
    const inputs = Object.entries(Object(fields.inputs)).filter(([, value]) => value !== "");
    const flags = [
      ...envFlags,
      ...inputs.map(([input, value]) => `--input=${input}=${value}`),
      ...(model ? [`--model=${model}`] : []),
      ...(fields.restart ? ["--restart"] : []),
      ...(config.isTrusted ? [] : ["--no-trust"]),
      ...(config.permissionMode === "bypassPermissions" ? ["--yes"] : []),
    ];
    this.#runs.set(name, new Run(this.#agent, name, flags));
    this.#agent.announce({ type: "runs_changed" });
  }

  /** @param {Record<string, unknown>} fields */
  #runOf(fields) {
    const run = this.#runs.get(required(fields, "name"));
    if (!run) throw new Failure(404, "That workflow has not been started.");
    return run;
  }
}
