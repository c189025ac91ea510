// Past the limits of time. For the long ones, the process's clock is put forward.

import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { fixture } from "../../fixtures/mcp/support.mjs";
import { NEEDS_E2B, serveE2b, serveRemote, TOKEN } from "../../support/e2b.mjs";
import { guard, manifest, pluginYaml } from "../../support/files.mjs";
import { until } from "../../support/machine.mjs";
import { call, chunk, say, serveModel, stall } from "../../support/model.mjs";
import { askBedrock, asMarketplace, beside, event, listen } from "./servers.mjs";
import { write } from "./sizes.mjs";

const HANG = 'touch "$WAITING"; exec sleep 600';
const OPEN_AND_EMPTY =
  'until [ -s "$ASIDE/pid" ] && ! kill -0 $(cat "$ASIDE/pid") 2>&-; do sleep 0.1; done';
const SIGNAL = 'require("node:fs").writeFileSync(process.env.WAITING, "")';
const plugin = (body) => ({
  ...manifest("plugins: {p: {}}"),
  "plugins/p/plugin.yaml": pluginYaml("p", "entry: index.cjs"),
  "plugins/p/index.cjs": `exports.register = (api) => new Promise((done) => { ${body} });`,
});
const silent = () => {};

/** A model that says this much, and then nothing. */
const fallsSilent =
  (status, text) =>
  async (t, { startWaiting }) => {
    const answer = (_, response) => {
      response.writeHead(status, { "content-type": "text/event-stream" });
      response.write(text, () => setTimeout(startWaiting, 500));
    };
    return { model: `test:m@${await listen(t, createHttpServer(answer))}/v1` };
  };

/** An e2b that gives no answer to the requests that `isIgnored` picks. */
const e2b =
  (isIgnored) =>
  async (t, { serve, startWaiting }) => {
    const { url } = await serveRemote(t, { a: "a" });
    const { env } = await serveE2b(t, (request) => isIgnored(request) && startWaiting());
    return { ...(await serve()), env: { ...env, GIT_TOKEN: TOKEN, REMOTE: url } };
  };
const inE2b = ({ query, show }, options) =>
  show(query({ ...options, sandbox: { repository: process.env.REMOTE } }));

