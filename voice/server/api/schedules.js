// The agent's schedules, which run for as long as the server does.

import { open } from "node:fs/promises";
import { join } from "node:path";
import { sdk } from "../core.js";
import { Failure, messageOf, optional, required, requiredName } from "../failure.js";

/** @import { Job } from "../../protocol.js" */

/** How soon a file that the agent or an editor wrote is noticed. */
const LOOK_MS = 2000;
/** More than the longest line of a log. */
const TAIL_BYTES = 64 << 10;

export class Schedules {
  #agent;
  /** @type {Set<string>} */
  #running = new Set();
  /** @type {Set<import("@open-gitagent/gitagent").Query>} */
  #queries = new Set();
  /** The jobs and times that the scheduler knows of. */
  #armed = "[]";
  #arming = Promise.resolve();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** @type {import("@open-gitagent/gitagent").SchedulerOptions} */
  #options;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
    this.#options = {
      agentDir: agent.dir,
      runPrompt: (prompt) => this.#answer(prompt),
      broadcastToBrowsers: ({ type, id }) => {
        this.#running[type === "schedule_start" ? "add" : "delete"](id);
        agent.announce({ type: "files_changed" });
      },
      // The page reads a job's own log, and a chat is no place for it.
      appendToHistory() {},
    };
  }

  /** @type {import("../http/handler.js").Routes} */
  routes = {
    "GET /api/schedules": () => this.#list(),
    "POST /api/schedules": (fields) => this.#create(fields),
    "PATCH /api/schedules": async (fields) => {
      const enabled = fields.enabled === true;
      await sdk.updateScheduleMeta(this.#agent.dir, required(fields, "id"), { enabled });
      await this.#arm();
    },
    "DELETE /api/schedules": async (fields) => {
      await sdk.deleteSchedule(this.#agent.dir, required(fields, "id"));
      await this.#arm();
    },
    "POST /api/schedules/run": async (fields) => {
      const schedule = await this.#find(required(fields, "id"));
      if (!schedule) throw new Failure(404, "There is no such schedule.");
      sdk.executeScheduledJob(schedule, this.#options).catch(warn);
    },
  };

  start() {
    this.#timer = setInterval(() => this.#arm(), LOOK_MS);
    return this.#arm();
  }

  async stop() {
    clearInterval(this.#timer);
    await this.#arming;
    sdk.stopScheduler();
    await Promise.all([...this.#queries].map((query) => query.return()));
  }

  #arm() {
    this.#arming = this.#arming
      .then(async () => {
        const schedules = await sdk.discoverSchedules(this.#agent.dir);
        const armed = JSON.stringify(
          schedules.map(({ id, prompt, cron, runAt, mode, enabled }) => [
            id,
            prompt,
            cron,
            runAt,
            mode,
            enabled,
          ]),
        );
        if (armed === this.#armed || this.#agent.isRetired) return;
        this.#armed = armed;
        await sdk.reloadSchedules(this.#options);
        this.#agent.announce({ type: "files_changed" });
      })
      .catch(warn);
    return this.#arming;
  }

  /** @param {string} prompt */
  async #answer(prompt) {
    if (this.#agent.isRetired) throw new Error("Interrupted");
    const query = this.#agent.query({ prompt, sessionKind: "schedule" });
    this.#queries.add(query);
    let answer = "";
    try {
      for await (const message of query) {
        if (message.type === "assistant") answer = message.content;
        if (message.type === "system" && ["error", "hook_blocked"].includes(message.subtype))
          throw new Error(message.content);
      }
    } finally {
      this.#queries.delete(query);
    }
    if (this.#agent.isRetired) throw new Error("Interrupted");
    return answer;
  }

  /** @param {string} id */
  async #find(id) {
    return (await sdk.discoverSchedules(this.#agent.dir)).find((schedule) => schedule.id === id);
  }

  /** @returns {Promise<Job[]>} */
  async #list() {
    /** @type {Job[]} */
    const jobs = await this.#agent.command(["schedule", "list"]);
    return Promise.all(
      jobs.map(async (job) => ({
        ...job,
        lastAnswer: await lastAnswer(this.#agent.dir, job.id),
        isRunning: this.#running.has(job.id),
      })),
    );
  }

  /** @param {Record<string, unknown>} fields */
  async #create(fields) {
    const { dir, folder } = this.#agent;
    const id = requiredName(fields);
    if (folder.has(`schedules/${id}.yaml`) || (await this.#find(id)))
      throw new Failure(409, `There is a schedule ${id} already. Choose another name.`);
    const runAt = optional(fields, "runAt");
    const time = runAt
      ? { runAt, mode: /** @type {const} */ ("once") }
      : { cron: required(fields, "cron") };
    await sdk.saveSchedule(dir, { id, prompt: required(fields, "prompt"), ...time });
    // Only the core can judge a time, and it does so for a saved file.
    const problem = (await this.#list()).find((job) => job.id === id)?.problem;
    if (problem) {
      await sdk.deleteSchedule(dir, id);
      throw new Failure(400, `That time cannot be used: ${problem}`);
    }
    await this.#arm();
  }
}

/** @param {unknown} error */
function warn(error) {
  console.warn(`[scheduler] ${messageOf(error)}`);
}

/**
 * @param {string} dir
 * @param {string} id
 * @returns {Promise<string | undefined>} Undefined if the log has no whole last line.
 */
async function lastAnswer(dir, id) {
  const log = await open(join(dir, ".gitagent", "schedule-logs", `${id}.jsonl`)).catch(() => {});
  if (!log) return undefined;
  try {
    const position = Math.max(0, (await log.stat()).size - TAIL_BYTES);
    const { buffer, bytesRead } = await log.read(Buffer.alloc(TAIL_BYTES), 0, TAIL_BYTES, position);
    return JSON.parse(buffer.toString("utf8", 0, bytesRead).trimEnd().split("\n").at(-1) ?? "")
      .result;
  } catch {
    return undefined;
  } finally {
    await log.close();
  }
}
