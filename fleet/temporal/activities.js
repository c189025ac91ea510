// The Temporal activities. Each can be run again: the store says how far it had got.

import { setTimeout as pause } from "node:timers/promises";
import { ApplicationFailure, Context } from "@temporalio/activity";
import { sdk } from "./core.js";
import { hash, readLog, workflowLog, writeAt } from "./jobs.js";

/**
 * @import { PendingCall, Query, SessionOptions } from "@open-gitagent/gitagent"
 * @import { Approvals, Result, WorkerOptions } from "./index.js"
 * @import { Job, JobId } from "./jobs.js"
 * @typedef {{ abortController: AbortController, store: WorkerOptions["store"] }} Attempt
 */

const BEAT_MS = 1000;
/** Another attempt, perhaps on another worker, may succeed. */
const PASSING = ["unavailable", "storage", "conflict"];
/** @type {SessionOptions} The calls that the agent wants approved wait for an answer. */
const DEFERRING = { askAbout: "required", canUseTool: () => ({ behavior: "defer" }) };

/** @param {WorkerOptions & { client: import("@temporalio/client").Client }} worker */
export function createActivities({ agent, stateDir, store, client, options }) {
  /** @type {(who: { user?: string, session: string }) => Promise<SessionOptions>} */
  async function optionsFor({ user, session }) {
    const own = typeof options === "function" ? await options({ user, session }) : options;
    return { ...own, agent, stateDir, user, sessionId: session, resume: session };
  }

  /**
   * Runs `work` with heartbeats. It is aborted if its job is cancelled, or is no longer this worker's.
   * @template T
   * @param {(attempt: Attempt, steer: (query: Query) => void) => Promise<T>} work
   * @param {boolean} hasNews Whether its workflow can be asked why it was cancelled.
   */
  async function attended(work, hasNews) {
    const [context, controller] = [Context.current(), new AbortController()];
    /** @type {Query | undefined} */
    let query;
    const steered = new Set();
    let isCancelledByUser = false;
    /** @type {Attempt["store"]} An attempt that another will follow must not store its calls as aborted. */
    const guarded = {
      read: (...args) => store.read(...args),
      list: (...args) => store.list(...args),
      delete: (...args) => store.delete(...args),
      append: async (...args) =>
        (isCancelledByUser || !controller.signal.aborted) && store.append(...args),
    };
    async function followNews() {
      const { workflowId = "", runId } = context.info.workflowExecution ?? {};
      while (
        hasNews &&
        context.cancellationDetails?.cancelRequested &&
        !controller.signal.aborted
      ) {
        /** @type {import("./workflows.js").News} */
        const news = await client.workflow.getHandle(workflowId, runId).query("news");
        isCancelledByUser = news.isCancelled;
        if (news.isCancelled || news.steering.length === 0) return;
        for (const id of news.steering.filter(({ log }) => query && !steered.has(log))) {
          const [job] = await readLog(store, id);
          query?.steer(job.prompt, { id: job.id });
          steered.add(id.log);
        }
        await pause(BEAT_MS);
      }
    }
    const stop = () => controller.abort();
    context.cancelled.catch(followNews).then(stop, stop);
    const beats = setInterval(() => context.heartbeat(), BEAT_MS);
    try {
      const result = await work({ abortController: controller, store: guarded }, (started) => {
        query = started;
      });
      if (controller.signal.aborted) await context.cancelled;
      return result;
    } finally {
      clearInterval(beats);
      stop();
    }
  }

  /** @type {(query: Query) => Promise<Result>} */
  async function resultOf(query) {
    const result = await query.result();
    const errors = query.messages().filter((it) => it.type === "system" && it.subtype === "error");
    const error = result.isError ? Object(errors.at(-1)).content : undefined;
    return { ...result, error };
  }

  /**
   * @param {JobId} id
   * @param {Job} job
   * @param {Attempt} attempt
   * @returns {Promise<Result>}
   */
  async function runWorkflow({ owner }, { user, session }, { store, abortController: { signal } }) {
    const [{ name, inputs }, ...sets] = await readLog(store, { owner, log: workflowLog(session) });
    /** @type {Approvals} The first answer holds. */
    const answers = Object.assign({}, ...sets.reverse());
    /** @type {PendingCall[]} */
    const pending = [];
    let steps = 0;
    /** An answer holds for one step, and for exactly what was shown. */
    const answerFor = (/** @type {PendingCall} */ call) => {
      const toolCallId = hash(steps, call);
      if (!answers[toolCallId]) pending.push({ ...call, toolCallId });
      return answers[toolCallId];
    };
    const { model, permissionMode, env, ref } = await optionsFor({ user, session });
    const totals = { turns: 0, costUsd: 0 };
    try {
      const handle = sdk.openAgent({ agent, stateDir, store, user, env, ref });
      const workflow = await handle.runWorkflow(name, {
        runId: session,
        inputs,
        model,
        permissionMode,
        signal,
        askAbout: "required",
        onStep: () => steps++,
        onMessage(message) {
          if (message.type !== "assistant") return;
          totals.turns++;
          totals.costUsd += message.usage?.costUsd ?? 0;
        },
        canUseTool: (toolName, args, { toolCallId }) =>
          answerFor({ toolCallId, toolName, args }) ?? { behavior: "defer" },
        approve: (text) =>
          answerFor({ toolCallId: "", toolName: "workflow", args: { text } })?.behavior === "allow",
      });
      return { ...totals, result: workflow.steps.at(-1)?.output ?? "", isError: false, workflow };
    } catch (error) {
      const { kind: errorKind, message } = Object(error);
      if (pending.length > 0 && !PASSING.includes(errorKind))
        return { ...totals, result: "", isError: false, pending };
      return { ...totals, result: "", isError: true, errorKind, error: message };
    }
  }

  /**
   * An earlier attempt may have started a call. The store would take its answer for a double click.
   * @param {Extract<Job, { kind: "approvals" }>} job
   */
  async function unused({ user, session, approvals }) {
    if (Context.current().info.attempt === 1) return approvals;
    const { pending = [] } = await sdk.openAgent({ agent, stateDir, store, user }).session(session);
    const waits = (/** @type {string} */ id) => pending.some((call) => call.toolCallId === id);
    return Object.fromEntries(Object.entries(approvals).filter(([id]) => waits(id)));
  }

  /** The text of an error may quote a user, so Temporal gets only its kind. */
  const failure = (/** @type {Result} */ { errorKind = "aborted" }, nonRetryable = false) =>
    ApplicationFailure.create({ message: `The run failed: ${errorKind}`, nonRetryable });

  /** @param {Result} result */
  function retryIfPassing(result) {
    if (!PASSING.includes(result.errorKind ?? "")) return;
    Context.current().log.warn(result.error ?? "The run failed");
    throw failure(result);
  }

  return {
    /** @param {JobId} id */
    async runJob(id) {
      const result = await attended(async (attempt, steer) => {
        const [job, known] = /** @type {[Job?, Result?]} */ (await readLog(store, id));
        // Its user has been deleted, or an earlier attempt has finished.
        if (!job || known) return undefined;
        if (job.kind === "workflow") return runWorkflow(id, job, attempt);
        const own = await optionsFor(job);
        const work =
          job.kind === "approvals" ? { approvals: await unused(job) } : { prompt: messageOf(job) };
        const query = sdk.query({
          ...own,
          ...(!own.canUseTool && DEFERRING),
          ...work,
          ...attempt,
        });
        steer(query);
        return resultOf(query);
      }, true);
      if (!result) return;
      retryIfPassing(result);
      await writeAt(store, id, 1, result);
    },

    /** @type {(id: string, session: string) => Promise<void>} */
    async runSchedule(id, session) {
      const result = await attended(async (attempt) => {
        const schedules = await sdk.openAgent({ agent, stateDir }).schedules();
        const prompt = schedules.find((it) => it.id === id)?.prompt;
        if (prompt === undefined) throw ApplicationFailure.nonRetryable("The schedule is gone");
        const own = { ...(await optionsFor({ session })), canUseTool: undefined, ...attempt };
        return resultOf(sdk.query({ ...own, prompt, promptId: id, sessionKind: "schedule" }));
      }, false);
      retryIfPassing(result);
      if (result.isError) throw failure(result, true);
    },
  };
}

/**
 * @param {Extract<Job, { kind: "prompt" }>} job
 * @returns {AsyncGenerator<import("@open-gitagent/gitagent").GCUserMessage>}
 */
async function* messageOf({ prompt, images, id }) {
  yield { type: "user", content: prompt, images, promptId: id };
}