export const WAITS = {
  "the wait for piped input": {
    piped: OPEN_AND_EMPTY,
    says: [/Nothing came on stdin in 3 s/, /Done/],
  },
  "the time to connect": {
    serves: async (t, { startWaiting }) => {
      const address = await listen(t, createServer(startWaiting));
      return { model: `test:m@${address.replace("http", "https")}/v1` };
    },
    skips: 20,
    says: /cannot connect to .* timed out/,
  },
  "the usual time with no progress": {
    serves: fallsSilent(200, event(chunk({ content: "Half" }))),
    skips: 600,
    says: /sent nothing for 600 s/,
  },
  "the wait for usage": {
    serves: fallsSilent(200, event(chunk({ content: "Whole" }, "stop"))),
    skips: 5,
    says: /"content":"Whole".*"stopReason":"stop"/,
  },
  "the wait for an error's body": {
    serves: fallsSilent(400, "Half"),
    skips: 10,
    says: /HTTP 400/,
  },
  "the wait for a program's credentials": {
    makes: `mkdir ~/.aws; printf '[default]\\ncredential_process = ${HANG}' >~/.aws/config`,
    sdk: askBedrock,
    skips: 60,
    says: /no answer in 60 s/,
  },
  "the wait for a server's credentials": {
    serves: beside("AWS_CONTAINER_CREDENTIALS_FULL_URI", silent),
    sdk: askBedrock,
    skips: 60,
    says: /timed out/,
  },

  "a command's usual time": {
    call: () => ["cli", { command: HANG }],
    skips: 120,
    says: /timed out after 120 seconds/,
  },
  "a search's time": {
    files: { 0: "words and more words\n".repeat(100_000) },
    makes: "for n in $(seq 2000); do ln 0 $n; done",
    serves: (t, { startWaiting }) =>
      serveModel(t, [() => startWaiting() && call("grep", { pattern: "\\w+ \\d" }), say("Done")]),
    skips: 30,
    says: /Stopped after 30 s/,
  },
  "a slow pattern in one file": {
    files: { a: "wörds and möre wörds\n".repeat(1_000_000) },
    serves: (t, { startWaiting }) =>
      serveModel(t, [
        () => startWaiting() && call("grep", { pattern: "(\\b\\w*\\s?){20}\\d" }),
        say("Done"),
      ]),
    skips: 30,
    says: /Stopped after 30 s/,
  },
  "the wait for the marketplace": {
    serves: asMarketplace(silent),
    call: () => ["task_tracker", { action: "begin", objective: "Go" }],
    says: /No matching skills found/,
  },
  "a frame's age": {
    makes: "mkdir memory; touch -d '6 seconds ago' memory/.latest-frame.jpg",
    call: () => ["capture_photo", { reason: "A" }],
    says: /No recent camera frame/,
  },
  "the wait for git's lock": {
    makes: "touch .git/refs/heads/main.lock",
    call: () => ["memory", { action: "append", content: "- A fact" }],
    checks: "cat memory/MEMORY.md",
    says: [/commit failed/, /^- A fact$/m],
  },

  "a guard's usual time": { files: guard(HANG), call: write, skips: 10, says: /after 10 s/ },
  "a plugin's hook": {
    files: plugin(`done(api.registerHook("pre_tool_use", () => new Promise(() => ${SIGNAL})))`),
    args: ["--trust", "Go"],
    call: write,
    skips: 10,
    says: /blocked by hook.* 10 s/,
  },
  "a plugin's entry": {
    files: plugin(SIGNAL),
    args: ["--trust", "Go"],
    skips: 30,
    says: /"warning".*30 s/,
  },
  "hooks after an abort": {
    files: {
      "hooks/hooks.yaml": `post_tool_use: [{command: '${HANG}', timeout: 600}]`,
    },
    replies: () => [call("read", { path: "agent.yaml" }), stall("Half")],
    sdk: ({ query, show }, options) => {
      const run = query(options);
      setInterval(
        () => require("node:fs").existsSync(process.env.WAITING) && run.abort(),
        20,
      ).unref();
      show(run).then(() => console.log("It ended"));
    },
    says: /It ended/,
  },
  "a server's usual time to connect": {
    serves: beside("ADDRESS", silent),
    files: manifest(`mcp_servers: {s: {url: "\${ADDRESS}"}}`),
    skips: 30,
    says: /is skipped.*30/,
  },
  "a server's usual time for a call": {
    files: manifest(`mcp_servers: {s: ${JSON.stringify(fixture())}}`),
    call: () => ["s__echo", { hang: true }],
    visits: async ({ said, startWaiting }) => {
      await until(() => said().includes("tool_use"));
      startWaiting();
    },
    skips: 600,
    says: /cancelled after 600000 ms/,
  },
  "a server's time to leave": {
    files: manifest(`mcp_servers: {s: ${JSON.stringify(fixture({ stubborn: true }))}}`),
    checks: 'tail -n 2 log; kill -0 $(cat pids) || echo "It is gone"',
    says: /"EOF"\n"SIGTERM"\nIt is gone/,
  },

  "the wait for a journal": {
    replies: () => [stall("Half")],
    sdk: async ({ query, show }, options) => {
      for await (const { type } of query({ ...options, sessionId: "s" })) {
        if (type === "delta") return await show(query({ ...options, resume: "s" }));
      }
    },
    says: /in use|running/,
  },
  "the wait for an approval": {
    files: { "workflows/w.yaml": "name: w\nsteps: [{skill: __approval_gate__, prompt: Sure?}]" },
    args: ["workflow", "run", "w", "--relay"],
    piped: OPEN_AND_EMPTY,
    visits: async ({ said, startWaiting }) => {
      await until(() => said().includes("question"));
      startWaiting();
    },
    skips: 300,
    says: /nobody approved it in 5 minutes/,
  },
  "a late firing": {
    sdk: async ({ saveSchedule, startScheduler }, { dir }) => {
      const runAt = new Date(Date.now() + 600_000).toISOString();
      await saveSchedule(dir, { id: "a", prompt: "Go", mode: "once", runAt });
      await startScheduler({ agentDir: dir, runPrompt: async () => process.exit(3) });
      require("node:fs").writeFileSync(process.env.WAITING, "");
    },
    skips: 661,
    says: /"a" missed its time/,
  },

  "the time of a fetch": {
    serves: beside("ADDRESS", silent),
    makes: 'echo "extends: $ADDRESS/a.git" >>agent.yaml',
    skips: 300,
    says: /git did not finish in 300 s/,
  },
  "the time of a clone": {
    serves: beside("REMOTE", silent),
    sdk: ({ query, show }, { prompt, model }) =>
      show(query({ prompt, model, repo: { url: `${process.env.REMOTE}/a.git` } })),
    skips: 3600,
    says: /git did not finish in 3600 s/,
  },
  "the time of a clone for e2b": {
    ...NEEDS_E2B,
    serves: beside("REMOTE", silent),
    makes: "export E2B_API_KEY=k E2B_API_URL=$REMOTE",
    sdk: inE2b,
    skips: 3600,
    says: /git did not finish in 3600 s/,
  },
  "the output of git for e2b": {
    ...NEEDS_E2B,
    serves: e2b(() => false),
    files: { "bin/git": `#!/bin/sh\n[ "$1" != clone ] || exec head -c 1100M /dev/zero` },
    makes: 'chmod +x bin/git; PATH="$PWD/bin:$PATH"',
    sdk: inE2b,
    says: /could not be cloned: larger than the limit of 32 MB/,
  },
  "a transfer to a VM": {
    ...NEEDS_E2B,
    serves: e2b((request) => request.includes("/files")),
    sdk: inE2b,
    skips: 600,
    says: /could not be started: .*time/,
  },
  "reading a file in a sandbox": {
    ...NEEDS_E2B,
    serves: e2b((request) => request.includes("a loop of links") && request.includes("slow")),
    call: () => ["read", { path: "slow" }],
    sdk: inE2b,
    skips: 120,
    says: /timed out.*'slow'/,
  },
  "a VM's answer after a command's time": {
    ...NEEDS_E2B,
    serves: e2b((request) => request.includes(".stop; kill")),
    call: () => ["cli", { command: "sleep 20; echo Late", timeout: 1 }],
    sdk: inE2b,
    skips: 31,
    says: /timed out after 1 second/,
    hears: ({ messages }) => !messages.at(-1).content.includes("Late"),
  },
  "the wait for a VM's work at an exit": {
    ...NEEDS_E2B,
    serves: (t, tools) => {
      let tries = 0;
      return e2b((request) => request.includes("'bundle' 'create'") && ++tries === 1)(t, tools);
    },
    replies: () => [call(...write()), stall("Half")],
    sdk: async ({ query }, options) => {
      for await (const { type } of query({
        ...options,
        sandbox: { repository: process.env.REMOTE },
      }))
        if (type === "delta") process.exit(0);
    },
    skips: 60,
    says: /Pushed gitagent\/session-/,
  },
  "a VM's life": {
    ...NEEDS_E2B,
    serves: e2b(() => false),
    replies: () => [call(...write()), stall("Half")],
    sdk: async ({ query }, options) => {
      const { REMOTE, GIT_TOKEN } = process.env;
      const list = ["ls-remote", REMOTE.replace("//", `//a:${GIT_TOKEN}@`), "gitagent/*"];
      const pushed = () => String(require("node:child_process").execFileSync("git", list));
      const sandbox = { repository: REMOTE, timeout: 16 };
      for await (const { type } of query({ ...options, sandbox })) {
        if (type !== "delta") continue;
        while (!pushed()) await require("node:timers/promises").setTimeout(200);
        return console.log(pushed());
      }
    },
    says: /refs\/heads\/gitagent\/session-/,
  },
};
