// Schedules. The runtime keeps the time and the files; this lends it the caller's functions.

const { messageOf } = require("../engine/errors.js");
const { call } = require("../engine/calls.js");

/** @typedef {import("../../index").SchedulerOptions} SchedulerOptions */

/** @type {Set<AbortController>} One for each scheduler that this thread has started. */
const schedulers = new Set();

/** @type {typeof import("../../index").discoverSchedules} */
const discoverSchedules = (agentDir) => call("discoverSchedules", { agentDir });

/** @type {typeof import("../../index").saveSchedule} */
const saveSchedule = (agentDir, schedule) => call("saveSchedule", { agentDir, schedule });

/** @type {typeof import("../../index").deleteSchedule} */
const deleteSchedule = (agentDir, id) => call("deleteSchedule", { agentDir, id });

/** @type {typeof import("../../index").updateScheduleMeta} */
const updateScheduleMeta = (agentDir, id, changes) =>
  call("updateScheduleMeta", { agentDir, id, changes });

/** @type {typeof import("../../index").startScheduler} */
function startScheduler(options) {
  return new Promise((armed, failed) => {
    const servers = serversFor(options);
    const scheduler = new AbortController();
    schedulers.add(scheduler);
    let isArmed = false;
    servers.armed = () => {
      isArmed = true;
      armed();
    };
    call("startScheduler", { agentDir: options.agentDir }, servers, scheduler.signal)
      .catch((error) => (isArmed ? warn(`Stopped: ${messageOf(error)}`) : failed(error)))
      .finally(() => schedulers.delete(scheduler));
  });
}

/** @type {typeof import("../../index").stopScheduler} */
function stopScheduler() {
  for (const scheduler of schedulers) scheduler.abort();
}

/** @type {typeof import("../../index").reloadSchedules} */
function reloadSchedules(options) {
  stopScheduler();
  return startScheduler(options);
}

/** @type {typeof import("../../index").executeScheduledJob} */
async function executeScheduledJob(schedule, options, disableAfterRun = false) {
  const servers = serversFor(options);
  const args = { agentDir: options.agentDir, schedule, disables: Boolean(disableAfterRun) };
  await call("executeScheduledJob", args, servers);
}

/**
 * @param {SchedulerOptions} options
 * @returns {import("../engine/protocol").Servers}
 */
function serversFor(options) {
  if (typeof options?.runPrompt !== "function")
    throw new Error("Invalid option runPrompt: expected a function");
  return {
    runPrompt: async ({ prompt }) => String((await options.runPrompt(prompt)) ?? ""),
    announce({ message }) {
      tell(options, "broadcastToBrowsers", message);
      tell(options, "appendToHistory", message);
    },
    warn: ({ text }) => warn(text),
  };
}

/**
 * A listener's failure is not the job's, nor the other listener's.
 * @param {SchedulerOptions} options
 * @param {"broadcastToBrowsers" | "appendToHistory"} listener
 * @param {import("../../index").ScheduleMessage} message
 */
async function tell(options, listener, message) {
  try {
    await options[listener](message);
  } catch (error) {
    warn(`${listener} failed: ${messageOf(error)}`);
  }
}

/** @param {string} text */
function warn(text) {
  console.warn(`[scheduler] ${text}`);
}

module.exports = {
  discoverSchedules,
  saveSchedule,
  deleteSchedule,
  updateScheduleMeta,
  startScheduler,
  stopScheduler,
  reloadSchedules,
  executeScheduledJob,
};
