// Past the limits of what is typed and shown in a terminal.

import { manifest } from "../../support/files.mjs";
import { say } from "../../support/model.mjs";
import { MB, times, vast } from "./sizes.mjs";

const SUPERVISED = manifest("compliance: { human_in_the_loop: true }\n");
const HISTORY = "~/.gitagent/history.jsonl";
const lines = (count, word) => times(count, (n) => `${word} ${n}\n`).join("");

/** Types each text once the one before it has shown, and then leaves. */
const session =
  (...steps) =>
  async (terminal) => {
    for (const [shown, keys] of steps) await terminal.when(shown, keys);
    terminal.type("\x04");
  };
const prompted = (...steps) => session(["→ ", "Go\r"], ...steps, ["Done", ""]);
const refused = prompted(["[y/N]", "\r"]);

export const TERMINAL = {
  "a paste": {
    types: async (terminal) => {
      await terminal.when("→ ", "\x1b[200~");
      const piece = "x".repeat(MB);
      for (let sent = 0; sent < 100; sent++) terminal.type(piece);
      terminal.type("\x1b[201~");
      await session(["Not pasted", "Go\r"], ["Done", ""])(terminal);
    },
    env: { NODE_OPTIONS: "--max-old-space-size=64" },
    says: /over a million characters/,
    hears: ({ messages }) => messages.at(-1).content === "Go",
  },
  "a paste that the terminal does not mark": {
    types: session(["→ ", "x".repeat(2 * MB)], ["Not pasted", "\x15Go\r"], ["Done", ""]),
    says: /over a million characters/,
  },
  "a line of history": {
    types: session(
      ["→ ", `\x1b[200~${"x".repeat(16_001)}\x1b[201~\r`],
      ["Done", "Go\r"],
      ["Done", ""],
    ),
    checks: `wc -l <${HISTORY} | sed s/^/Kept:/`,
    says: /Kept:1\n/,
  },
  "the lines of history": {
    makes: `mkdir -p ~/.gitagent; yes "" | head -c 100M >${HISTORY}`,
    types: prompted(),
    checks: `wc -l <${HISTORY} | sed s/^/Kept:/`,
    says: /Kept:1001\n/,
  },
  "the file of history": {
    makes: vast(HISTORY),
    types: prompted(),
    says: /No history is kept.*limit of 256 MB/s,
  },
  "a diff": {
    call: () => ["write", { path: "a", content: `${"x".repeat(5000)}\n${"\n".repeat(5000)}` }],
    types: prompted(),
    says: [/\[1000 chars truncated\]/, RegExp(`and ${5000 + 1 - 40} more lines`)],
  },
  "the search for a short diff": {
    files: { ...SUPERVISED, a: lines(5000, "old") },
    call: () => ["write", { path: "a", content: lines(5000, "new") }],
    types: refused,
    says: /and 9000 more lines/,
  },
  "a file that a write is compared with": {
    files: SUPERVISED,
    makes: "yes old-line-of-some-length-in-a-file | head -c 5M >a",
    call: () => ["write", { path: "a", content: "new" }],
    types: refused,
    says: /content: new\n.*a file that cannot be shown/s,
  },
  "the lines of a diff": {
    call: () => ["write", { path: "a", content: "\n".repeat(10_001) }],
    types: prompted(),
    says: /The new file cannot be shown/,
  },
  "an argument in a question": {
    files: SUPERVISED,
    call: () => ["cli", { command: `echo ${"x".repeat(MB - 5)}` }],
    types: refused,
    says: RegExp(`\\[${MB - 4000} chars truncated\\]`),
  },
  "the arguments and result that are shown": {
    files: { a: "y".repeat(50_000) },
    call: () => ["read", { path: "a", note: "x".repeat(MB) }],
    types: prompted(),
    says: [/[^x]x{50,60}…/, /[^y]y{190,200}…/],
  },
  "a line and a table that are streaming": {
    replies: () => [
      say(
        ...times(200, () => "*a [".repeat(500)),
        "\n",
        ...times(200, () => "|a|b|\n".repeat(100)),
        "Done",
      ),
    ],
    types: prompted(),
    says: /\|a\|b\|\nDone/,
  },
};
