// The command in a real pseudo-terminal, by way of util-linux's `script`.

import { stripVTControlCharacters } from "node:util";
import { CLI, launch, until } from "./machine.mjs";

export const NEEDS_TERMINAL = { skip: process.platform !== "linux" };

/** `options.command` is another copy of the command, and `.shell` makes a shell line of its line. */
export function inTerminal(t, args, options = {}) {
  const line = [process.execPath, options.command ?? CLI, ...args]
    .map((word) => `'${word.replaceAll("'", "'\\''")}'`)
    .join(" ");
  const env = { TERM: "xterm", SHELL: "/bin/sh", ...options.env };
  const { columns = 200, shell = (command) => `exec ${command}` } = options;
  const commands = `stty cols ${columns} rows 50; ${shell(line)}`;
  const ended = launch("script", ["-qefc", commands, "/dev/null"], {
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
    rows: () => replay(ended.output.stdout),
    type: (keys) => ended.child.stdin.write(keys),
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

/** The rows that this output leaves on a screen of endless size, without their styles. */
function replay(output) {
  const rows = [[]];
  let [row, column] = [0, 0];
  // biome-ignore lint/suspicious/noControlCharactersInRegex: a control sequence, or one character
  for (const [token, count, verb] of output.matchAll(/\x1b\[([?\d;]*)([a-zA-Z])|./gsu)) {
    if (verb === "A") row -= Number(count);
    else if (verb === "C") column += 1;
    else if (verb === "G") column = Number(count) - 1;
    else if (verb === "K") rows[row].splice(column);
    else if (verb === "J") rows.splice(row + 1);
    else if (token === "\r") column = 0;
    else if (token === "\n") rows[++row] ??= [];
    else if (!verb) rows[row][column++] = token;
  }
  return rows.map((cells) => cells.join("").trimEnd());
}
