// What is asked of workers, and what came of it. It is kept in the store, under its user, so that
// Temporal's history holds only hashes and `deleteUser` erases it.

import { createHash } from "node:crypto";

/**
 * @import { Store } from "@open-gitagent/gitagent"
 * @typedef {{ owner: string, log: string }} JobId
 * @typedef {{ user?: string, session: string, id: string } & (
 *   | { kind: "prompt", prompt: string, images?: import("@open-gitagent/gitagent").GCImage[] }
 *   | { kind: "approvals", approvals: import("./index.js").Approvals }
 *   | { kind: "workflow" }
 * )} Job
 * @typedef {{ name: string, inputs: Record<string, any> }} WorkflowStart
 */

const VERSION = 1;

/** @param {unknown[]} parts */
export const hash = (...parts) =>
  createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);

/** A job's log has the job, and then its result. */
export const jobLog = (/** @type {Pick<Job, "session" | "id">} */ { session, id }) =>
  `job/${hash(session)}/${hash(id)}`;

/** A workflow's log has its start, and then each set of approvals. */
export const workflowLog = (/** @type {string} */ session) => `job/${hash(session)}/workflow`;

/**
 * @param {Store} store
 * @param {JobId} id
 * @returns {Promise<any[]>}
 */
export async function readLog(store, { owner, log }) {
  const [records] = await store.read(owner, [{ log, from: 0 }]);
  return records.map((record) => {
    const { v, value } = JSON.parse(record);
    if (v > VERSION) throw new Error(`${log} was written by a newer version of this package`);
    return value;
  });
}

/**
 * Gives false if the log has a record at that place already.
 * @type {(store: Store, id: JobId, at: number, value: object) => Promise<boolean>}
 */
export const writeAt = (store, { owner, log }, at, value) =>
  store.append(owner, [{ log, at, records: [JSON.stringify({ v: VERSION, value })] }]);
