// The agent's schedules, which run for as long as the server does.

import { Failure, messageOf, optional, required, requiredName } from "../failure.js";

/** @param {unknown} error */
const warn = (error) => console.warn(`[scheduler] ${messageOf(error)}`);

export class Schedules {
  #agent;
  /** @type {Set<string>} */
  #running = new Set();
  /** @type {Set<Promise<unknown>>} The scheduler, and the runs that a page has started. */
  #work = new Set();
  #stopper = new AbortController();
  /** @type {import("@open-gitagent/gitagent").ScheduleOptions} */
  #options;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
    this.#options = {
      get model() {
        return agent.model;
      },
      permissionMode: agent.config.permissionMode,
      signal: this.#stopper.signal,
      onWarning: warn,
      onChange: this.#changed,
      onMessage: ({ type, id }) => {
        this.#running[type === "schedule_start" ? "add" : "delete"](id);
        this.#changed();
      },
    };
  }

  /** @type {import("../http/handler.js").Routes} */
  routes = {
    "GET /api/schedules": () => this.#list(),
    "POST /api/schedules": (fields) => {
      const [id, runAt] = [requiredName(fields), optional(fields, "runAt")];
      const time = runAt ? { runAt } : { cron: required(fields, "cron") };
      const schedule = { id, prompt: required(fields, "prompt"), ...time };
      return this.#agent.service.createSchedule(schedule).then(this.#changed);
    },
    "PATCH /api/schedules": (fields) =>
      this.#agent.service
        .enableSchedule(required(fields, "id"), fields.enabled === true)
        .then(this.#changed),
    "DELETE /api/schedules": (fields) =>
      this.#agent.service.deleteSchedule(required(fields, "id")).then(this.#changed),
    "POST /api/schedules/run": async (fields) => {
      const id = required(fields, "id");
      if (!(await this.#list()).some((job) => job.id === id))
        throw new Failure(404, "There is no such schedule.");
      this.#track(this.#agent.service.runSchedule(id, this.#options));
    },
  };

  start() {
    this.#track(this.#agent.service.serveSchedules(this.#options));
  }

  async stop() {
    this.#stopper.abort();
    await Promise.all(this.#work);
  }

  #changed = () => this.#agent.announce({ type: "files_changed" });

  /** @param {Promise<unknown>} work */
  #track(work) {
    const ended = work.catch(warn).finally(() => this.#work.delete(ended));
    this.#work.add(ended);
  }

  /** @returns {Promise<import("../../protocol.js").Job[]>} */
  async #list() {
    const { service, files } = this.#agent;
    const jobs = await service.schedules();
    return jobs.map((job) => ({ ...files.link(job), isRunning: this.#running.has(job.id) }));
  }
}
