// The runs of workflows that pages have started. Each is a file in the state folder.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { digest, makePrivateFolder, namesIn, readStored, replaceFile } from "../disk.js";
import { messageOf } from "../failure.js";

/** @import { WorkflowRun } from "../../protocol.js" */

const VERSION = 1;

export class StoredRuns {
  #agent;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  /** @param {WorkflowRun} run */
  save(run) {
    const folder = this.#folderOf(run.name);
    const text = this.#agent.stringify({ version: VERSION, ...run });
    try {
      makePrivateFolder(folder);
      replaceFile(join(folder, `${Date.parse(run.startedAt)}-${run.id}.json`), text, 0o600);
    } catch (error) {
      console.warn(`A run of ${run.name} was not stored: ${messageOf(error)}`);
    }
  }

  /**
   * Newest first. One that is damaged, or from a newer version, is left out.
   * @param {string} name
   * @param {number} limit
   * @returns {WorkflowRun[]}
   */
  of(name, limit) {
    const folder = this.#folderOf(name);
    const files = namesIn(folder, ".json").sort().reverse().slice(0, limit);
    return files.flatMap((file) => {
      try {
        const { version: _, ...run } = readStored(join(folder, file), VERSION);
        return [run];
      } catch {
        return [];
      }
    });
  }

  /** @param {string} name */
  delete(name) {
    rmSync(this.#folderOf(name), { recursive: true, force: true });
  }

  /** @param {string} name */
  #folderOf(name) {
    const { state, workspace, agent } = this.#agent.folders;
    return join(state, "web-runs", digest(workspace === agent ? name : `${workspace}\n${name}`));
  }
}
