// One seed of the simulation: `simulation.mjs <seed> <folder on a small disk of its own>`.
// It puts an agent through the seed's faults, then checks what was said against what was kept.

import assert from "node:assert/strict";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { query } from "@open-gitagent/gitagent";
import { fixture, pids } from "../fixtures/mcp/support.mjs";
import { agent, folder, gitagent, isRunning, MANIFEST, until } from "../support/machine.mjs";
import { call, calls, refuse, say, serveModel } from "../support/model.mjs";
import { run as runQuery } from "../support/run.mjs";
import { BAD_REPLIES, CALLS, plan, SIGNALS, Surroundings } from "./faults.mjs";
import { checkAudit, checkFiles, checkJournal, checkRepository } from "./kept.mjs";
import { about, checkOrder } from "./order.mjs";

const [seed, disk] = [Number(process.argv[2]), process.argv[3]];
const { isAudited, runs } = plan(seed);
const [dir, outside] = [join(disk, "agent"), folder()];
const surroundings = new Surroundings(disk, dir);
const cleanups = [];
const t = { after: (cleanup) => cleanups.push(cleanup) };
const struck = new Set();
let marks = 0;

const server = { ...fixture(), cwd: outside };
const servers = { s: server, slow: { ...server, callTimeoutMs: 200 } };
const hanging = (tool) => `[{ script: hang.sh, applies_to: [${tool}], timeout: 0.2 }]`;
const original = agent({
  "agent.yaml": `${MANIFEST}mcp_servers: ${JSON.stringify(servers)}
compliance: { recordkeeping: { audit_logging: ${isAudited} } }\n`,
  "SOUL.md": "Kind.\n",
  "memory/MEMORY.md": "# Memory\n",
  "hooks/hooks.yaml": `pre_tool_use: ${hanging("glob")}\npost_tool_use: ${hanging("read")}\n`,
  "hooks/hang.sh": 'echo $$ >> "$OUTSIDE/pids"; exec sleep 600\n',
});
cpSync(original, dir, { recursive: true });
process.env.OUTSIDE = outside;

/** The model's side of a run: one step for each request. */
function script({ turns, ending }) {
  const steps = turns.flatMap(({ trouble, spare, bad, calls: names }, index) => {
    const spoil = () => {
      struck.add(bad);
      return BAD_REPLIES[bad]();
    };
    const reply = () => {
      if (!turns[index - 1]?.lasts || trouble) surroundings.relent();
      if (trouble) surroundings.strike(trouble, spare);
      for (const name of [trouble, ...names]) struck.add(name);
      return calls(...names.map((name) => CALLS[name](`mark-${++marks}-end`)));
    };
    return bad ? [spoil, reply] : [reply];
  });
  const last = () => {
    if (!turns.at(-1).lasts) surroundings.relent();
    return ending === "refusal" ? refuse(400, "No") : say(`Done ${++marks}`);
  };
  return () => (steps.shift() ?? last)();
}

async function throughCli({ continues, ending, at }, model) {
  const flags = continues ? ["--continue"] : [];
  const command = gitagent(["--json", "-d", dir, "-m", model, ...flags, "Go"]);
  const messages = [];
  createInterface({ input: command.child.stdout }).on("line", (line) => {
    if (!line.endsWith("}") || messages.push(JSON.parse(line)) !== at) return;
    if (SIGNALS.includes(ending) && command.child.kill(ending)) struck.add(ending);
  });
  const { code, signal, stderr } = await command;
  // A signal may come when Node is already leaving, and has let go of its handlers.
  assert.ok(signal ? signal === ending : [0, 1, 129, 130, 143].includes(code), stderr);
  const hasFailed = messages.some(({ subtype }) => subtype === "error");
  assert.ok(code !== 0 || !hasFailed, "a run that failed exits with 0");
  return { messages, isCutOff: signal === "SIGKILL" };
}

async function throughSdk({ continues, ending, at }, model) {
  const run = query({ prompt: "Go", dir, model, continue: continues });
  const messages = [];
  for await (const message of run) {
    if (messages.push(message) === at && SIGNALS.includes(ending)) run.abort();
  }
  return { messages, isCutOff: false };
}

const heard = [];
for (const run of runs) {
  const { model } = await serveModel(t, script(run));
  // A busy machine may make a sound reply late too, and all that is checked holds then as well.
  const stalls = run.turns.some(({ bad }) => bad === "stall");
  process.env.GITAGENT_IDLE_TIMEOUT = stalls ? "1" : "";
  heard.push(await (run.client === "cli" ? throughCli : throughSdk)(run, model));
  surroundings.relent();
}
delete process.env.GITAGENT_IDLE_TIMEOUT;

// With the faults gone, each session goes on, and can commit.
const idOf = ({ messages }) => messages[0]?.metadata?.sessionId;
const histories = new Map();
for (const resume of new Set(heard.map(idOf).filter(Boolean))) {
  if (!existsSync(join(dir, `.gitagent/sessions/${resume}.jsonl`))) continue;
  const steps = [call(...CALLS.remember(`mark-${++marks}-end`)), say("Resumed")];
  const { messages, requests, results } = await runQuery(t, steps, { dir, resume });
  about(`resuming ${resume}`, messages, () => {
    assert.match(results[0].content, /^Memory saved and committed/);
    assert.ok(!messages.some(({ subtype }) => ["warning", "error"].includes(subtype)));
  });
  histories.set(resume, requests[1].messages);
  heard.push({ messages });
}

for (const [index, run] of heard.entries()) {
  about(`run ${index} ${JSON.stringify(runs[index])}`, run.messages, () => {
    checkOrder(run.messages, run);
    checkJournal(run, histories.get(idOf(run)));
    checkFiles(run, dir);
    if (isAudited) checkAudit(run, dir);
  });
}
await checkRepository(dir, isAudited);
const started = () => pids(outside).flatMap((ids) => ids.split("\n").filter(Boolean));
await until(() => !started().some(isRunning));
for (const cleanup of cleanups) cleanup();
console.log([...struck].filter(Boolean).join(" "));
