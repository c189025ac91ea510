// One seed of the untidy world: `main.mjs <seed>`. Sessions work in a folder while a user saves files
// and runs git in it, with a model that sends wrong, repeated, empty and cut replies. Then it checks
// that nothing saved is lost, that no secret got out, and that success meant a whole answer.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { query } from "@open-gitagent/gitagent";
import { agent, folder, git, gitagent, put, read, until } from "../../support/machine.mjs";
import { call, say, serveModel, systemPrompt } from "../../support/model.mjs";
import { generator } from "../../support/random.mjs";
import { run as runQuery } from "../../support/run.mjs";
import { about, checkOrder } from "../order.mjs";
import { Ledger } from "./ledger.mjs";
import { NO_ANSWERS, TASKS } from "./model.mjs";
import { checkNoSecretLeft, KEY, SECRET, workInClone, workInStrangersFolder } from "./secrets.mjs";
import { SHARED, USER_ACTS, User } from "./user.mjs";

const seed = Number(process.argv[2]);
const random = generator(seed);
const cleanups = [];
const t = { after: (cleanup) => cleanups.push(cleanup) };
const struck = new Set();
const story = [];
const note = (actor, what) => story.push(`${actor}: ${what}`) && struck.add(what.split(" ")[0]);
process.on("exit", (code) => code && console.error(story.join("\n")));
process.env.OPENAI_API_KEY = KEY;

const [remote, signals] = [folder(), folder()];
const dir = agent({
  ...Object.fromEntries(SHARED.map((path) => [path, "Start\n"])),
  ".gitignore": "ignored/\n.env\n",
  "SOUL.md": "Kind.\n",
  "memory/MEMORY.md": "# Memory\n",
});
put(dir, { ".env": `STRIPE_KEY=${SECRET}\n` });
git(remote, "init", "-q", "--bare", "-b", "main");
git(dir, "commit", "-q", "--allow-empty", "-m", "Second");
git(dir, "branch", "topic");
git(dir, "remote", "add", "origin", remote);
git(dir, "push", "-q", "origin", "main");

const ledger = new Ledger(dir);
const user = new User(ledger, random);
/** By name: `{ id, prompts, touched, isBlurred }`. It is blurred if others acted while its commands ran. */
const sessions = new Map();
const requests = [];

/** Few seeds meet every act, since each starts at another one. */
let acts = 0;
function maybeAct(chance) {
  if (random() >= chance) return false;
  const act =
    acts++ < 2
      ? USER_ACTS[(seed * 2 + acts) % USER_ACTS.length]
      : random.pick(["save", ...USER_ACTS]);
  note("user", act);
  user[act]();
  return true;
}

/** A piece of shell that holds its command until the user has had the chance to act. */
function pauseFor(session) {
  const [reached, released] = ["reached", "released"].map((it) => join(signals, it + story.length));
  session.pauses.push(async (isOver) => {
    await until(() => existsSync(reached) || isOver());
    if (!isOver() && maybeAct(0.4)) session.isBlurred = true;
    writeFileSync(released, "");
  });
  return `: > ${reached}; until [ -e ${released} ]; do sleep 0.01; done`;
}

function* work(name, session, tasks) {
  for (let [task, path] of tasks) {
    // A model that has read a file and then drops its lines does so on purpose.
    if (task === "blindWrite" && session.touched.has(path)) task = "rewrite";
    if (["rewrite", "blindWrite", "edit", "strayAppend"].includes(task)) session.touched.add(path);
    note(name, `${task} ${path}`);
    yield* TASKS[task]({
      path,
      secret: KEY,
      mark: (options) => ledger.issue(name, options),
      pause: () => pauseFor(session),
      giveUpIgnored: () => ledger.giveUpAllUnder("ignored"),
    });
  }
}

