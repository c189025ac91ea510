// Everything that anybody saved, and where it can still be found. Each save is one unique mark.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { folder, gitagent } from "../../support/machine.mjs";

const marksIn = (text) => text.match(/mark-\d+-end/g) ?? [];

/** The text of a file, or of all files in a folder apart from git's and Gitagent's own. */
function textAt(path) {
  try {
    if (!statSync(path).isDirectory()) return readFileSync(path, "latin1");
    const names = readdirSync(path).filter((name) => ![".git", ".gitagent"].includes(name));
    return names.map((name) => textAt(join(path, name))).join("\n");
  } catch (error) {
    // A session may be replacing it.
    if (error.code === "ENOENT") return "";
    throw error;
  }
}

/** Every object that a branch, a stash, another ref or a reflog leads to. */
export function textInGit(dir) {
  const options = { cwd: dir, encoding: "latin1", maxBuffer: 1 << 28 };
  const ids = ["rev-list", "--all", "--reflog", "--objects", "--no-object-names"];
  const input = execFileSync("git", ids, options);
  return execFileSync("git", ["cat-file", "--batch"], { ...options, input });
}

export class Ledger {
  /** By mark: `{ by, isMemory, isSaved, isGivenUp, isRaced }`. */
  #saves = new Map();
  /** The places where results said that replaced bytes are kept. */
  #copies = [];

  constructor(dir) {
    this.dir = dir;
  }

  /** A new mark, which counts once it is confirmed. */
  issue(by, { isMemory = false } = {}) {
    const mark = `mark-${this.#saves.size + 1}-end`;
    this.#saves.set(mark, { by, isMemory });
    return mark;
  }

  confirm(mark) {
    this.#saves.get(mark).isSaved = true;
  }

  /** Takes note of the copy that a tool's result names. */
  hear(result) {
    this.#copies.push(...(result.match(/(?<=The old file is kept at ).*(?=\])/g) ?? []));
  }

  onDisk(dir = this.dir) {
    return new Set(marksIn(textAt(dir)));
  }

  /** Those of a session's marks, or of everyone else's, that are on disk now. */
  visible(isWanted) {
    return [...this.onDisk()].filter((mark) => isWanted(this.#saves.get(mark)));
  }

  /**
   * Runs a command by which the user throws work away on purpose. The files that it takes are given
   * up, and so are the writes in flight. What the agent was told to remember never is.
   */
  discarding(command, under = ".") {
    const before = this.onDisk(join(this.dir, under));
    command();
    const after = this.onDisk();
    for (const [mark, save] of this.#saves) {
      const isTaken = !after.has(mark) && (before.has(mark) || !save.isSaved);
      if (isTaken && !save.isMemory) save.isGivenUp = true;
    }
  }

  /**
   * Runs a git command that reads the files and then resets them, as `stash` does. Git erases a
   * write that lands in between, and then only the session's journal has it.
   */
  resetting(command) {
    for (const save of this.#saves.values()) save.isRaced ||= !save.isSaved && !save.isMemory;
    return command();
  }

  giveUpAllUnder(path) {
    for (const mark of this.onDisk(join(this.dir, path))) this.#saves.get(mark).isGivenUp = true;
  }

  /** `prompt` is what a new session is told, and `sessions` gives each id's count of prompts. */
  async checkNothingIsLost(prompt, sessions) {
    const texts = [this.dir, ...this.#copies].map(textAt);
    const found = new Set(marksIn([...texts, textInGit(this.dir), prompt].join("\n")));
    const lost = () =>
      [...this.#saves].filter(([mark, it]) => it.isSaved && !it.isGivenUp && !found.has(mark));
    for (const [id, prompts] of sessions) {
      if (lost().some(([, { isRaced }]) => isRaced)) {
        const { stdout } = await gitagent(["sessions", "show", id, "--json", "-d", this.dir]);
        for (const mark of marksIn(stdout)) if (this.#saves.get(mark).isRaced) found.add(mark);
      }
      for (let number = prompts; number > 0 && lost().length > 0; number--) {
        const copy = join(folder(), "agent");
        cpSync(this.dir, copy, { recursive: true });
        await gitagent(["rewind", id, String(number), "--yes", "-d", copy]);
        for (const mark of this.onDisk(copy)) found.add(mark);
      }
    }
    assert.deepEqual(lost(), [], "saved, and neither on disk, in git nor recoverable");
  }
}
