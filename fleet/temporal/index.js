// Hands work to the workers, and gets its results.

import { randomUUID } from "node:crypto";
import { WithStartWorkflowOperation, WorkflowNotFoundError } from "@temporalio/client";
import { sdk } from "./core.js";
import { hash, jobLog, readLog, workflowLog, writeAt } from "./jobs.js";

/** @import { Address, Run } from "./index.js" */

const GRPC_UNAVAILABLE = 14;
const MAX_STARTS = 3;

/**
 * A misspelt `user` would run the work as the operator.
 * @param {object} rest The fields that were not asked for.
 */
function refuseOthers(rest) {
  const [name] = Object.keys(rest);
  if (name) throw new TypeError(`There is no field ${name}`);
}

/** @type {typeof import("./index.js").createWorker} */
export const createWorker = async (options) => (await import("./worker.js")).createWorker(options);

/** @type {typeof import("./index.js").createFleet} */
export function createFleet({ client, store, taskQueue = "gitagent" }) {
  /** @param {Address} address */
  function locate({ user, session }) {
    if (typeof session !== "string" || !session.trim())
      throw new TypeError("The session must be a string that is not empty");
    const owner = user === undefined ? "" : sdk.userKey(user);
    return { owner, workflowId: `gitagent-${hash(taskQueue, owner, session)}` };
  }

  /**
   * @param {string} workflowId
   * @param {[import("./jobs.js").JobId, boolean]} args
   */
  async function enqueue(workflowId, args) {
    for (let attempt = 1; ; attempt++) {
      const startWorkflowOperation = new WithStartWorkflowOperation("gitagentSession", {
        workflowId,
        taskQueue,
        workflowIdConflictPolicy: "USE_EXISTING",
      });
      try {
        return await client.workflow.startUpdateWithStart("run", {
          args,
          startWorkflowOperation,
          waitForStage: "ACCEPTED",
        });
      } catch (error) {
        // The SDK's own retries keep the request's id, which Temporal refuses once the workflow
        // that it started has ended. A new request is safe, since no job runs twice.
        if (Object(error).code !== GRPC_UNAVAILABLE || attempt === MAX_STARTS) throw error;
      }
    }
  }

  /**
   * @param {import("./jobs.js").Job} job
   * @returns {Promise<Run>}
   */
  async function start(job, steers = false) {
    const { owner, workflowId } = locate(job);
    const id = { owner, log: jobLog(job) };
    await writeAt(store, id, 0, job);
    const update = await enqueue(workflowId, [id, steers]);
    async function result() {
      const ending = await update.result();
      const [asked, stored] = await readLog(store, id);
      const [errorKind, error] = !asked
        ? ["not_found", "The user has been deleted"]
        : ending === "cancelled"
          ? ["aborted", "It was cancelled"]
          : ["failed", "No worker could finish it"];
      return stored ?? { result: "", isError: true, turns: 0, costUsd: 0, errorKind, error };
    }
    return { id: job.id, result };
  }

  /** @type {(given: Parameters<import("./index.js").Fleet["send"]>[0], steers: boolean) => Promise<Run>} */
  async function send({ user, session, id = randomUUID(), prompt, images, ...rest }, steers) {
    refuseOthers(rest);
    if (typeof prompt !== "string") throw new TypeError("The prompt must be a string");
    return start({ kind: "prompt", user, session, id, prompt, images }, steers);
  }

  return {
    send: (given) => send(given, false),
    steer: (given) => send({ ...given, images: undefined }, true),
    async runWorkflow({ user, session, name, inputs = {}, ...rest }) {
      refuseOthers(rest);
      const { owner } = locate({ user, session });
      await writeAt(store, { owner, log: workflowLog(session) }, 0, { name, inputs });
      return start({ kind: "workflow", user, session, id: randomUUID() });
    },
    async approve({ user, session, approvals, ...rest }) {
      refuseOthers(rest);
      const [log, id] = [{ ...locate({ user, session }), log: workflowLog(session) }, randomUUID()];
      for (;;) {
        const { length } = await readLog(store, log);
        if (length === 0) return start({ kind: "approvals", user, session, id, approvals });
        if (await writeAt(store, log, length, approvals))
          return start({ kind: "workflow", user, session, id });
      }
    },
    async cancel({ user, session, ...rest }) {
      refuseOthers(rest);
      const handle = client.workflow.getHandle(locate({ user, session }).workflowId);
      await handle.signal("cancel").catch((error) => {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      });
    },
  };
}
