// The agent that is served: its folders, its secrets, and the SDK's two ways to reach it.

import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { sdk } from "../core.js";
import { Files } from "./files.js";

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
  #options;

  /** @param {Config} config */
  static async open(config) {
    const service = sdk.openAgent({ ...config.location, trust: config.trust });
    const folders = await service.folders();
    if (!statSync(folders.agent, { throwIfNoEntry: false })?.isDirectory())
      throw new Error(
        `The agent folder ${folders.agent} does not exist. Create it, or name another.`,
      );
    return new Agent(config, folders, await service.isTrusted());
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
    this.files = new Files(folders);
    // The paths are absolute, so that they stay the same if the process changes its folder.
    const location = {
      ...(folders.isFetched ? { agent: config.location.agent } : { dir: folders.agent }),
      cwd: folders.workspace,
      stateDir: config.location.stateDir && folders.state,
    };
    this.#options = { ...location, env: config.env, trust: isTrusted ? config.trust : false };
    this.service = sdk.openAgent(this.#options);
    const variables = { VOICE_API_KEY: config.adapterConfig.apiKey ?? "" };
    this.secrets = sdk.createSecretMasker({ ...location, variables });
  }

  edited() {
    this.revision++;
    this.secrets.refresh();
    this.announce({ type: "files_changed" });
  }

  /** @param {SessionOptions} options */
  openSession(options) {
    this.secrets.refresh();
    return sdk.openSession({ ...this.#options, model: this.model, ...options });
  }

  /** Changes when a session would load another agent, whoever has changed its files. */
  async fingerprint() {
    const { agent } = this.folders;
    const files = [
      ...WATCHED.map((name) => join(agent, name)),
      join(homedir(), ".gitagent", ".env"),
    ];
    const times = files.map((file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs);
    // A source's description has its age in it.
    const { sources: _, ...parts } = await this.service.info().catch(() => ({ sources: [] }));
    return JSON.stringify([this.revision, times, parts]);
  }

  /**
   * JSON with the secrets masked, which is all that a browser gets.
   * @param {unknown} value
   */
  stringify = (value) =>
    JSON.stringify(value, (_, it) => (typeof it === "string" ? this.secrets.mask(it) : it));
}
