// One e2b VM with a clone in it, from its start to the push at its end.

const { spawnSync } = require("node:child_process");
const { randomBytes } = require("node:crypto");
const { rmSync } = require("node:fs");
const { messageOf } = require("./bridge.js");
const { Relay } = require("./e2b-relay.js");
const { quote } = require("./e2b-run.js");

/** @typedef {import("../index").SandboxOptions} Options */
/** @typedef {import("./e2b-relay.js").Vars} Vars */

/** The longest that every e2b plan allows. */
const DEFAULT_SECONDS = 3600;
const SECONDS_TO_SAVE = 60;
const TRANSFER_MS = 600_000;
/** As in repo mode, these are never committed. */
const PRIVATE = [".env", ".env.local", ".env.*.local"];

/** @type {Set<Machine>} */
const running = new Set();
const abandonAll = () => {
  for (const machine of running) machine.abandon();
};

class Machine {
  /** @type {import("e2b").Sandbox | undefined} */
  #vm;
  /** @type {Promise<unknown>} Starting, saving and stopping take turns. */
  #queue = Promise.resolve();
  /** @type {NodeJS.Timeout | undefined} */
  #lastCall;
  /** The host's clone has commits that the remote lacks. */
  #holdsWork = false;
  #sdk;
  #options;
  #connection;
  #relay;

  /**
   * @param {Options} options
   * @param {string} dir
   * @param {Vars} vars
   */
  static async prepare(options, dir, vars) {
    const sdk = locateSdk();
    return new Machine(sdk, options, await Relay.find(options, dir, vars), vars);
  }

