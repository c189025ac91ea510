// Past the limits of what comes from a model, a server, a pipe or the host.

import { manifest } from "../../support/files.mjs";
import { call, chunk, refuse, stall, using } from "../../support/model.mjs";
import { askBedrock, asModel, beside, event, flood } from "./servers.mjs";
import { MB, times, vast } from "./sizes.mjs";

const endless = (piece, options) => asModel(flood(piece, options));
const ENDLESS = /passed the limit of 16 MiB without ending/;
const newCall = (name) => ({ function: { name } });

export const STREAMS = {
  "an event": { serves: endless("x", { start: "data: " }), says: ENDLESS },
  "a reply's text": {
    serves: endless(event(chunk({ content: "x".repeat(60_000) }))),
    sdk: async ({ query }, options) => {
      for await (const { subtype, content } of query(options)) if (subtype) console.log(content);
    },
    says: ENDLESS,
  },
  "a reply's calls": {
    serves: endless(event(chunk({ tool_calls: ["a", "b"].map(newCall) }))),
    says: ENDLESS,
  },
  "a stream of pings": { serves: endless(`: ${"x".repeat(60_000)}\n\n`), says: ENDLESS },
  "a stream's framing": {
    serves: endless(`${event(chunk({ content: "x" }))}: ${"x".repeat(MB)}\n\n`),
    says: ENDLESS,
  },
  "a body that is no stream": { serves: endless("x", { type: "text/html" }), says: ENDLESS },
  "an error's body": { serves: endless("x ", { status: 400 }), says: /HTTP 400: (x ){300}…/ },
  redirects: { serves: endless("x", { status: 307 }), says: /HTTP 307: the server redirects/ },
  "a model's silence": {
    replies: () => [stall("Half")],
    env: { GITAGENT_IDLE_TIMEOUT: "0.2" },
    says: /sent nothing for 0.2 s/,
  },
  "the wait that a server asks for": {
    replies: () => [refuse(429, "Later", { "retry-after": "901" })],
    env: { GITAGENT_MAX_RETRIES: "" },
    says: /"subtype":"error","content":"test:m: HTTP 429/,
  },
  retries: {
    replies: () => times(9, () => refuse(429, "Later", { "retry-after": "0" })),
    env: { GITAGENT_MAX_RETRIES: "" },
    says: /Retry 3 of 3.*\n.*"subtype":"error"/,
  },
  turns: {
    replies: () => times(201, (n) => call(`absent${n}`)),
    says: /Reached the limit of 200 turns/,
  },
  cost: {
    replies: () => [using(call("absent"), 100_000)],
    sdk: ({ query, show }, options) => {
      process.env.OPENAI_BASE_URL = options.model.split("@")[1];
      show(query({ ...options, model: "openai:gpt-4o-mini", maxBudgetUsd: 0.01 }));
    },
    says: /budget/,
    hears: ({ messages }) => messages.at(-1).content === "Go",
  },
  "a context that always overflows": {
    replies: () => [
      ...times(20, () => call("cli", { command: "seq 3000" })),
      ...times(100, () => refuse(400, "This model's maximum context length is 8 tokens")),
    ],
    says: /"subtype":"error".*maximum context length/,
    fits: (output) => output.split('"compacted"').length <= 9,
  },
  "a server's credentials": {
    sdk: askBedrock,
    serves: beside("AWS_CONTAINER_CREDENTIALS_FULL_URI", flood("x")),
    says: /answer is larger than the limit of 1 MB/,
  },
  "a program's credentials": {
    sdk: askBedrock,
    makes:
      "mkdir ~/.aws; printf '[default]\\ncredential_process = head -c 1100M /dev/zero' >~/.aws/config",
    says: /printed more than the limit of 1 MB/,
  },
  "the files that sessions hold open": {
    makes: "ulimit -n 100",
    sdk: async ({ query }, options) => {
      const told = new Set();
      const one = async () => {
        const hooks = { onSessionStart: () => require("node:timers/promises").setTimeout(1000) };
        for await (const { content } of query({ ...options, hooks })) told.add(content);
      };
      await Promise.all(Array.from({ length: 200 }, one));
      console.log([...told].join("\n"), "\nAll ended");
    },
    says: [/EMFILE|Too many open files/i, /All ended/],
  },
  "the depth of what a handler returns": {
    call: () => ["read", { path: "a" }],
    sdk: async ({ query }, options) => {
      const args = JSON.parse(`{"a":${"[".repeat(1000)}${"]".repeat(1000)}}`);
      const hooks = { preToolUse: () => ({ action: "modify", args }) };
      for await (const { content } of query({ ...options, hooks })) console.log(content);
    },
    says: /recursion limit/,
  },
  "the depth of sub-agents": {
    files: Object.assign(
      {},
      ...times(5, (n) => ({ [`${"agents/a/".repeat(n)}agent.yaml`]: manifest("")["agent.yaml"] })),
    ),
    replies: () => times(4, () => call("delegate", { agent: "a", task: "Go" })),
    sdk: async ({ query }, options) => {
      const hooks = { postToolFailure: ({ error }) => console.log(error) };
      for await (const _ of query({ ...options, hooks }));
    },
    says: /Tool delegate not found/,
  },
  "an HTTP tool's response": {
    serves: beside("ADDRESS", flood("x")),
    call: () => ["get"],
    files: { "tools/get.yaml": `name: get\nimplementation: { url: "\${ADDRESS}" }` },
    says: /over the limit of 4 MB/,
  },
  "a prompt": {
    sdk: ({ query, show }, options) => show(query({ ...options, prompt: "x".repeat(101 << 20) })),
    says: /larger than the limit of 100 MB/,
  },
  "a steering message": {
    sdk: ({ query, show }, options) => {
      const run = query({
        ...options,
        hooks: { preQuery: () => run.steer("x".repeat(101 << 20)) },
      });
      show(run);
    },
    says: [/limit of 100 MB, so it does not steer/, /Done/],
  },
  "answers that miss their format": {
    sdk: ({ query, show }, options) =>
      show(query({ ...options, outputFormat: { type: "json_schema", schema: {} } })),
    says: /did not fit the output schema in 3 attempts/,
  },
  "the depth of options": {
    sdk: ({ query, show }, options) => {
      const mcpServers = JSON.parse(`{"a":${"[".repeat(1000)}${"]".repeat(1000)}}`);
      show(query({ ...options, mcpServers }));
    },
    says: /^Invalid option mcpServers/,
  },
  "an image of a prompt": {
    makes: vast("a.png"),
    args: ["--image", "a.png", "Go"],
    says: /--image a.png: larger than the limit/,
  },
  "piped input": { piped: "cat /dev/zero", says: /input is larger than the limit of 32 MB/ },
  "a piped line": { piped: "cat /dev/zero", args: [], says: /line of the input is larger/ },
  "piped lines that never end": {
    piped: "echo Go; echo Go; echo Go; echo /quit; yes",
    args: [],
    says: /("content":"Done","model"[\s\S]*){3}/,
  },
};
