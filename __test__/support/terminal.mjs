// The command in a real pseudo-terminal, by way of util-linux's `script`.

import { stripVTControlCharacters } from "node:util";
import { CLI, launch, until } from "./machine.mjs";

export const NEEDS_TERMINAL = { skip: process.platform !== "linux" };

export function inTerminal(t, args, options = {}) {
  const line = [process.execPath, CLI, ...args]
    .map((word) => `'${word.replaceAll("'", "'\\''")}'`)
    .join(" ");
  const env = { TERM: "xterm", SHELL: "/bin/sh", ...options.env };
  const ended = launch("script", ["-qefc", `stty cols 200 rows 50; exec ${line}`, "/dev/null"], {
    ...options,
    env,
    input: null,
  });
  t.after(() => ended.child.kill("SIGKILL"));
  const text = () => stripVTControlCharacters(ended.output.stdout).replaceAll("\r", "");
  let seen = 0;
  return {
    ended,
    text,
    raw: () => ended.output.stdout,
    /** Waits for text that comes after what was last waited for, then types. */
    async when(expected, keys = "") {
      await until(() => text().includes(expected, seen)).catch(() => {
        throw new Error(`"${expected}" never came. The screen:\n${text()}`);
      });
      seen = text().indexOf(expected, seen) + expected.length;
      ended.child.stdin.write(keys);
    },
  };
}