  /**
   * @param {string} sdk
   * @param {Options} options
   * @param {InstanceType<typeof Relay>} relay
   * @param {Vars} vars
   */
  constructor(sdk, options, relay, vars) {
    this.#sdk = sdk;
    this.#options = options;
    this.#relay = relay;
    this.#connection = {
      apiKey: vars.E2B_API_KEY,
      domain: vars.E2B_DOMAIN,
      apiUrl: vars.E2B_API_URL,
      sandboxUrl: vars.E2B_SANDBOX_URL,
    };
    this.repoPath = `/home/user/${relay.name}`;
    this.branch = options.session || `gitagent/session-${randomBytes(4).toString("hex")}`;
  }

  get vm() {
    if (!this.#vm) throw new Error("The e2b sandbox is not running");
    return this.#vm;
  }

  /** @param {AbortSignal} [signal] */
  start(signal) {
    return this.#inTurn(async () => {
      if (this.#vm) return;
      try {
        await this.#start(signal);
      } catch (error) {
        await this.#end();
        throw new Error(`The e2b sandbox could not be started: ${messageOf(error)}`);
      }
    });
  }

  /** Saves the work and ends the VM, also when saving fails. */
  stop() {
    return this.#inTurn(async () => {
      if (this.#vm) await this.#save().finally(() => this.#end());
    });
  }

  /** Commits every change, if there is any. */
  async commit(message = `gitagent: auto-commit (${this.branch})`) {
    await this.#shell(`
      git add -A -- . ${PRIVATE.map((name) => quote(`:(exclude,glob,icase)**/${name}`)).join(" ")}
      git diff --cached --quiet || git commit --quiet --no-verify -m ${quote(message)}`);
  }

  /**
   * @param {string} command
   * @param {{ cwd?: string, timeout?: number, onStdout?: (text: string) => void, onStderr?: (text: string) => void }} [options]
   */
  async run(command, { cwd = this.repoPath, timeout = 0, onStdout, onStderr } = {}) {
    const options = { cwd, timeoutMs: timeout * 1000, onStdout, onStderr };
    const { exitCode, stdout, stderr } = await this.vm.commands.run(command, options).catch(
      /** @returns {import("e2b").CommandResult} */
      (error) => {
        if (error?.name !== "CommandExitError") throw error;
        return error;
      },
    );
    return { exitCode, stdout, stderr };
  }

  /** The process is exiting and runs no more callbacks, so another one ends the VM. */
  abandon() {
    const code = `const [sdk, id, connection] = JSON.parse(fs.readFileSync(0));
      require(sdk).Sandbox.kill(id, connection);`;
    const input = JSON.stringify([this.#sdk, this.vm.sandboxId, this.#connection]);
    spawnSync(process.execPath, ["-e", code], { input, timeout: 10_000 });
    if (!this.#holdsWork) rmSync(this.#relay.folder, { recursive: true, force: true });
  }

  /** @param {AbortSignal} [signal] */
  async #start(signal) {
    if (!this.#connection.apiKey) throw new Error("E2B_API_KEY is not set");
    /** @type {typeof import("e2b")} */
    const { Sandbox } = require(this.#sdk);
    const bundle = await this.#relay.clone(this.branch, signal).catch((error) => {
      throw new Error(`${this.#relay.url} could not be cloned: ${messageOf(error)}`);
    });
    const { template, envs, network, timeout } = this.#options;
    const seconds = timeout ?? DEFAULT_SECONDS;
    const settings = {
      ...this.#connection,
      envs,
      timeoutMs: seconds * 1000,
      allowInternetAccess: network ?? true,
    };
    // No signal: a VM whose creation was cut short could not be ended.
    this.#vm = await (template ? Sandbox.create(template, settings) : Sandbox.create(settings));
    if (running.add(this).size === 1) process.on("exit", abandonAll);
    // e2b deletes a VM whose time is up. A failure here comes again, and is reported, at the end.
    const save = () => this.#inTurn(() => this.#save()).catch(() => {});
    const delay = seconds - Math.min(SECONDS_TO_SAVE, seconds / 2);
    this.#lastCall = setTimeout(save, delay * 1000).unref();

    signal?.throwIfAborted();
    const file = temporaryFile();
    if (bundle) {
      await this.vm.files.write(file, new Blob([bundle]), { requestTimeoutMs: TRANSFER_MS });
    }
    const name = (await this.#relay.setting("user.name")) || "Gitagent";
    const email = (await this.#relay.setting("user.email")) || "gitagent@localhost";
    const ref = quote(`refs/heads/${this.branch}`);
    await this.#shell(
      `git init --quiet ${quote(this.repoPath)}
      cd ${quote(this.repoPath)}
      git symbolic-ref HEAD ${ref}
      git config user.name ${quote(name)}
      git config user.email ${quote(email)}
      git remote add origin ${quote(this.#relay.url)}
      ${bundle ? `git pull --quiet ${file} ${ref}; rm ${file}` : ""}`,
      "/",
    );
    signal?.throwIfAborted();
  }

  async #save() {
    const { branch } = this;
    const relay = this.#relay;
    try {
      if (this.#options.autoCommit ?? true) await this.commit();
      const file = temporaryFile();
      const news = `HEAD ${relay.tip && `^${relay.tip}`}`;
      const printed = await this.#shell(`
        if git rev-parse --quiet --verify HEAD && [ -n "$(git rev-list -1 ${news})" ]; then
          git bundle create ${file} ${news}
          echo bundled
        fi`);
      if (!printed.endsWith("bundled\n")) return;
      const transfer = { format: /** @type {const} */ ("bytes"), requestTimeoutMs: TRANSFER_MS };
      await relay.receive(await this.vm.files.read(file, transfer), branch);
      this.#holdsWork = true;
      await relay.push(branch);
      this.#holdsWork = false;
    } catch (error) {
      const kept = this.#holdsWork
        ? `The work is on that branch in ${relay.folder}; push it from there.`
        : "Work since the last push is lost. If the VM ran out of time, raise sandbox.timeout.";
      throw new Error(
        `${branch} could not be pushed to ${relay.url}: ${messageOf(error)}\n${kept}`,
      );
    }
  }

  async #end() {
    const vm = this.#vm;
    this.#vm = undefined;
    clearTimeout(this.#lastCall);
    if (running.delete(this) && running.size === 0) process.off("exit", abandonAll);
    if (!this.#holdsWork) await this.#relay.remove();
    await vm?.kill().catch((error) => {
      const kept = this.#holdsWork ? ` The unpushed work is in ${this.#relay.folder}.` : "";
      throw new Error(
        `The e2b VM ${vm.sandboxId} could not be stopped: ${messageOf(error)}${kept}`,
      );
    });
  }

  /**
   * @param {string} script
   * @param {string} [cwd]
   */
  async #shell(script, cwd) {
    const options = { cwd, timeout: TRANSFER_MS / 1000 };
    const { exitCode, stdout, stderr } = await this.run(`set -e\n${script}`, options);
    if (exitCode !== 0) throw new Error(stderr.trim() || `exit code ${exitCode}`);
    return stdout;
  }

  /** @param {() => Promise<void>} step */
  #inTurn(step) {
    const done = this.#queue.then(step, step);
    this.#queue = done;
    return done;
  }
}

const temporaryFile = () => `/tmp/gitagent-${randomBytes(8).toString("hex")}.bundle`;

function locateSdk() {
  try {
    return require.resolve("e2b");
  } catch {
    throw new Error(
      "The e2b sandbox needs the package e2b. Install it beside Gitagent: `npm install e2b`, with -g if Gitagent is global.",
    );
  }
}

module.exports = { Machine };
