// A Temporal worker for one agent.

import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { Worker } from "@temporalio/worker";
import { createActivities } from "./activities.js";
import { sdk } from "./core.js";
import { syncSchedules } from "./schedules.js";

/** @type {typeof import("./index.js").createWorker} */
export async function createWorker(options) {
  const { agent, stateDir, store, connection, namespace, taskQueue = "gitagent" } = options;
  const onWarning = options.onWarning ?? console.warn;
  const client = new Client({ connection, namespace });
  // A worker that cannot work says so now, and not in each job that it takes.
  const handle = sdk.openAgent({ agent, stateDir, onWarning });
  await Promise.all([handle.info(), store.read("", [])]);
  await syncSchedules(client, taskQueue, await handle.schedules(), onWarning);
  return Worker.create({
    connection,
    namespace,
    taskQueue,
    workflowsPath: fileURLToPath(new URL("./workflows.js", import.meta.url)),
    activities: createActivities({ ...options, client }),
    maxConcurrentActivityTaskExecutions: options.concurrency ?? 50,
    shutdownGraceTime: "20 seconds",
    // Steering and cancelling arrive with the answer to a heartbeat.
    maxHeartbeatThrottleInterval: "1 second",
  });
}
