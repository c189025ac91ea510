// The little that the web UI asks of git.

import { execFile } from "node:child_process";
import { appendFile, mkdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { Failure } from "../failure.js";

/**
 * @param {string} dir
 * @param {string[]} args
 * @returns {Promise<string | undefined>} Undefined if git fails, which is also how it says no.
 */
function git(dir, ...args) {
  // The file monitor is a program that a folder's own configuration can name.
  const argv = ["-c", "core.fsmonitor=false", ...args];
  return new Promise((done) => {
    execFile("git", argv, { cwd: dir, windowsHide: true }, (error, output) =>
      done(error ? undefined : output.trim()),
    );
  });
}

/** @param {string} dir */
export const currentBranch = async (dir) => (await git(dir, "branch", "--show-current")) || "main";

/**
 * Makes sure that no commit takes this file. The rule goes where it changes no tracked file.
 * @param {string} dir
 * @param {string} path From `dir`, with no character that is special in a pattern.
 */
export async function keepOutOfGit(dir, path) {
  const isIgnored = async () => (await git(dir, "check-ignore", path)) !== undefined;
  if (await isIgnored()) return;
  if (await git(dir, "ls-files", path))
    throw new Failure(
      409,
      `Git tracks ${path}, so it would be committed. Run: git rm --cached ${path}`,
    );
  const exclude = await git(dir, "rev-parse", "--git-path", "info/exclude");
  const rules = exclude ? resolve(dir, exclude) : join(dir, ".gitignore");
  await mkdir(dirname(rules), { recursive: true });
  await appendFile(rules, `\n**/${path}\n`);
  if (exclude && !(await isIgnored()))
    throw new Failure(409, `A "!" rule in a .gitignore would have ${path} committed. Remove it.`);
}
