// The agent that is served, and the two ways to run it: the SDK and the command.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { CLI, sdk } from "../core.js";
import { Failure } from "../failure.js";
import { Folder } from "./folder.js";
import { Secrets } from "./secrets.js";

export class Agent {
  /** @type {(message: import("../../protocol.js").ToPage) => void} Tells every open page. */
  announce = () => {};
  /** Rises when the user changes the agent, so that open sessions know to load it again. */
  revision = 0;
  /** The server is stopping, so a message that was on its way starts nothing. */
  isRetired = false;

  /** @param {import("../config.js").Config} config */
  constructor(config) {
    this.config = config;
    this.dir = config.dir;
    /** Wins over `agent.yaml`, until the user chooses a model. */
    this.model = config.model;
    this.folder = new Folder(config.dir);
    this.secrets = new Secrets(config.dir, config.adapterConfig.apiKey);
  }

  edited() {
    this.revision++;
    this.secrets.refresh();
    this.announce({ type: "files_changed" });
  }

  /** @param {import("@open-gitagent/gitagent").QueryOptions} options */
  query(options) {
    const { dir, env, isTrusted, permissionMode } = this.config;
    this.secrets.refresh();
    return sdk.query({ dir, env, model: this.model, trust: isTrusted, permissionMode, ...options });
  }

  /** The flag for `config/<env>.yaml`, on the commands that load the agent. */
  get envFlags() {
    return this.config.env ? [`--env=${this.config.env}`] : [];
  }

  /**
   * @param {string[]} command Its words and flags.
   * @param {string[]} [words] Anyone's text, which is never read as a flag.
   */
  spawn(command, words = [], dir = this.dir) {
    const args = [CLI, ...command, "--json", `--dir=${dir}`, "--", ...words];
    const child = spawn(process.execPath, args, { windowsHide: true });
    child.stdout.setEncoding("utf8");
    child.stderr.setEncoding("utf8");
    // It may end before it has read an answer.
    child.stdin.on("error", () => {});
    return child;
  }

  /**
   * What a command prints with `--json`. One that finds nothing prints an empty list and fails.
   * @template T
   * @param {string[]} command
   * @param {string[]} [words]
   * @returns {Promise<T>}
   */
  async command(command, words, dir = this.dir) {
    const child = this.spawn(command, words, dir);
    child.stdin.end();
    const [output, errors] = await Promise.all([
      all(child.stdout),
      all(child.stderr),
      once(child, "close"),
    ]);
    if (output) return JSON.parse(output);
    throw new Failure(422, lastError(errors) || `gitagent ${command[0]} failed.`);
  }
}

/** @param {import("node:stream").Readable} stream */
export async function all(stream) {
  let text = "";
  for await (const piece of stream) text += piece;
  return text;
}

/** @param {string} stderr */
const lastError = (stderr) =>
  stderr
    .split(/^Error: /m)
    .at(-1)
    ?.trim();