/** One prompt of one session, through the command or the SDK. */
async function prompt(name, { client, tasks, failure, recovers, isRaced }) {
  if (!sessions.has(name)) sessions.set(name, { prompts: 0, touched: new Set(), pauses: [] });
  const session = sessions.get(name);
  const steps = work(name, session, tasks);
  const [answer, marks, messages, pausing] = [
    `Answer ${story.length} is whole.`,
    new Map(),
    [],
    [],
  ];
  let [failures, hasAnswered, isOver] = [0, false, false];
  const server = await serveModel(t, (request) => {
    maybeAct(0.4);
    const { done, value } = steps.next(request.messages.at(-1).content ?? "");
    if (!done) {
      const [tool, args, mark] = value;
      const reply = call(tool, args);
      marks.set(reply.events[0].choices[0].delta.tool_calls[0].id, mark);
      pausing.push(...session.pauses.splice(0).map((pause) => pause(() => isOver)));
      return reply;
    }
    if (failure && !(recovers && failures > 0)) {
      if (failures++ === 0) note(name, failure);
      return NO_ANSWERS[failure]();
    }
    hasAnswered = true;
    return say(answer);
  });
  const hear = (message) => {
    messages.push(message);
    // The engine does not wait for this, so the user's act races with the call.
    if (message.type === "tool_use" && isRaced && maybeAct(0.3)) session.isBlurred = true;
    if (message.type !== "tool_result") return;
    story.push(`${name}: ${message.toolName} -> ${JSON.stringify(message.content.slice(0, 300))}`);
    ledger.hear(message.content);
    const mark = marks.get(message.toolCallId);
    if (mark && !message.isError) ledger.confirm(mark);
  };

  let isSuccess;
  if (client === "cli") {
    const resume = session.id ? ["--resume", session.id] : [];
    const command = gitagent(["--json", "-d", dir, "-m", server.model, ...resume, "Go"]);
    createInterface({ input: command.child.stdout }).on("line", (line) => hear(JSON.parse(line)));
    const { code, stderr } = await command;
    assert.ok([0, 1].includes(code), stderr);
    isSuccess = code === 0;
  } else {
    const canUseTool = async () => {
      if (maybeAct(0.3)) note("user", "approves late");
      return { behavior: "allow" };
    };
    const options = { prompt: "Go", dir, model: server.model, resume: session.id, canUseTool };
    for await (const message of query(options)) hear(message);
    isSuccess = !messages.some(({ subtype }) => subtype === "error");
  }
  isOver = true;
  await Promise.all(pausing);
  requests.push(...server.requests);
  about(`${name} through the ${client}`, messages, () => {
    checkOrder(messages);
    assert.equal(isSuccess, hasAnswered, "success must mean an answer, and an answer success");
    const last = messages.findLast(({ type }) => type === "assistant");
    if (isSuccess) assert.ok(last.content.endsWith(answer), last.content);
    assert.ok(failures <= 25, `${failures} requests without an answer`);
  });
  session.id = messages[0].metadata.sessionId;
  session.prompts++;
}

function plan(index, isAlone) {
  const names = Object.keys(TASKS).filter((task) => isAlone || task !== "cleans");
  const task = () => random.pick(["rewrite", "rewrite", "remember", ...names]);
  const tasks = Array.from({ length: 2 + random.below(3) }, task);
  const failures = Object.keys(NO_ANSWERS);
  if (index === 0) tasks.push(names[seed % names.length]);
  return {
    client: random.pick(["cli", "sdk", "sdk"]),
    tasks: tasks.map((it) => [it, random.pick(SHARED)]),
    failure: index === 0 || random() < 0.3 ? failures[(seed + index) % failures.length] : undefined,
    recovers: random() < 0.4,
    isRaced: random() < 0.3,
  };
}

/** A rewind takes back nobody else's work, and its undo brings back all that it took. */
async function rewindAndUndo(name) {
  const { id, prompts, isBlurred } = sessions.get(name);
  const [all, others] = [ledger.visible(() => true), ledger.visible(({ by }) => by !== name)];
  const missing = (marks) => marks.filter((mark) => !ledger.onDisk().has(mark));
  const rewound = await gitagent([
    "rewind",
    id,
    String(1 + random.below(prompts)),
    "--yes",
    "-d",
    dir,
  ]);
  story.push(rewound.stdout + rewound.stderr);
  assert.equal(rewound.code, 0, rewound.stderr);
  if (!isBlurred) assert.deepEqual(missing(others), [], "a rewind took back another's work");
  const undone = await gitagent(["rewind", id, "--undo", "--yes", "-d", dir]);
  story.push(undone.stdout + undone.stderr);
  assert.equal(undone.code, 0, undone.stderr);
  assert.deepEqual(missing(all), [], "the undo did not bring these back");
  note(name, "rewind");
}

await prompt("first", plan(0, true));
maybeAct(0.7);
const together = [plan(1, false), plan(2, false)];
await Promise.all([prompt("first", together[0]), prompt("second", together[1])]);
// Two commands that overlap cannot tell their changes apart.
const runsCommands = ({ tasks }) =>
  tasks.some(([task]) => ["command", "copiesMask"].includes(task));
for (const [index, name] of ["first", "second"].entries()) {
  if (runsCommands(together[index])) sessions.get(name).isBlurred = true;
}
user.finish();

const {
  requests: [opening],
} = await runQuery(t, [say("Hello")], { dir });
const stored = [...sessions.values()].map(({ id, prompts }) => [id, prompts]);
await ledger.checkNothingIsLost(systemPrompt(opening), stored);
if (existsSync(join(dir, ".env"))) assert.equal(read(dir, ".env"), `STRIPE_KEY=${SECRET}\n`);
await rewindAndUndo(random.pick([...sessions.keys()]));

const pushed = await gitagent(["sessions", "push", sessions.get("first").id, "-d", dir]);
assert.equal(pushed.code, 0, pushed.stderr);
note("user", await (seed % 2 ? workInClone(t, remote, random) : workInStrangersFolder(t, random)));
checkNoSecretLeft(remote, requests);

for (const cleanup of cleanups) cleanup();
console.log([...struck].join(" "));
