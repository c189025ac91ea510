// The agent's schedules, which run for as long as the server does.

import { Failure, messageOf } from "../failure.js";
import { count, optional, required, requiredName } from "../http/fields.js";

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
    "POST /api/schedules": async (fields) => {
      const [id, runAt] = [requiredName(fields), optional(fields, "runAt")];
      const time = runAt ? { runAt } : { cron: required(fields, "cron") };
      const timezone = optional(fields, "timezone") || undefined;
      const schedule = { id, prompt: required(fields, "prompt"), timezone, ...time };
      await this.#agent.service.createSchedule(schedule);
      return this.#agent.commit(`schedules/${id}.yaml`, `Add the schedule ${id}`);
    },
    "PATCH /api/schedules": async (fields) => {
      const [{ id, file }, isOn] = [await this.#find(fields), fields.enabled === true];
      await this.#agent.service.enableSchedule(id, isOn);
      return this.#agent.commit(file, `${isOn ? "Resume" : "Pause"} the schedule ${id}`);
    },
    "DELETE /api/schedules": async (fields) => {
      const { id, file } = await this.#find(fields);
      await this.#agent.service.deleteSchedule(id);
      return this.#agent.commit(file, `Delete the schedule ${id}`);
    },
    "GET /api/schedules/runs": (fields) =>
      this.#agent.service.scheduleRuns(required(fields, "id"), { limit: count(fields, "limit") }),
    "POST /api/schedules/stop": (fields) =>
      this.#agent.service.stopSchedule(required(fields, "id")),
    "POST /api/schedules/run": async (fields) => {
      const { id } = await this.#find(fields);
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

  /** @param {Record<string, unknown>} fields */
  async #find(fields) {
    const id = required(fields, "id");
    const job = (await this.#agent.service.schedules()).find((it) => it.id === id);
    if (!job) throw new Failure(404, "There is no such schedule.");
    return job;
  }

  /** @returns {Promise<import("../../protocol.js").Job[]>} */
  async #list() {
    const { service, files } = this.#agent;
    const jobs = await service.schedules();
    return jobs.map((job) => ({ ...files.link(job), isRunning: this.#running.has(job.id) }));
  }
}
