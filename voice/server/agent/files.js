// The folders that a page can reach, and the paths by which it names their files. A plain path is
// in the workspace. Another folder's starts with its prefix, as in `agent:/SOUL.md`.

import { join } from "node:path";
import { Folder } from "./folder.js";

export class Files {
  /** @type {Map<string, Folder>} By prefix. Only those that are not the workspace. */
  #others = new Map();

  /** @param {import("@open-gitagent/gitagent").AgentFolders} folders */
  constructor({ agent, workspace, state, learning, isFetched }) {
    /** @type {(prefix: string, dir: string, isReadOnly?: boolean) => Folder} */
    const other = (prefix, dir, isReadOnly) => {
      const folder = new Folder(dir, { prefix, hidden: state, isReadOnly });
      this.#others.set(prefix, folder);
      return folder;
    };
    const isSeparate = agent !== workspace;
    this.workspace = new Folder(workspace, { hidden: state });
    this.agent = isSeparate ? other("agent:", agent, isFetched) : this.workspace;
    /** Has the memory and the learned skills. */
    this.learning = learning === agent ? this.agent : other("learned:", learning);
    /** A separate workspace gets no file of ours. */
    this.uploads = isSeparate
      ? { folder: other("uploads:", join(state, "uploads")), start: "" }
      : { folder: this.workspace, start: "workspace/uploads/" };
  }

  /**
   * @param {string} path As a page names it.
   * @returns {{ folder: Folder, path: string }}
   */
  find(path) {
    const [first = "", ...rest] = path.split("/");
    const folder = this.#others.get(first);
    return folder ? { folder, path: rest.join("/") } : { folder: this.workspace, path };
  }

  /**
   * The same part of the agent, with its file as a page names it.
   * @template {{ file: string }} Part
   * @param {Part} part
   * @returns {Part}
   */
  link = (part) => ({ ...part, file: this.agent.link(part.file) });
}
