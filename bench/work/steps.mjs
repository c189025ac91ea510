// The coding job: 24 calls, each with a text that its result must hold.

import { sourcePath } from "./repository.mjs";

/**
 * @typedef {{ expects?: string } & (
 *   | { kind: "search", pattern: string }
 *   | { kind: "read", path: string }
 *   | { kind: "edit", path: string, old: string, text: string }
 *   | { kind: "write", path: string, text: string }
 *   | { kind: "command", command: string }
 * )} Step
 */

/** @type {Step[]} */
export const STEPS = [1207, 2311, 3517, 4723, 5923, 7129].flatMap((number, round) => {
  const [path, old, text] = [sourcePath(number), `limit${number} = 1;`, `limit${number} = 2;`];
  /** @type {Step[]} */
  const last = [
    { kind: "write", path: `packages/p0/src/added${round}.ts`, text: "export const added = 1;\n" },
    { kind: "command", command: `sh check.sh ${path}`, expects: `Checked const ${text}` },
    { kind: "command", command: `git diff -- ${path}`, expects: `+const ${text}` },
  ];
  return [
    { kind: "search", pattern: `const limit${number}\\b`, expects: path },
    { kind: "read", path, expects: old },
    { kind: "edit", path, old, text },
    last[round % 3],
  ];
});
