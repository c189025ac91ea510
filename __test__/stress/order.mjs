// What the messages of every run must satisfy, however it went.

import assert from "node:assert/strict";

/** `isCutOff`: the process was killed, so the end may be missing. */
export function checkOrder(messages, { isCutOff = false } = {}) {
  const kinds = messages.map(({ type, subtype }) => subtype ?? type);
  const count = (kind) => kinds.filter((other) => other === kind).length;
  if (count("session_start") === 0) {
    const isRefusal = kinds.length === 1 && ["error", "hook_blocked"].includes(kinds[0]);
    assert.ok(isRefusal || (isCutOff && kinds.length === 0), "no start, and no lone refusal");
    return;
  }
  assert.equal(kinds.lastIndexOf("session_start"), 0, "the start comes first, and once");

  const [open, made] = [new Set(), new Set()];
  for (const { type, toolCallId } of messages) {
    if (type === "tool_use") {
      assert.ok(!made.has(toolCallId), `${toolCallId} is announced twice`);
      made.add(toolCallId);
      open.add(toolCallId);
    } else if (type === "tool_result") {
      assert.ok(open.delete(toolCallId), `${toolCallId} has a result too many`);
    } else if (type === "assistant") {
      assert.deepEqual([...open], [], "a reply came before all results");
    }
  }
  if (isCutOff && count("session_end") === 0) return;
  assert.deepEqual([...open], [], "calls have no result");
  assert.equal(kinds.indexOf("session_end"), kinds.length - 1, "the end comes last, and once");
}

/** Runs `check`, and has its failure say which run it was and how that went. */
export function about(name, messages, check) {
  try {
    check();
  } catch (error) {
    const lines = messages.map((message) => JSON.stringify(message).slice(0, 400));
    throw new Error(`${name}: ${error.message}\n${lines.join("\n")}`, { cause: error });
  }
}
