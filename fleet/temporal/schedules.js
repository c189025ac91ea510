// Makes Temporal's schedules match the agent's `schedules/`.

import { ScheduleAlreadyRunning, ScheduleNotFoundError } from "@temporalio/client";
import { hash } from "./jobs.js";

/** @import { ScheduleStatus } from "@open-gitagent/gitagent" */

/** @param {ScheduleStatus} schedule */
function specOf({ cron, mode, runAt, timezone, nextRunAt }) {
  if (mode === "once" && runAt) {
    const [year, month, day, hour, minute, second] = (nextRunAt ?? "").split(/\D/);
    return {
      cronExpressions: [`${second} ${minute} ${hour} ${day} ${month} * ${year}`],
      timezone: "UTC",
    };
  }
  // For Temporal a sixth field is the year, and seconds come only with seven.
  const line = cron.trim().split(/\s+/).length === 6 ? `${cron.trim()} *` : cron;
  return {
    cronExpressions: [line],
    timezone: timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
}

/** @param {new (...args: never[]) => Error} kind Another worker may be doing the same. */
const unless = (kind) => (/** @type {unknown} */ error) => {
  if (!(error instanceof kind)) throw error;
};

/**
 * A schedule's id in Temporal changes with its times, so one that is there needs no update, and a
 * `once` that has run is not armed again.
 * @param {import("@temporalio/client").Client} client
 * @param {string} taskQueue
 * @param {ScheduleStatus[]} schedules
 * @param {(text: string) => void} warn
 */
export async function syncSchedules(client, taskQueue, schedules, warn) {
  const prefix = `gitagent:${encodeURIComponent(taskQueue)}:`;
  const wanted = new Set();
  for (const schedule of schedules.filter((it) => it.enabled && !it.problem)) {
    const spec = specOf(schedule);
    const scheduleId = `${prefix}${schedule.id}:${hash(spec, schedule.mode).slice(0, 8)}`;
    wanted.add(scheduleId);
    await client.schedule
      .create({
        scheduleId,
        spec,
        action: {
          type: "startWorkflow",
          workflowType: "gitagentSchedule",
          args: [schedule.id],
          taskQueue,
        },
        policies: { overlap: "SKIP", catchupWindow: "1 minute" },
        state: schedule.mode === "once" ? { remainingActions: 1 } : undefined,
      })
      .catch(unless(ScheduleAlreadyRunning))
      .catch((error) =>
        warn(`${schedule.file} does not run: ${error.cause?.details ?? error.message}`),
      );
  }
  for await (const { scheduleId } of client.schedule.list()) {
    if (scheduleId.startsWith(prefix) && !wanted.has(scheduleId))
      await client.schedule.getHandle(scheduleId).delete().catch(unless(ScheduleNotFoundError));
  }
}
