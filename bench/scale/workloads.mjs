// The inputs that grow. `make` is given how many times the usual size it is to be.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { folder, ROOT } from "../measure.mjs";

/** @typedef {[name: string, args: object]} Call */
/** @typedef {{ dir: string, calls?: Call[], options?: object, command?: string[] }} Job */

/**
 * @template T
 * @param {number} count
 * @param {(index: number) => T} make
 */
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** @param {Record<string, string>} [files] */
function agent(files) {
  const dir = folder({ "agent.yaml": "name: bench\n", ...files });
  const commit = "git -c user.name=B -c user.email=b@example.com commit -qm First && git tag first";
  execFileSync("sh", ["-c", `git init -q && git add . ':!.gitagent' && ${commit}`], { cwd: dir });
  return dir;
}

/** @param {number} count */
function skills(count) {
  const body = "Do this step, then check what came of it before you go on.\n".repeat(40);
  const files = times(count, (n) => [
    `skills/s${n}/SKILL.md`,
    `---\nname: s${n}\ndescription: For tasks about subject number ${n}\n---\n${body}`,
  ]);
  return agent(Object.fromEntries(files));
}

/** @param {number} turns */
function journal(turns) {
  const origin = { provider: "bench", api: "openai-completions", model: "m" };
  const counts = { inputTokens: 1, outputTokens: 1, cacheReadTokens: 0, cacheWriteTokens: 0 };
  const usage = { ...counts, totalTokens: 2, costUsd: 0 };
  const turn = (/** @type {number} */ n) => {
    const parts = [{ type: "call", id: `j${n}`, name: "text", args: { bytes: 1024 } }];
    const content = "Some words here\n".repeat(64);
    return [
      { type: "reply", origin, parts, stop: "toolUse", usage },
      { type: "result", callId: `j${n}`, name: "text", content, isError: false },
    ];
  };
  const entries = [
    { type: "session", version: 2, session: "s", agent: "bench" },
    { type: "prompt", content: "Go" },
    ...times(turns, turn).flat(),
  ];
  const time = new Date().toISOString();
  const lines = entries.map((it, id) => ({ id, parent: id ? id - 1 : null, time, ...it }));
  return lines.map((line) => `${JSON.stringify(line)}\n`).join("");
}

/** @param {number} count */
function audited(count) {
  const sha256 = (/** @type {string} */ text) => createHash("sha256").update(text).digest("hex");
  const record = { timestamp: new Date().toISOString(), session_id: "s", event: "response" };
  let hash = sha256("");
  const lines = times(count, (n) => {
    const body = JSON.stringify({ ...record, v: 1, seq: n + 1, prev: hash }).slice(0, -1);
    hash = sha256(body);
    return `${body},"hash":"${hash}"}\n`;
  });
  const log = lines.join("");
  const anchor = JSON.stringify({ v: 1, seq: count, hash, size: log.length });
  return agent({
    "agent.yaml": "compliance: { recordkeeping: { audit_logging: true, retention_days: 365 } }\n",
    ".gitagent/audit.jsonl": log,
    ".gitagent/audit.anchor": `${anchor.padEnd(159)}\n`,
  });
}

/** @type {(count: number, bytes: number) => Call[]} */
const texts = (count, bytes) => times(count, () => ["text", { bytes }]);

/** @type {Record<string, { usual: string, make: (factor: number) => Job }>} */
export const WORKLOADS = {
  history: {
    usual: "100 KB, over 50 turns",
    make: (factor) => ({ dir: agent(), calls: texts(50, 2048 * factor) }),
  },
  memory: {
    usual: "500 lines: load, search, save, append",
    make: (factor) => {
      const facts = times(500 * factor, (n) => `- The user likes the thing number ${n}\n`);
      return {
        dir: agent({ "memory/MEMORY.md": `# Memory\n${facts.join("")}` }),
        calls: [
          ["memory", { action: "load" }],
          ["memory", { action: "search", query: "likes thing 7" }],
          ["memory", { action: "save", content: `# Memory\n${facts.slice(-300).join("")}` }],
          ["memory", { action: "append", content: "- One more" }],
        ],
      };
    },
  },
  skills: { usual: "50", make: (factor) => ({ dir: skills(50 * factor) }) },
  "skills-at-ref": {
    usual: "50, read from a commit",
    make: (factor) => ({ dir: skills(50 * factor), options: { ref: "HEAD" } }),
  },
  "tool-output": {
    usual: "100 KB from a handler, a command and a file",
    make: (factor) => ({
      dir: agent({ "big.txt": "Some words here\n".repeat(6400 * factor) }),
      calls: [
        ...texts(1, 102_400 * factor),
        ["cli", { command: "cat big.txt" }],
        ["read", { path: "big.txt" }],
      ],
    }),
  },
  "mcp-tools": {
    usual: "30, on 3 servers, over 5 turns",
    make: (factor) => {
      const args = [join(ROOT, "bench/scale/server.cjs"), String(10 * factor)];
      const mcpServers = times(3, (n) => ({ name: `s${n}`, command: process.execPath, args }));
      return { dir: agent(), options: { mcpServers }, calls: times(5, (n) => [`s0__t${n}`, {}]) };
    },
  },
  journal: {
    usual: "200 turns, forked",
    make: (factor) => ({
      dir: agent({ ".gitagent/sessions/s.jsonl": journal(200 * factor) }),
      options: { resume: "s", forkSession: true },
    }),
  },
  "audit-append": {
    usual: "2,000 records, and 20 turns more",
    make: (factor) => ({ dir: audited(2000 * factor), calls: texts(20, 16) }),
  },
  "audit-verify": {
    usual: "2,000 records",
    make: (factor) => ({ dir: audited(2000 * factor), command: ["audit", "verify"] }),
  },
};
