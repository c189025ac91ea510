// A person who works in the folder while the agent does: saves files, and runs git.

import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";

/** The files that everybody edits. The last is ignored, so no snapshot holds it. */
export const SHARED = ["plan.md", "src/app.txt", "ignored/local.txt"];

export class User {
  #drafts = 0;

  constructor(ledger, random) {
    Object.assign(this, { ledger, random, dir: ledger.dir });
  }

  /** Git may refuse, as over a conflict or a held lock. A person would carry on too. */
  #git(...args) {
    const env = {
      ...process.env,
      GIT_EDITOR: "true",
      GIT_SEQUENCE_EDITOR: "sed -i 1s/^pick/edit/",
    };
    return spawnSync("git", args, { cwd: this.dir, env }).status === 0;
  }

  #resetting(...args) {
    return this.ledger.resetting(() => this.#git(...args));
  }

  get #isRebasing() {
    return existsSync(join(this.dir, ".git/rebase-merge"));
  }

  #saveTo(path) {
    const mark = this.ledger.issue("user");
    mkdirSync(dirname(join(this.dir, path)), { recursive: true });
    appendFileSync(join(this.dir, path), `${mark}\n`);
    this.ledger.confirm(mark);
  }

  save = () => this.#saveTo(this.random.pick(SHARED));
  draft = () => this.#saveTo(`draft-${++this.#drafts}.txt`);
  commit = () => this.#git("add", "-A") && this.#git("commit", "-qm", "Work");
  checkout = () => this.#isRebasing || this.#git("checkout", this.random.pick(["main", "topic"]));
  stash = () => this.#resetting("stash", this.random.pick(["-a", "-u", "-q"]));
  /** A conflict stays in the file, markers and all. */
  unstash = () => this.#git("stash", "pop") || this.#git("add", "-u");
  clean = () => this.ledger.discarding(() => this.#git("clean", "-fdx"));

  /** Starts a rebase that stops at its first commit, or ends the one that has stopped. */
  rebase = () => {
    if (!this.#isRebasing) return this.#resetting("rebase", "-i", "--autostash", "HEAD~1");
    if (this.random() < 0.5) return this.ledger.discarding(() => this.#git("rebase", "--abort"));
    return this.#git("add", "-u") && this.#git("rebase", "--continue");
  };

  /** Leaves no rebase open, and publishes every branch. */
  finish() {
    if (this.#isRebasing) this.ledger.discarding(() => this.#git("rebase", "--abort"));
    this.#git("push", "--all", "--force", "origin");
  }
}

export const USER_ACTS = [
  "save",
  "draft",
  "commit",
  "checkout",
  "stash",
  "unstash",
  "clean",
  "rebase",
];
