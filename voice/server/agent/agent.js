// The agent that is served: its folders, its secrets, and the SDK's two ways to reach it.

import { statSync } from "node:fs";
import { join } from "node:path";
import { sdk } from "../core.js";
import { inHome } from "../disk.js";
import { messageOf } from "../failure.js";
import { Files } from "./files.js";
import { Variables } from "./variables.js";
import { Workspace, Workspaces } from "./workspaces.js";

/**
 * @import { AgentFolders, SessionOptions } from "@open-gitagent/gitagent"
 * @import { Config } from "../config.js"
 */

/** The files whose text counts, where `info()` gives only the names of parts. */
const WATCHED = [
  "agent.yaml",
  "SOUL.md",
  "RULES.md",
  "DUTIES.md",
  "AGENTS.md",
  "hooks/hooks.yaml",
  ".env",
];

export class Agent {
  /** @type {(message: import("../../protocol.js").ToPage) => void} Tells every open page. */
  announce = () => {};
  /** Rises when the user changes the agent, so that open sessions know to load it again. */
  revision = 0;
  /** The server is stopping, so a message that was on its way starts nothing. */
  isRetired = false;

  /** @param {Config} config */
  static async open(config) {
    const service = sdk.openAgent({ ...config.location, trust: config.trust });
    const folders = await service.folders();
    if (!statSync(folders.agent, { throwIfNoEntry: false })?.isDirectory())
      throw new Error(
        `The agent folder ${folders.agent} does not exist. Create it, or name another.`,
      );
    const agent = new Agent(config, folders, await service.isTrusted());
    await agent.variables.refresh();
    return agent;
  }

  /**
   * @param {Config} config
   * @param {AgentFolders} folders
   * @param {boolean} isTrusted
   */
  constructor(config, folders, isTrusted) {
    this.config = config;
    this.folders = folders;
    this.isTrusted = isTrusted;
    /** Wins over `agent.yaml`, until the user chooses a model. */
    this.model = config.model;
    // The paths are absolute, so that they stay the same if the process changes its folder.
    const location = {
      ...(folders.isFetched ? { agent: config.location.agent } : { dir: folders.agent }),
      cwd: folders.workspace,
      stateDir: config.location.stateDir && folders.state,
    };
    const options = { ...location, env: config.env, trust: isTrusted ? config.trust : false };
    const variables = { VOICE_API_KEY: config.adapterConfig.apiKey ?? "" };
    const main = new Workspace(folders.workspace, "", options, variables);
    this.service = main.service;
    this.workspaces = new Workspaces(folders, main);
    this.files = new Files(folders, this.workspaces);
    this.variables = new Variables(main.service);
  }

  /** Those of all workspaces, since a page can show any. */
  secrets = {
    /** @type {(text: string) => string} */
    mask: (text) => this.workspaces.maskers.reduce((rest, it) => it.mask(rest), text),
    /** @type {(content: string | Buffer) => boolean} */
    holdsSecret: (content) => this.workspaces.maskers.some((it) => it.holdsSecret(content)),
    refresh: () => {
      for (const { secrets } of this.workspaces.list()) secrets.refresh();
    },
  };

  edited() {
    this.revision++;
    this.secrets.refresh();
    this.announce({ type: "files_changed" });
  }

  /**
   * Follows a page's change to a file or folder of the agent. The change stands even if git
   * refuses the commit, so that is a warning for the page.
   * @param {string} path
   * @param {string} subject
   * @returns {Promise<{ warning?: string }>}
   */
  async commit(path, subject) {
    const result = await this.service.commit([path], subject).then(
      () => ({}),
      (error) => ({ warning: `The change is made, but not committed: ${messageOf(error)}` }),
    );
    this.edited();
    return result;
  }

  /**
   * @param {SessionOptions} options
   * @param {string} [folder] Default: the server's own workspace.
   */
  openSession(options, folder) {
    this.secrets.refresh();
    const place = this.workspaces.find(folder).options;
    return sdk.openSession({ ...place, model: this.model, ...options });
  }

  /**
   * Changes when a session would load another agent, whoever has changed its files.
   * @param {string} [folder]
   */
  async fingerprint(folder) {
    await this.variables.refresh();
    const { service } = this.workspaces.find(folder);
    const { agent } = this.folders;
    const files = [...WATCHED.map((name) => join(agent, name)), inHome(".env")];
    const times = files.map((file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs);
    // A source's description has its age in it.
    const { sources: _, ...parts } = await service.info().catch(() => ({ sources: [] }));
    return JSON.stringify([this.revision, times, parts]);
  }

  /**
   * JSON with the secrets masked, which is all that a browser gets.
   * @param {unknown} value
   */
  stringify = (value) =>
    JSON.stringify(value, (_, it) => (typeof it === "string" ? this.secrets.mask(it) : it));
}
