import { sdk } from "../core.js";
import { Failure } from "../failure.js";
import { count, optional, required, requiredName } from "../http/fields.js";
import { StoredRuns } from "./stored-runs.js";
import { Run } from "./workflow-run.js";

/** @import { WorkflowRun } from "../../protocol.js" */

const GATE = "__approval_gate__";
const CUT_OFF = "The server that ran it has stopped, or is another one.\n";

export class Workflows {
  /** @type {Map<string, Run>} The last run of each in this server. */
  #runs = new Map();
  #stored;
  #agent;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
    this.#stored = new StoredRuns(agent);
  }

  /** @type {import("../http/handler.js").Routes} */
  routes = {
    "GET /api/workflows": async () =>
      (await this.#agent.service.workflows()).map(this.#agent.files.link),
    "POST /api/workflows": (fields) => this.#create(fields),
    "DELETE /api/workflows": (fields) => this.#delete(required(fields, "name")),
    "GET /api/workflows/waiting": () =>
      [...this.#runs].filter(([, run]) => run.shown.question).map(([name]) => name),
    "GET /api/workflows/runs": (fields) =>
      this.#list(required(fields, "name"), count(fields, "limit")),
    "POST /api/workflows/run": (fields) => void this.start(fields),
    "POST /api/workflows/stop": (fields) => this.#runOf(fields).stop(),
    "POST /api/workflows/answer": (fields) =>
      this.#runOf(fields).answer(fields.question, fields.isAllowed === true),
  };

  get runs() {
    return [...this.#runs.values()];
  }

  stop() {
    return Promise.all(this.runs.map((run) => run.stop()));
  }

  /** @type {(name: string, limit: number) => WorkflowRun[]} Newest first. */
  #list(name, limit) {
    const own = this.#runs.get(name)?.shown;
    const others = this.#stored.of(name, limit).filter(({ id }) => id !== own?.id);
    /** @type {WorkflowRun[]} */
    const ended = others.map((run) =>
      run.state === "running" ? { ...run, state: "failed", log: run.log + CUT_OFF } : run,
    );
    return [...(own ? [own] : []), ...ended].slice(0, limit);
  }

  /** @param {Record<string, unknown>} fields */
  async #create(fields) {
    const { folders, files } = this.#agent;
    const name = requiredName(fields);
    files.agent.checkWritable();
    if (["yaml", "yml"].some((ending) => files.agent.has(`workflows/${name}.${ending}`)))
      throw new Failure(409, `There is a workflow ${name} already. Choose another name.`);
    const steps = [fields.steps ?? []].flat().flatMap((given) => {
      const [skill, prompt] = [optional(Object(given), "skill"), required(Object(given), "prompt")];
      const gate = { skill: GATE, prompt: `The next step is: ${prompt}` };
      return [...(Object(given).asksFirst === true ? [gate] : []), { skill, prompt }];
    });
    const description = required(fields, "description");
    await sdk.saveFlowDefinition(folders.agent, { name, description, steps });
    return this.#agent.commit(`workflows/${name}.yaml`, `Add the workflow ${name}`);
  }

  /** @param {string} name */
  async #delete(name) {
    const { service, files } = this.#agent;
    const own = (await service.workflows()).filter(({ origin }) => origin === "agent");
    const file = own.find((it) => it.name === name)?.file;
    if (!file) throw new Failure(404, `The agent has no workflow ${name} of its own.`);
    files.agent.remove(file);
    await this.#runs.get(name)?.stop();
    this.#runs.delete(name);
    this.#stored.delete(name);
    return this.#agent.commit(file, `Delete the workflow ${name}`);
  }

  /** @param {Record<string, unknown>} fields */
  start(fields) {
    const { model, config } = this.#agent;
    const { permissionMode } = config;
    const name = required(fields, "name");
    if (this.#runs.get(name)?.shown.state === "running")
      throw new Failure(409, `${name} is running already.`);
    if (permissionMode === "plan")
      throw new Failure(403, "The server was started in plan mode, in which no workflow runs.");
    const filled = Object.entries(Object(fields.inputs)).filter(([, value]) => value !== "");
    const [inputs, restart] = [Object.fromEntries(filled), Boolean(fields.restart)];
    const options = { inputs, restart, model, permissionMode };
    const run = new Run(this.#agent, this.#stored, name, options);
    this.#runs.set(name, run);
    return run;
  }

  /** @param {Record<string, unknown>} fields */
  #runOf(fields) {
    const run = this.#runs.get(required(fields, "name"));
    if (!run) throw new Failure(404, "That workflow has not been started.");
    return run;
  }
}
