// Past the limits of what Gitagent stores, and files that are made to take long.

import { manifest } from "../../support/files.mjs";
import { call, say } from "../../support/model.mjs";
import { MB, pipe, times, vast, write } from "./sizes.mjs";

const AUDITED = manifest("compliance: { recordkeeping: { audit_logging: true } }\n");
const JOURNAL = ".gitagent/sessions/s.jsonl";
const RESUMED = { args: ["--resume", "s", "--max-turns", "1", "Go"], says: /Done/ };

const journal = (entries, session = "s") => {
  const all = [{ type: "session", version: 2, session, agent: "a" }, ...entries];
  return {
    [JOURNAL]: all.map((it, id) => `${JSON.stringify({ id, time: "", ...it })}\n`).join(""),
  };
};
const PROMPT = { type: "prompt", content: "Go" };
const usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
const calling = (count) => ({
  type: "reply",
  origin: { provider: "p", api: "a", model: "m" },
  parts: times(count, (n) => ({ type: "call", id: `c${n}`, name: "t", args: {} })),
  stop: "toolUse",
  usage: { ...usage, totalTokens: 0, costUsd: 0 },
});
const result = (n, content = "") => ({
  type: "result",
  callId: `c${n}`,
  name: "t",
  content,
  isError: false,
});
const compaction = (keep, resultLimit) => ({
  type: "compaction",
  head: { content: "Notes" },
  keep,
  resultLimit,
});

/** Puts the journal on `origin` under this name, and nowhere else. */
const onRemote = (name) => `blob=$(git hash-object -w ${JOURNAL}); rm ${JOURNAL}
  tree=$(printf "100644 blob $blob\\tjournal.jsonl\\n" | git mktree); git remote add origin .
  git update-ref refs/gitagent/sessions/v1/${name} $(git commit-tree -m A $tree)`;

/** The session `s`, before the one that is capped. */
const FIRST_RUN = `"$NODE" -e 'require(process.env.PACKAGE).query({ prompt: "Go", model: process.env.MODEL, sessionId: "s" })'`;
/** A small call that has a snapshot taken. */
const command = () => ["cli", { command: "sh -c 'echo Ran'" }];
/** A store with this many more snapshots, in which `line` is run, and that is due to be pruned. */
const pruning = (copies, line = ":") => ({
  makes: `${FIRST_RUN}; (cd .gitagent/snapshots/v1; rm pruned; touch -d yesterday refs/snapshots/*; first=$(ls -d refs/snapshots/* | head -n 1)
    read id <$first; for n in $(seq ${copies}); do echo $id >refs/snapshots/copy$n; done; ${line})`,
  replies: () => [call(...write()), say("Done"), call("write", { path: "other", content: "y" })],
  checks: "echo Kept: $(ls .gitagent/snapshots/v1/refs/snapshots | wc -l)",
});
const REWOUND = { args: ["rewind", "s", "1", "--yes"], isPlain: true };
const changing = (command) => () => [call("cli", { command }), say("Done")];
const DIFFED = { args: [], piped: "echo Go; echo /diff", isPlain: true };

