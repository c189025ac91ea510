// The Temporal workflows. They run in its sandbox, and see only ids.

import {
  ActivityCancellationType,
  allHandlersFinished,
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  defineUpdate,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";

/**
 * @typedef {import("./jobs.js").JobId} JobId
 * @typedef {"done" | "cancelled" | "failed"} Ending
 * @typedef {{ isCancelled: boolean, steering: JobId[] }} News
 */

/** @type {ReturnType<typeof import("./activities.js").createActivities>} */
const { runJob, runSchedule } = proxyActivities({
  startToCloseTimeout: "7 days",
  heartbeatTimeout: "10 seconds",
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  // About an hour in all.
  retry: { maximumInterval: "1 minute", maximumAttempts: 60 },
});

/** @type {ReturnType<typeof defineUpdate<Ending | undefined, [JobId, boolean]>>} */
const run = defineUpdate("run");

/**
 * Runs the jobs of one session, one at a time, and ends when there are none. A session that waits
 * for its user or for an approval has no workflow.
 */
export async function gitagentSession() {
  /** @type {{ job: JobId, steers: boolean, ending?: Ending }[]} The first one runs. */
  const queue = [];
  let isCancelled = false;
  /** @type {CancellationScope | undefined} */
  let running;

  setHandler(run, async (/** @type {JobId} */ job, /** @type {boolean} */ steers) => {
    let entry = queue.find((it) => it.job.log === job.log);
    if (!entry) {
      entry = { job, steers };
      const waiting = queue.findIndex((it, index) => index > 0 && !it.steers);
      queue.splice(steers && waiting > 0 ? waiting : queue.length, 0, entry);
      // A request to cancel is all that reaches an activity. It then asks for the news.
      if (steers) running?.cancel();
    }
    const own = entry;
    await condition(() => own.ending !== undefined);
    return own.ending;
  });
  setHandler(defineSignal("cancel"), () => {
    for (const entry of queue.splice(running ? 1 : 0)) entry.ending = "cancelled";
    isCancelled = running !== undefined;
    running?.cancel();
  });
  setHandler(defineQuery("news"), () => {
    const steering = queue.slice(1).filter((it) => it.steers);
    return { isCancelled, steering: steering.map((it) => it.job) };
  });

  for (;;) {
    await condition(() => queue.length > 0 || allHandlersFinished());
    const [entry] = queue;
    if (!entry) return;
    const scope = new CancellationScope();
    running = scope;
    try {
      await scope.run(() => runJob(entry.job));
      entry.ending = "done";
    } catch (error) {
      if (CancellationScope.current().consideredCancelled) throw error;
      // Temporal does not retry an activity that was asked to cancel, as steering does.
      if (scope.consideredCancelled && !isCancelled) continue;
      entry.ending = isCancelled ? "cancelled" : "failed";
    }
    queue.shift();
    [running, isCancelled] = [undefined, false];
  }
}

/** @param {string} id That of the agent's schedule. */
export async function gitagentSchedule(id) {
  await runSchedule(id, workflowInfo().workflowId);
}
