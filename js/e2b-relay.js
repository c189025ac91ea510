// Carries commits between the remote and a VM, as bundles. The host clones and pushes, so the
// token never enters the machine where the model runs commands.

const { execFile } = require("node:child_process");
const { mkdtemp, readFile, rm, writeFile } = require("node:fs/promises");
const { tmpdir } = require("node:os");
const { join, resolve } = require("node:path");

/** @typedef {Record<string, string | undefined>} Vars */

/** Set when Gitagent runs from a git hook, where they would point at another repository. */
const REDIRECTS = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/;
const SETTINGS = ["safe.bareRepository=all", "http.lowSpeedLimit=1", "http.lowSpeedTime=120"];
const HELPER =
  '!f() { printf "username=%s\\npassword=%s\\n" "$GITAGENT_GIT_USER" "$GITAGENT_GIT_TOKEN"; }; f';

class Relay {
  /** The bare clone, while there is one. */
  folder = "";
  /** The commit that the remote is known to have. */
  tip = "";
  #env;
  /** @type {string[]} */
  #settings = [];

  /**
   * @param {{ repository?: string | null, token?: string | null }} options
   * @param {string} dir
   * @param {Vars} vars
   */
  static async find({ repository, token }, dir, vars) {
    const origin = () => git(["config", "--get", "remote.origin.url"], dir, vars).catch(() => "");
    const address = repository || (await origin());
    if (!address) {
      throw new Error(
        `The e2b sandbox needs a repository to clone, and ${dir} has no origin. Name one with --sandbox-repo (in the SDK, sandbox.repository).`,
      );
    }
    return new Relay(address.includes(":") ? address : resolve(dir, address), token, vars);
  }

  /**
   * @param {string} address
   * @param {string | null | undefined} given
   * @param {Vars} vars
   */
  constructor(address, given, vars) {
    this.url = address;
    this.#env = { ...vars };
    if (!/^https?:\/\//i.test(address)) return;
    const url = parse(address);
    const [user, password] = [url.username, url.password].map(decodeURIComponent);
    url.username = url.password = "";
    this.url = url.href;
    const token =
      given || password || (isGitHub(url, vars) && vars.GITHUB_TOKEN) || vars.GIT_TOKEN || user;
    if (!token) return;
    if (url.protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) {
      if (given || password) throw new Error(`A token is not sent to ${this.url}: use https`);
      return;
    }
    this.#env.GITAGENT_GIT_USER = (password && user) || "x-access-token";
    this.#env.GITAGENT_GIT_TOKEN = token;
    // The empty helper keeps the user's own from storing the token.
    this.#settings = ["credential.helper=", `credential.${url.origin}.helper=${HELPER}`];
  }

  get name() {
    const name = this.url
      .replace(/(\.git)?\/*$/, "")
      .split(/[/:]/)
      .pop();
    return name && !/^\.+$/.test(name) ? name : "repository";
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
    const settings = [...SETTINGS, ...this.#settings].flatMap((setting) => ["-c", setting]);
    return git([...settings, ...args], this.folder, this.#env, signal);
  }
}

/** @param {string} address */
function parse(address) {
  try {
    return new URL(address);
  } catch {
    // Node's own error would carry the address, and with it any token.
    throw new Error("The sandbox's repository is not a valid URL");
  }
}

/**
 * @param {URL} url
 * @param {Vars} vars
 */
function isGitHub(url, vars) {
  const server = vars.GITHUB_SERVER_URL?.replace(/^\w+:\/\/|\/.*$/g, "");
  return ["github.com", vars.GH_HOST, server].some((host) => host?.toLowerCase() === url.host);
}

/**
 * @param {string[]} args
 * @param {string} cwd
 * @param {Vars} vars
 * @param {AbortSignal} [signal]
 * @returns {Promise<string>}
 */
function git(args, cwd, vars, signal) {
  const kept = Object.entries(vars).filter(([name]) => !REDIRECTS.test(name));
  const env = { ...Object.fromEntries(kept), LC_ALL: "C", GIT_TERMINAL_PROMPT: "0" };
  return new Promise((done, fail) => {
    execFile("git", args, { cwd, env, signal }, (error, stdout, stderr) => {
      if (!error) return done(stdout.trim());
      const causes = stderr.split("\n").filter((line) => line.trim() && !line.startsWith("hint:"));
      fail(new Error(causes.join(" ").replaceAll("fatal: ", "") || error.message));
    });
  });
}

module.exports = { Relay };
