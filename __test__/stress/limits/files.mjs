// Past the limits of an agent's files.

import { manifest, skill } from "../../support/files.mjs";
import { systemPrompt, toolNames } from "../../support/model.mjs";
import { device, MB, nested, pipe, times, vast } from "./sizes.mjs";

const aliases = times(12, (n) => `a${n + 1}: &a${n + 1} [${times(9, () => `*a${n}`)}]\n`).join("");
const workflow = (steps, more = "") => ({
  files: { "workflows/w.yaml": `name: w\nsteps: ${JSON.stringify(steps)}\n${more}` },
  args: ["workflow", "run", "w"],
});
/** Makes the branch `old`, with the agent and with `$tree` or `$blob` as `more`. */
const branch = (entry) => `more=$( (git ls-tree HEAD; printf "${entry}\\tmore\\n") | git mktree)
  git branch old $(git commit-tree -m Old $more)`;
const folders = (levels, width) => `entry="100644 blob $blob"; for level in $(seq ${levels}); do
  tree=$(seq ${width} | sed "s/^/$entry\\t/" | git mktree); entry="040000 tree $tree"; done`;
const blob = (bytes) => `blob=$(head -c ${bytes} /dev/zero | git hash-object -w --stdin)`;
const AT_OLD = ["--ref", "old", "Go"];