export const STORED = {
  "a journal's line": {
    makes: vast(".gitagent/sessions/s.jsonl"),
    args: ["--resume", "s", "Go"],
    says: /a line is larger than the limit of 256 MB/,
  },
  "a journal that is pushed": {
    files: {
      ".gitagent/sessions/s.jsonl": `{"id":0,"time":"","type":"session","version":2,"session":"s","agent":"a"}
        {"id":1,"time":"","type":"prompt","content":"Go"}\n`,
    },
    makes: `git remote add origin .; ${vast(".gitagent/sessions/s.jsonl")}`,
    args: ["sessions", "push", "s"],
    says: /limit of 32 MB/,
  },
  "a journal that is a pipe": {
    makes: pipe(".gitagent/sessions/s.jsonl"),
    args: ["--continue", "Go"],
    says: /not a regular file/,
  },
  "an audit log's line": {
    makes: vast(".gitagent/audit.jsonl"),
    args: ["audit", "verify"],
    says: /line 1 is larger than the limit of 64 MB/,
  },
  "an audit log that is a pipe": {
    files: AUDITED,
    makes: pipe(".gitagent/audit.anchor"),
    says: /audit log cannot be written.*not a regular file/,
  },
  "a chat's line": {
    makes: vast(".gitagent/chat-history/main.jsonl"),
    sdk: async ({ loadHistory, appendMessage, summarizeHistory }, { dir }) => {
      const long = { type: "transcript", text: "x".repeat(2 ** 26) };
      for (const use of [loadHistory, summarizeHistory, appendMessage]) {
        try {
          await use(dir, "main", long);
        } catch (error) {
          console.log(error.message);
        }
      }
    },
    says: [
      /(read: a line is larger than the limit of 64 MB[\s\S]*){2}/,
      /written: a line is larger/,
    ],
  },
  "a result in the audit log": {
    files: AUDITED,
    call: () => ["cli", { command: "head -c 90000 /dev/zero | tr '\\0' y" }],
    checks: "grep -oE 'y{9,}' .gitagent/audit.jsonl | wc -L | sed s/^/Kept:/",
    says: /Kept:1000\n/,
  },
  "a journal that is pulled": {
    makes: `${vast(JOURNAL, "33M")}; ${onRemote("s")}`,
    args: ["sessions", "pull", "s"],
    says: /limit of 32 MB/,
  },
  "the id of a journal that is pulled": {
    files: journal([PROMPT], "s".repeat(1001)),
    makes: onRemote("s".repeat(100)),
    args: ["sessions", "pull", "s"],
    says: /was not pulled/,
  },
  "a journal of many compactions": {
    files: () =>
      journal([...times(40_000, () => PROMPT), ...times(40_000, () => compaction(40_000))]),
    ...RESUMED,
  },
  "a journal that abridges one result again and again": {
    files: () =>
      journal([
        PROMPT,
        calling(1),
        result(0, "é".repeat(MB)),
        ...times(40_000, (n) => compaction(2, MB - n)),
      ]),
    ...RESUMED,
  },
  "a journal of many calls in one reply": {
    files: () => journal([PROMPT, calling(60_000), ...times(60_000, (n) => result(n))]),
    ...RESUMED,
  },
  "the files of chat context": {
    makes: ["memory/MEMORY.md", "memory/mood.md", ".gitagent/chat-summary-main.md"]
      .map((path) => vast(path))
      .join(";"),
    sdk: async ({ getVoiceContext }, { dir }) => console.log(await getVoiceContext(dir, "main")),
    says: /Where things stand(.*limit of 64 MB){3}/s,
  },

  "a snapshot's size": {
    makes: "for n in $(seq 70); do truncate -s 31M big$n; done",
    call: command,
    says: [/more than 200000 files or 2 GB/, /Ran\\n/],
  },
  "a snapshot's count of files": {
    // Links are quicker to make than files, and one file can have some 60,000.
    makes: `mkdir -p a/0; (cd a/0; seq 1000 | xargs touch); for n in $(seq 200); do cp -al a/0 a/$n; done`,
    call: command,
    checks: "rm -r a",
    says: [/more than 200000 files or 2 GB/, /Ran\\n/],
  },
  "the snapshots that are kept": { ...pruning(20_100), says: /Kept: 20000\n/ },
  "the age of snapshots": {
    ...pruning(50, "touch -d '32 days ago' refs/snapshots/copy*"),
    // Each of the two runs has recorded one write.
    says: /Kept: 2\n/,
  },
  "the size of the snapshot store": { ...pruning(50, vast("objects/vast")), says: /Kept: 2\n/ },
  "the snapshot store's lists": {
    makes: `${FIRST_RUN}; touch other; (cd .gitagent/snapshots/v1; truncate -s 8G private added rules)`,
    replies: () => [call(...command()), say("Done"), call(...command())],
    says: /snapshot.*limit of 256 MB.*Ran\\n/is,
  },
  "what /diff shows": {
    ...DIFFED,
    replies: changing("seq 50000 >a; for n in $(seq 20); do seq 20000 >b$n; done"),
    says: [/This change is too long to show/, /1\d more changed files are not shown/],
  },
  "the lines that /diff compares": {
    ...DIFFED,
    makes: `yes "" | head -c 30M >a`,
    replies: changing("sed -i -e '1s/^/a/' -e 1q a; yes '' | head -c 30M >>a; echo b >>a"),
    says: /This file has too many lines to compare/,
  },
  "the lines that a rewind merges": {
    makes: `yes "" | head -c 30M >a; ${FIRST_RUN}; printf a | dd of=a conv=notrunc status=none`,
    replies: changing("echo b >>a"),
    ...REWOUND,
    says: /left/,
  },
  "the files in a rewind's plan, and those in the trash": {
    makes: `${FIRST_RUN}; mkdir -p .gitagent/trash/20190101-000000-0000 .gitagent/trash/20200101-000000-0000`,
    replies: changing("seq 1000 | xargs touch"),
    ...REWOUND,
    checks: "echo Trash: $(ls .gitagent/trash)",
    says: [/and 800 more/, /Trash: 2020\S+ \S+\n/],
  },
};
