// The agent's test cases: their stored results, and the one eval that this server may be running.

import { sdk } from "../core.js";
import { Failure, messageOf } from "../failure.js";
import { optional, required } from "../http/fields.js";

/** @import { EvalActivity } from "../../protocol.js" */

const ANNOUNCE_MS = 250;

export class Evals {
  /** @type {EvalActivity} */
  #activity = { isRunning: false, warnings: [] };
  #stopper = new AbortController();
  #ended = Promise.resolve();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #agent;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  /** @type {import("../http/handler.js").Routes} */
  routes = {
    "GET /api/evals": () => this.#agent.service.evals(),
    "GET /api/evals/activity": () => this.#activity,
    "GET /api/evals/transcript": async (fields) => ({
      text: await this.#agent.service.evalTranscript(required(fields, "id")),
    }),
    "POST /api/evals/run": (fields) => {
      if (this.#activity.isRunning) throw new Failure(409, "The cases are running already.");
      this.#ended = this.#run(optional(fields, "commit") || undefined);
    },
    "POST /api/evals/stop": () => this.stop(),
  };

  stop() {
    this.#stopper.abort();
    return this.#ended;
  }

  /** @param {string} [ref] */
  async #run(ref) {
    /** @type {EvalActivity} */
    const activity = { isRunning: true, warnings: [] };
    [this.#activity, this.#stopper] = [activity, new AbortController()];
    const { signal } = this.#stopper;
    this.#agent.announce({ type: "runs_changed" });
    try {
      await sdk.openAgent({ ...this.#agent.workspaces.find().options, ref }).runEvals({
        model: this.#agent.model,
        signal,
        onWarning: (text) => activity.warnings.push(text),
        onProgress: (progress) => {
          activity.progress = progress;
          this.#announceSoon();
        },
      });
    } catch (error) {
      if (signal.aborted) activity.warnings.push("Stopped. The next run goes on from here.");
      else activity.error = messageOf(error);
    }
    activity.isRunning = false;
    this.#agent.announce({ type: "runs_changed" });
    this.#agent.announce({ type: "files_changed" });
  }

  #announceSoon() {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#agent.announce({ type: "runs_changed" });
    }, ANNOUNCE_MS).unref();
  }
}
