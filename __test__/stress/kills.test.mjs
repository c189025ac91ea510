import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { test } from "node:test";
import { agent, CLI, git, gitagent, read } from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { generator } from "../support/random.mjs";

const LANES = 4;
const KILLS = 200;
const SEED = 7;

/** Kills the command `pause` ms after its `count`th message, and gives the messages that came. */
function killed(args, { count, pause, withChildren }) {
  const child = spawn(process.execPath, [CLI, "--json", ...args], {
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  let [printed, timer] = ["", undefined];
  const lines = () => printed.split("\n").slice(0, -1);
  const arm = () => {
    if (lines().length < count) return;
    timer ??= setTimeout(() => process.kill((withChildren ? -1 : 1) * child.pid, "SIGKILL"), pause);
  };
  arm();
  child.stdout.setEncoding("utf8").on("data", (text) => {
    printed += text;
    arm();
  });
  return new Promise((resolve) =>
    child.on("close", (_, signal) => {
      clearTimeout(timer);
      resolve({ signal, messages: lines().map((line) => JSON.parse(line)) });
    }),
  );
}

async function lane(t, random) {
  const dir = agent({ "SOUL.md": "Kind.\n", "memory/MEMORY.md": "# Memory\n" });
  let [facts, isLast] = [0, false];
  // The model never finishes, so every run lives to be killed.
  const { model, requests } = await serveModel(t, ({ messages }) =>
    isLast && messages.at(-1).role === "tool"
      ? say("Done")
      : call("memory", { action: "append", content: `- fact ${++facts}.` }),
  );
  const args = ["-d", dir, "-m", model, "--continue", "Go"];
  const heard = [];
  for (let round = 0; round < KILLS / LANES; round++) {
    const count = Math.floor(random() * 8);
    const moment = { count, pause: random() * (count ? 80 : 400), withChildren: random() < 0.5 };
    const { signal, messages } = await killed(args, moment);
    assert.equal(signal, "SIGKILL", JSON.stringify(messages));
    heard.push(...messages);
    requests.length = 0;
  }
  isLast = true;
  const last = await gitagent(["--json", ...args]);
  assert.equal(last.code, 0, last.stdout);
  heard.push(
    ...last.stdout
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line)),
  );

  const trouble = heard.filter(({ subtype }) => ["warning", "error"].includes(subtype));
  assert.deepEqual(
    trouble.filter(({ content }) => !content.includes("no earlier session")),
    [],
  );
  const history = new Map(requests.at(-1).messages.map((it) => [it.tool_call_id, it.content]));
  const memory = git(dir, "show", "HEAD:memory/MEMORY.md");
  const uses = new Map();
  let acknowledged = 0;
  for (const { type, toolCallId, args, content } of heard) {
    if (type === "tool_use") {
      uses.set(toolCallId, args.content);
      assert.ok(history.has(toolCallId), `the turn of "${args.content}" is lost`);
    } else if (type === "tool_result") {
      acknowledged++;
      assert.match(content, /^Memory saved and committed/);
      assert.equal(history.get(toolCallId), content);
      assert.ok(memory.includes(uses.get(toolCallId)), `"${uses.get(toolCallId)}" is forgotten`);
    }
  }
  assert.ok(acknowledged > 5);
  const lines = read(dir, "memory/MEMORY.md").trimEnd().split("\n");
  assert.equal(new Set(lines).size, lines.length, "a call ran twice");
  git(dir, "commit", "--allow-empty", "-qm", "The user's own git still works");
  git(dir, "fsck", "--no-dangling");
}

test(`${KILLS} kills lose no finished turn or acknowledged memory, and leave no lock`, async (t) => {
  await Promise.all(Array.from({ length: LANES }, (_, index) => lane(t, generator(SEED + index))));
});
