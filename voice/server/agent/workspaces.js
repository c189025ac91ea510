// The folders that a chat can work in: the server's own, the agent's, and those that the user has
// added. The list is in the user's home, where a folder that someone sent cannot bring its own.

import { realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, isAbsolute } from "node:path";
import { sdk } from "../core.js";
import { digest, inHome, isAbsent, readStored, replaceFile } from "../disk.js";
import { Failure, messageOf } from "../failure.js";

/**
 * @import { AgentFolders, AgentOptions } from "@open-gitagent/gitagent"
 * @typedef {{ version: 1, agents: Record<string, string[]> }} Stored By the agent's folder.
 */

export class Workspace {
  /**
   * @param {string} path
   * @param {string} prefix Starts the paths by which a page names its files.
   * @param {AgentOptions} options
   * @param {Record<string, string>} [variables] More secrets.
   */
  constructor(path, prefix, options, variables) {
    const { env: _, trust: __, ...location } = options;
    this.path = path;
    this.name = basename(path) || path;
    this.prefix = prefix;
    this.options = options;
    this.service = sdk.openAgent(options);
    this.secrets = sdk.createSecretMasker({ ...location, variables });
  }
}

export class Workspaces {
  #file = inHome("web-folders.json");
  /** @type {Map<string, Workspace>} One that was removed stays here, so its secrets stay masked. */
  #known = new Map();
  #folders;

  /**
   * @param {AgentFolders} folders
   * @param {Workspace} main
   */
  constructor(folders, main) {
    this.#folders = folders;
    this.main = main;
  }

  /** The server's own comes first. One that is gone is left out. */
  list() {
    const { agent, isFetched } = this.#folders;
    const paths = new Set([...(isFetched ? [] : [agent]), ...this.added()]);
    paths.delete(this.main.path);
    return [this.main, ...[...paths].filter(isFolder).map((path) => this.#open(path))];
  }

  get maskers() {
    return [this.main, ...this.#known.values()].map(({ secrets }) => secrets);
  }

  /** @param {string} [path] Default: the server's own. */
  find(path) {
    const found = path ? this.list().find((it) => it.path === path) : this.main;
    if (found) return found;
    throw new Failure(
      404,
      `The folder ${path} is gone, or not in the list. Add it under Settings.`,
    );
  }

  added() {
    try {
      return this.#read().agents[this.#folders.agent] ?? [];
    } catch {
      // Adding a folder says why the list cannot be used.
      return [];
    }
  }

  /** @param {string} given */
  add(given) {
    const path = given.replace(/^~(?=$|[/\\])/, homedir);
    if (!isAbsolute(path)) throw new Failure(400, "Give the whole path, such as ~/projects/shop.");
    if (!isFolder(path)) throw new Failure(404, `There is no folder ${given} on the server.`);
    const real = realpathSync(path);
    if (!this.list().some((it) => realpathSync(it.path) === real))
      this.#store([...this.added(), real]);
  }

  /** @param {string} path */
  remove(path) {
    this.#store(this.added().filter((it) => it !== path));
  }

  /** @param {string} path */
  #open(path) {
    const { options } = this.main;
    const hash = digest(path).slice(0, 8);
    // Trust that was given at the start covers no other folder's servers.
    const trust = options.trust === false ? false : undefined;
    const workspace =
      this.#known.get(path) ?? new Workspace(path, `${hash}:`, { ...options, cwd: path, trust });
    this.#known.set(path, workspace);
    return workspace;
  }

  /** @param {string[]} paths */
  #store(paths) {
    const stored = this.#read();
    stored.agents[this.#folders.agent] = paths;
    replaceFile(this.#file, JSON.stringify(stored), 0o600);
  }

  /** @returns {Stored} */
  #read() {
    try {
      const { version, agents } = readStored(this.#file, 1);
      return { version, agents: { ...agents } };
    } catch (error) {
      if (isAbsent(error)) return { version: 1, agents: {} };
      throw new Failure(409, `${this.#file} cannot be used: ${messageOf(error)}`);
    }
  }
}

/** @param {string} path */
function isFolder(path) {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
