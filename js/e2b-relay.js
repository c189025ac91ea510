// Carries commits between the remote and a VM, as bundles. The host clones and pushes, so the
// token never enters the machine where the model runs commands.

const { execFile } = require("node:child_process");
const { mkdtemp, readFile, rm, writeFile } = require("node:fs/promises");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { callSync } = require("./calls.js");

/** @typedef {Record<string, string | undefined>} Vars */

const GIT_SECONDS = 3600;

class Relay {
  /** The bare clone, while there is one. */
  folder = "";
  /** The commit that the remote is known to have. */
  tip = "";
  #env;

  /**
   * @param {{ repository?: string | null, token?: string | null }} options
   * @param {string} dir
   * @param {Vars} vars
   */
  static async find({ repository, token }, dir, vars) {
    const local = () => callSync("gitAccess", { address: dir, dir, vars }).vars;
    const origin = () => git(["config", "--get", "remote.origin.url"], dir, local());
    const address = repository || (await origin().catch(() => ""));
    if (!address) {
      throw new Error(
        `The e2b sandbox needs a repository to clone, and ${dir} has no origin. Name one with --sandbox-repo (in the SDK, sandbox.repository).`,
      );
    }
    return new Relay(callSync("gitAccess", { address, token, dir, vars }));
  }

  /** @param {{ url: string, name: string, vars: Vars }} access The engine's word on how to log in. */
  constructor({ url, name, vars }) {
    this.url = url;
    this.name = name;
    this.#env = vars;
  }

  /**
   * Gives a bundle of `branch`, which starts from the default one if the remote lacks it, or
   * nothing if the repository is empty.
   * @param {string} branch
   * @param {AbortSignal} [signal]
   */
  async clone(branch, signal) {
    this.folder = await mkdtemp(join(this.#env.TMPDIR || tmpdir(), "gitagent-e2b-"));
    const ref = `refs/heads/${branch}`;
    await this.#git(["check-ref-format", "--branch", branch]);
    await this.#git(["clone", "--quiet", "--bare", "--origin=origin", "--", this.url, "."], signal);
    for (const start of [ref, "HEAD", "refs/heads/main", "refs/heads/master"]) {
      this.tip ||= await this.#git(["rev-parse", "--quiet", "--verify", start]).catch(() => "");
    }
    if (!this.tip) return undefined;
    await this.#git(["update-ref", ref, this.tip]);
    await this.#git(["bundle", "create", "out.bundle", ref], signal);
    return readFile(join(this.folder, "out.bundle"));
  }

  /**
   * Takes the VM's `HEAD` as `branch`.
   * @param {Uint8Array} bundle
   * @param {string} branch
   */
  async receive(bundle, branch) {
    await writeFile(join(this.folder, "in.bundle"), bundle);
    await this.#git(["fetch", "--quiet", "in.bundle", `+HEAD:refs/heads/${branch}`]);
  }

  /** @param {string} branch */
  async push(branch) {
    const ref = `refs/heads/${branch}`;
    await this.#git(["push", "--quiet", "origin", `${ref}:${ref}`]);
    this.tip = await this.#git(["rev-parse", ref]);
  }

  /** @param {string} key */
  setting(key) {
    return this.#git(["config", "--get", key]).catch(() => "");
  }

  async remove() {
    if (this.folder) await rm(this.folder, { recursive: true, force: true });
    this.folder = this.tip = "";
  }

  /**
   * @param {string[]} args
   * @param {AbortSignal} [signal]
   */
  #git(args, signal) {
    return git(["-c", "safe.bareRepository=all", ...args], this.folder, this.#env, signal);
  }
}

/**
 * @param {string[]} args
 * @param {string} cwd
 * @param {Vars} env
 * @param {AbortSignal} [signal]
 * @returns {Promise<string>}
 */
function git(args, cwd, env, signal) {
  return new Promise((done, fail) => {
    const options = { cwd, env, signal, timeout: GIT_SECONDS * 1000 };
    execFile("git", args, options, (error, stdout, stderr) => {
      if (!error) return done(stdout.trim());
      if (error.killed) return fail(new Error(`git did not finish in ${GIT_SECONDS} s`));
      const causes = stderr.split("\n").filter((line) => line.trim() && !line.startsWith("hint:"));
      fail(new Error(causes.join(" ").replaceAll("fatal: ", "") || error.message));
    });
  });
}

module.exports = { Relay };
