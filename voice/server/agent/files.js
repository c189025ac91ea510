// The folders that a page can reach, and the paths by which it names their files. A plain path is
// in the workspace. Another folder's starts with its prefix, as in `agent:/SOUL.md`.

import { join } from "node:path";
import { Folder } from "./folder.js";

export class Files {
  /** @type {Map<string, Folder>} By prefix. Only those that are not the workspace. */
  #others = new Map();

  #workspaces;
  #state;

  /**
   * @param {import("@open-gitagent/gitagent").AgentFolders} folders
   * @param {import("./workspaces.js").Workspaces} workspaces
   */
  constructor({ agent, workspace, state, learning, isFetched }, workspaces) {
    this.#workspaces = workspaces;
    this.#state = state;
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
    // A chat in another folder names an upload by its whole path, which the page links like this.
    if (!isSeparate) other("uploads:", join(workspace, "workspace", "uploads"));
  }

  /**
   * @param {string} path As a page names it.
   * @returns {{ folder: Folder, path: string }}
   */
  find(path) {
    const [first = "", ...rest] = path.split("/");
    const folder = this.#others.get(first) ?? (first.endsWith(":") && this.#added(first));
    return folder ? { folder, path: rest.join("/") } : { folder: this.workspace, path };
  }

  /** @param {string} prefix */
  #added(prefix) {
    const found = this.#workspaces.list().find((it) => it.prefix === prefix);
    return found && new Folder(found.path, { prefix, hidden: this.#state });
  }

  /**
   * The same part of the agent, with its file as a page names it.
   * @template {{ file: string }} Part
   * @param {Part} part
   * @returns {Part}
   */
  link = (part) => ({ ...part, file: this.agent.link(part.file) });
}
