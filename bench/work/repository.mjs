// A made-up repository of 8,000 source files, the same on each run.

import { execFileSync } from "node:child_process";
import { folder } from "../measure.mjs";

const FILES = 8000;
const WORDS = "order invoice user cart price stock route token cache queue event store".split(" ");

/** @param {number} number */
export const sourcePath = (number) =>
  `packages/p${number % 40}/src/d${number % 600}/module${number}.ts`;

/** @type {(dir: string, args: string[], input?: string) => string} */
export const git = (dir, args, input) =>
  execFileSync("git", args, {
    cwd: dir,
    input,
    encoding: "utf8",
    env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" },
  });

/** @param {Record<string, string>} files */
export function repository(files) {
  const dir = folder(files);
  git(dir, ["init", "-q", "-b", "main"]);
  git(dir, ["config", "user.name", "Bench"]);
  git(dir, ["config", "user.email", "bench@example.com"]);
  git(dir, ["add", "."]);
  git(dir, ["-c", "maintenance.auto=false", "commit", "-qm", "First"]);
  git(dir, ["gc", "-q"]);
  return dir;
}

/** Files of 1 to 13 KB, 55 MB in all. Each has one `const limit<number> = 1;`. */
export function largeRepository() {
  let seed = 1;
  /** @param {number} below */
  const random = (below) => {
    seed = (seed * 48271) % 0x7fffffff;
    return seed % below;
  };
  const name = () => WORDS[random(WORDS.length)] + random(100_000).toString(36);
  const declaration = () =>
    `export function ${name()}(${name()}: number) {\n  return ${name()}.${name()}(${random(1e6)}) ?? "${name()}";\n}\n\n`;
  const files = Array.from({ length: FILES }, (_, number) => [
    sourcePath(number),
    `const limit${number} = 1;\n\n${Array.from({ length: 10 + random(110) }, declaration).join("")}`,
  ]);
  return repository({
    ".gitignore": "node_modules/\ndist/\n",
    // It stands for the project's tests: a command that could change any file.
    "check.sh": 'read -r line <"$1" && echo "Checked $line"\n',
    ...Object.fromEntries(files),
  });
}

/** A fresh checkout, with its own copy of the objects. @param {string} origin */
export function clone(origin) {
  const dir = folder({});
  git(dir, ["clone", "-q", "--no-hardlinks", origin, "."]);
  return dir;
}
