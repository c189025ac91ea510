// Checks that what a run told its client is still there afterwards.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { git, gitagent, read } from "../support/machine.mjs";

const says = (words) => (message) => message.type === "system" && message.content.includes(words);

/** The calls of these messages, each with its `result` if that came. */
function callsOf(messages) {
  const resultOf = (id) => messages.find((it) => it.type === "tool_result" && it.toolCallId === id);
  const uses = messages.filter(({ type }) => type === "tool_use");
  return uses.map((use) => ({ ...use, result: resultOf(use.toolCallId) }));
}

/** `history` is what the model was sent when the session was resumed. */
export function checkJournal({ messages, isCutOff }, history = []) {
  const isLost = isCutOff || messages.some(says("The end of this session is not recorded"));
  const warned = messages.findIndex(says("The journal cannot be written"));
  const promised = isLost && warned >= 0 ? messages.slice(0, warned) : messages;

  const asked = history.flatMap(({ tool_calls = [] }) => tool_calls.map(({ id }) => id));
  const answered = history.filter(({ role }) => role === "tool");
  assert.deepEqual(
    answered.map((it) => it.tool_call_id),
    asked,
  );
  for (const { toolCallId, result } of callsOf(promised)) {
    const stored = answered.find((it) => it.tool_call_id === toolCallId);
    assert.ok(stored, `the journal has lost ${toolCallId}`);
    if (result) assert.equal(stored.content, result.content);
  }
  for (const { content } of promised.filter(({ stopReason }) => stopReason === "stop")) {
    const isKept = history.some((it) => it.content === content);
    assert.ok(isKept || content === "Resumed", `the journal has lost "${content}"`);
  }
  assert.ok(!history.some(({ content }) => content?.startsWith("Hal")), "half a reply is kept");
}

export function checkFiles({ messages }, dir) {
  const [memory, committed] = [
    read(dir, "memory/MEMORY.md"),
    git(dir, "show", "HEAD:memory/MEMORY.md"),
  ];
  for (const { toolName, args, result } of callsOf(messages)) {
    const isDone = result?.isError === false;
    if (toolName === "memory") {
      const times = memory.split(args.content).length - 1;
      assert.ok(isDone ? times === 1 : times <= 1, `${args.content} is there ${times} times`);
      if (result?.content.includes("and committed")) assert.ok(committed.includes(args.content));
    } else if (toolName === "write" && (isDone || existsSync(join(dir, args.path)))) {
      assert.equal(read(dir, args.path), args.content);
    } else if (toolName === "glob") {
      assert.ok(!isDone, "a call passed a guard that hung");
    }
  }
  assert.ok(!existsSync(join(dir, "half")), "half a call ran");
}

export function checkAudit({ messages }, dir) {
  const records = read(dir, ".gitagent/audit.jsonl").trimEnd().split("\n").map(JSON.parse);
  const has = (event, id) => records.some((it) => it.event === event && it.call_id === id);
  // The message that could not be recorded is the one before the error.
  const failed = messages.findIndex(says("The audit log cannot be written"));
  const promised = failed >= 0 ? messages.slice(0, Math.max(0, failed - 1)) : messages;
  for (const { type, toolCallId } of promised.filter((it) => it.toolCallId)) {
    assert.ok(has(type, toolCallId), `the audit log lacks the ${type} of ${toolCallId}`);
  }
  for (const { toolCallId, result } of callsOf(messages)) {
    assert.ok(result?.isError !== false || has("tool_use", toolCallId), "a call ran unrecorded");
  }
}

export async function checkRepository(dir, isAudited) {
  git(dir, "commit", "--allow-empty", "-qm", "The user's own git still works");
  git(dir, "fsck", "--no-dangling");
  assert.equal(git(dir, "status", "--porcelain", "--untracked-files=no"), "");
  if (!isAudited) return;
  const verified = await gitagent(["audit", "verify", "-d", dir]);
  assert.equal(verified.code, 0, verified.stderr);
}