export const FILES = {
  "a YAML file's size": { makes: vast("agent.yaml"), says: /agent.yaml: .*limit of 1 MB/ },
  "YAML's aliases": {
    files: manifest(`a0: &a0 ${"x".repeat(100_000)}\n${aliases}`),
    says: /expands past the limit of 16 MB/,
  },
  "YAML's depth": { files: manifest(`a: ${nested(400_000)}`), says: /recursion limit/ },
  "YAML's depth behind a slip of layout": {
    files: manifest(`a: {b: 1,\nc: 2}\nd: ${nested(400_000)}`),
    says: /agent.yaml:\d/,
  },
  frontmatter: {
    files: skill("big", "Big", `list: [${"1,".repeat(MB)}]\n`),
    says: /SKILL.md: .*limit of 1 MB/,
  },
  "a document's size": { makes: vast("SOUL.md"), says: /SOUL.md: .*limit of 4 MB/ },
  "the files that are loaded whole": {
    files: () => ({
      "knowledge/a.md": `${"word".repeat(1000)}\n`.repeat(1000),
      "knowledge/index.yaml": "- {path: a.md, always_load: true}\n".repeat(2000),
    }),
    says: /have reached the limit of 32 MB/,
  },
  "the search for problems' lines": {
    files: { "knowledge/index.yaml": times(600, (n) => `- ${n}x\n`).join("") },
    says: [/index.yaml:500: /, /index.yaml: \\"599x/],
  },
  "a path in a file": {
    files: { "knowledge/index.yaml": `- ${"a/".repeat(200_000)}a` },
    says: /a\/a\\" does not exist/,
  },
  "a manifest's lists": {
    files: manifest(`plugins: [${times(100_000, (n) => `p${n}`)}]`),
    says: /`plugins` is past the limit of 1000 entries/,
  },
  hooks: {
    files: { "hooks/hooks.yaml": `pre_tool_use:\n${"- command: exit 0\n".repeat(20_000)}` },
    says: /more hooks than the limit of 200/,
  },
  "a hook's matcher": {
    files: { "hooks/hooks.yaml": "post_tool_use: [{command: exit 0, matcher: '\\w{100}'}]" },
    says: /the hook runs for every tool/,
  },
  "a script's size": {
    files: { "hooks/hooks.yaml": "post_tool_use: [{script: a.sh}]" },
    makes: vast("hooks/a.sh"),
    says: /limit of 256 MB/,
  },
  parents: {
    files: Object.fromEntries(
      times(20, (n) => [`${"p/".repeat(n)}agent.yaml`, "name: a\nextends: ./p\n"]),
    ),
    says: /deeper than the limit of 16/,
  },
  "the skills that are listed": {
    files: Object.assign({}, ...times(101, (n) => skill(`s${n}`))),
    says: /Done/,
    hears: (it) => !systemPrompt(it).includes("About s") && toolNames(it).includes("skill_search"),
  },
  "a skill's name and description": {
    files: skill("n".repeat(65), "d".repeat(1025)),
    args: ["validate"],
    says: [/64 characters/, /1,?024 characters/],
  },
  "a .env": { makes: vast(".env"), says: /\.env: .*limit of 1 MB/ },
  "a memory file": { makes: vast("memory/MEMORY.md"), says: /MEMORY.md: .*limit of 64 MB/ },
  "the list of what is forgotten": {
    files: { "memory/MEMORY.md": "- A fact\n" },
    makes: vast("memory/forgotten.txt"),
    says: /forgotten.txt: .*limit of 64 MB/,
  },
  "the answers on trust": {
    makes: `export HOME="$PWD/home"; ${vast("home/.gitagent/trust.json")}`,
    args: ["--trust", "Go"],
    says: /trust.json cannot be written.*limit of 16 MB/,
  },
  "the memory in the prompt": {
    files: { "memory/MEMORY.md": "- A fact\n".repeat(100_000) },
    says: /Done/,
    hears: (it) => systemPrompt(it).match(/A fact/g).length === Math.floor(16_001 / 9),
  },
  "pipes and devices among an agent's files": {
    makes: [pipe("SOUL.md"), device("RULES.md"), pipe(".env"), device("tools/a.yaml")].join(";"),
    says: [
      ...["SOUL.md", "RULES.md", ".env", "a.yaml"].map((it) => RegExp(`${it}: .*not a regular`)),
      /Done/,
    ],
  },

  "a workflow's steps": { ...workflow(times(1001, () => "Go")), says: /1 to 1000 `steps`/ },
  "a workflow's attempts": {
    ...workflow([{ tool: "absent", retry: { max_attempts: 1e9, backoff: "none" } }]),
    says: /Attempt 20 of 20/,
  },
  "an expression's depth": {
    ...workflow([`{{ ${"(".repeat(100_000)} }}`]),
    says: /nested deeper than 64/,
  },
  "a template's values": {
    ...workflow(["{{x}}".repeat(100_000)], `inputs: {x: {default: ${"x".repeat(400_000)}}}`),
    says: /more than the limit of 32 MB/,
  },
  "the earlier results that a step is told": {
    ...workflow([...times(12, () => ({ tool: "cli", inputs: { command: "seq 9000" } })), "Go"]),
    says: /Done/,
    hears: ({ messages }) => {
      const results = messages.at(-1).content.split("<result ").slice(1);
      return results.length === 10 && results.every(({ length }) => length < 20_100);
    },
  },
  "a job's result": {
    sdk: ({ executeScheduledJob }, { dir }) => {
      const broadcastToBrowsers = ({ result }) => console.log(`Told ${result?.length}`);
      const runPrompt = async () => "x".repeat(2 ** 26);
      const options = { agentDir: dir, runPrompt, broadcastToBrowsers };
      executeScheduledJob({ id: "a", prompt: "Go" }, options);
    },
    checks: "cat .gitagent/schedule-logs/a.jsonl",
    says: [/Told 2000\n/, /"x{5000}"/],
  },
  "the rewrites of a schedule": {
    files: {
      "schedules/a.yaml": `# 000000000\nid: a\ncron: 0 9 * * *\nprompt: Go\n${"# A note\n".repeat(50_000)}`,
    },
    sdk: async ({ updateScheduleMeta }, { dir }) => {
      const code = `const fs = require("node:fs");
        const file = fs.openSync("schedules/a.yaml", "r+");
        require("node:worker_threads").parentPort.postMessage("Ready");
        for (let n = 1e8; ; n++) fs.writeSync(file, String(n), 2);`;
      const editor = new (require("node:worker_threads").Worker)(code, { eval: true });
      await require("node:events").once(editor, "message");
      await updateScheduleMeta(dir, "a", { enabled: false }).catch((it) => console.log(it.message));
      editor.terminate();
    },
    says: /keeps being changed by another program/,
  },
  "a workflow's progress": {
    ...workflow(["Go"]),
    // The name is the digest of the workflow's name and inputs.
    makes: vast(`.gitagent/workflows/$(printf '["w",{}]' | sha256sum | cut -c-16).json`),
    says: /limit of 256 MB/,
  },
  "a schedule's id": {
    files: { "schedules/a.yaml": `{id: ${"a".repeat(201)}, prompt: Go, cron: "* * * * *"}` },
    args: ["schedule", "list"],
    says: /1 to 200 bytes/,
  },

  "a commit's count of files": {
    makes: [blob(1), folders(9, 10), branch("$entry")].join("\n"),
    args: AT_OLD,
    says: /limit of 100000 files/,
  },
  "a commit's depth": {
    makes: [blob(1), folders(102, 1), branch("$entry")].join("\n"),
    args: AT_OLD,
    says: /100 folders deep/,
  },
  "a commit's size": {
    makes: [blob(2 * MB), folders(3, 10), branch("$entry")].join("\n"),
    args: AT_OLD,
    says: /limit of 1024 MB/,
  },

  "the copies of commits": {
    sdk: async ({ query }, options) => {
      const next = "echo >>agent.yaml; git commit -qam Next";
      for (let count = 0; count < 7; count++) {
        require("node:child_process").execSync(next);
        for await (const _ of query({ ...options, ref: "HEAD" }));
      }
    },
    checks: "echo Copies: $(ls -d .gitagent/versions/*/ | wc -l)",
    says: /Copies: 5/,
  },
  "the record of a fetched source": {
    sdk: async ({ query, show }, options) => {
      const run = (line) => require("node:child_process").execSync(line, { stdio: "inherit" });
      const record = ".gitagent/deps/*/.git/gitagent-source.json";
      run('git clone -q . "$ASIDE/a.git"; echo "extends: file://$ASIDE/a.git" >>agent.yaml');
      await show(query(options));
      run(`truncate -s 8G ${record}`);
      await show(query(options));
      run(`head -c 100 ${record}; find ${record} -size -2`);
    },
    says: /Done.*Done.*gitagent-source.json/s,
  },
  "the output of git": {
    files: { "bin/git": `#!/bin/sh\n[ $1 != remote ] || exec head -c 1100M /dev/zero` },
    makes: 'chmod +x bin/git; PATH="$PWD/bin:$PATH"',
    args: ["sessions", "pull", "s"],
    says: /git remote failed: .*limit of 32 MB/,
  },
  "a file of certificates": {
    makes: device("ca.pem"),
    sdk: ({ query, show }, options) => {
      process.env.NODE_EXTRA_CA_CERTS = "ca.pem";
      show(query({ ...options, model: options.model.replace("http:", "https:") }));
    },
    says: /no secure connection/,
  },
  "a file of credentials": {
    makes: vast("key.json"),
    sdk: ({ query, show }, options) => {
      const url = options.model.split("@")[1];
      const project = { GOOGLE_CLOUD_PROJECT: "p", GOOGLE_CLOUD_LOCATION: "global" };
      Object.assign(process.env, project, {
        GOOGLE_APPLICATION_CREDENTIALS: "key.json",
        GOOGLE_VERTEX_BASE_URL: url,
      });
      show(query({ ...options, model: "google-vertex:gemini-2.5-pro" }));
    },
    says: /key.json: larger than the limit of 1 MB/,
  },
};
