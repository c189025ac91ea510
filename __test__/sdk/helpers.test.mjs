import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  buildCompactPrompt,
  CostTracker,
  deleteFlowDefinition,
  estimateMessageTokens,
  estimateTokens,
  loadFlowDefinition,
  messagesToText,
  needsCompaction,
  saveFlowDefinition,
  truncateToolResults,
} from "@open-gitagent/gitagent";
import { folder, list, program, read } from "../support/machine.mjs";

const result = (content) => ({
  type: "tool_result",
  toolCallId: "1",
  toolName: "read",
  content,
  isError: false,
});
const CONVERSATION = [
  { type: "system", subtype: "session_start", content: "Agent a started" },
  { type: "user", content: "Hello" },
  { type: "delta", deltaType: "text", content: "Hi" },
  { type: "assistant", content: "Hi", thinking: "A greeting" },
  { type: "tool_use", toolCallId: "1", toolName: "read", args: { path: "a" } },
  result("text"),
];

test("CostTracker sums by model, fills in defaults and gives copies", () => {
  const tracker = new CostTracker();
  tracker.add("a:m", { inputTokens: 10, outputTokens: 5 });
  const early = tracker.get();
  tracker.add("a:m", {
    inputTokens: 1,
    outputTokens: 2,
    cacheReadTokens: 3,
    cacheWriteTokens: 4,
    totalTokens: 10,
    costUsd: 0.5,
  });
  tracker.add("constructor", { inputTokens: 100, outputTokens: 0, costUsd: 0.25 });
  assert.equal(early.modelUsage["a:m"].requests, 1);
  early.modelUsage["a:m"].inputTokens = 999;
  assert.deepEqual(tracker.get(), {
    totalCostUsd: 0.75,
    totalInputTokens: 111,
    totalOutputTokens: 7,
    totalRequests: 3,
    startTime: early.startTime,
    modelUsage: {
      "a:m": {
        inputTokens: 11,
        outputTokens: 7,
        cacheReadTokens: 3,
        cacheWriteTokens: 4,
        totalTokens: 25,
        costUsd: 0.5,
        requests: 2,
      },
      constructor: {
        inputTokens: 100,
        outputTokens: 0,
        cacheReadTokens: 0,
        cacheWriteTokens: 0,
        totalTokens: 100,
        costUsd: 0.25,
        requests: 1,
      },
    },
  });
});

test("reset zeroes the totals and renews the start", (t) => {
  const tracker = new CostTracker();
  tracker.add("a:m", { inputTokens: 10, outputTokens: 5 });
  t.mock.method(Date, "now", () => 42);
  tracker.reset();
  assert.deepEqual(tracker.get(), {
    totalCostUsd: 0,
    totalInputTokens: 0,
    totalOutputTokens: 0,
    totalRequests: 0,
    startTime: 42,
    modelUsage: {},
  });
});

test("estimates count UTF-16 units", () => {
  assert.deepEqual(["", "abcd", "abcde", "😀😀😀"].map(estimateTokens), [0, 1, 2, 2]);
  assert.equal(estimateMessageTokens(CONVERSATION), 4 + 2 + 1 + (1 + 3) + (3 + 50) + 1);
});

test("compaction is needed past three quarters of the window", () => {
  const messages = [{ type: "user", content: "x".repeat(300) }];
  assert.deepEqual(needsCompaction(messages, 100), {
    needed: false,
    tokenEstimate: 75,
    ratio: 0.75,
  });
  assert.equal(needsCompaction(messages, 99).needed, true);
  assert.equal(needsCompaction(messages).ratio, 75 / 200_000);
});

test("long tool results keep both ends, and the input is untouched", () => {
  const messages = [result("0123456789"), result("01234"), { type: "user", content: "0123456789" }];
  const before = structuredClone(messages);
  assert.deepEqual(truncateToolResults(messages, 5), [
    result("01\n\n... [5 chars truncated] ...\n\n89"),
    ...messages.slice(1),
  ]);
  assert.equal(truncateToolResults(messages, 1)[0].content, "\n\n... [9 chars truncated] ...\n\n");
  assert.match(truncateToolResults([result("x".repeat(10_001))])[0].content, /\[1 chars/);
  assert.deepEqual(messages, before);
});

test("messages become lines, and a prompt for a summary", () => {
  const text =
    'User: Hello\nAssistant: Hi\nTool call: read({"path":"a"})\nTool result [read]: text';
  assert.equal(messagesToText(CONVERSATION), text);
  assert.equal(
    messagesToText([{ ...CONVERSATION[4], args: { a: "x".repeat(300) } }, result("y".repeat(600))]),
    `Tool call: read({"a":"${"x".repeat(194)})\nTool result [read]: ${"y".repeat(500)}`,
  );
  assert.deepEqual(buildCompactPrompt(CONVERSATION).split("\n\n").slice(1), [text]);
  assert.equal(buildCompactPrompt(CONVERSATION.slice(0, 1)), "");
});

test("a flow is saved, loaded, written over and deleted", async () => {
  const dir = folder();
  const flow = {
    name: "ship-2",
    description: "no: # not a comment",
    steps: [
      { skill: "test", prompt: "One\n  two\n" },
      { skill: "__approval_gate__", prompt: "1.10", channel: "telegram" },
    ],
  };
  const path = await saveFlowDefinition(dir, flow);
  assert.equal(path, join(dir, "workflows/ship-2.yaml"));
  assert.deepEqual(await loadFlowDefinition(path), flow);
  await saveFlowDefinition(dir, {
    name: "ship-2",
    description: "d",
    steps: [{ skill: "s", prompt: "p" }],
  });
  assert.equal(
    read(dir, "workflows/ship-2.yaml"),
    "name: ship-2\ndescription: d\nsteps:\n- skill: s\n  prompt: p\n",
  );
  assert.equal(await deleteFlowDefinition(dir, "ship-2"), undefined);
  assert.deepEqual(list(dir, "workflows"), []);
  await assert.rejects(deleteFlowDefinition(dir, "ship-2"), /no flow "ship-2"/);
});

test("a flow loads as people write it, or is refused by name", async () => {
  const dir = folder({
    "a.yml": "\ufeffname: a\r\nsteps:\r\n  - skill: s\r\n  - prompt: 42\r\n    channel:\r\n",
    "nameless.yaml": "steps: []\n",
    "stepless.yaml": "name: a\n",
    "broken.yaml": "name: [\n",
  });
  assert.deepEqual(await loadFlowDefinition(join(dir, "a.yml")), {
    name: "a",
    description: "",
    steps: [
      { skill: "s", prompt: "" },
      { skill: "", prompt: "42" },
    ],
  });
  for (const file of ["nameless.yaml", "stepless.yaml", "broken.yaml", "absent.yaml"])
    await assert.rejects(loadFlowDefinition(join(dir, file)), new RegExp(file));
});

test("a flow's name stays in workflows/", async () => {
  const dir = folder({ "agent.yaml": "name: a\n", "workflows/Old_One.yml": "name: Old One\n" });
  const steps = [{ skill: "s", prompt: "p" }];
  for (const name of ["../agent", "Ship", "a--b", ""])
    await assert.rejects(saveFlowDefinition(dir, { name, steps }), /kebab-case/);
  await assert.rejects(saveFlowDefinition(dir, { name: "a", steps: [] }), /at least one step/);
  await assert.rejects(deleteFlowDefinition(dir, "../agent"), /not a path/);
  await deleteFlowDefinition(dir, "Old_One");
  assert.deepEqual([list(dir), list(dir, "workflows")], [["agent.yaml", "workflows"], []]);
});

test("a pending call keeps Node alive, and a relative path starts at the working folder", async () => {
  const cwd = folder({ "a.yaml": "name: a\nsteps: []\n" });
  const ended = await program(
    'sdk.loadFlowDefinition("a.yaml").then((flow) => console.log(flow.name))',
    { cwd },
  );
  assert.deepEqual([ended.code, ended.stdout], [0, "a\n"]);
});

test("an argument of the wrong type is named", async () => {
  await assert.rejects(saveFlowDefinition(7, {}), /saveFlowDefinition: agentDir/);
});

test("a flow is not saved over a workflow that says more", async () => {
  const text = "name: w\nsteps: [{id: one, skill: s, prompt: p}]\n";
  const dir = folder({ "workflows/w.yaml": text });
  const flow = await loadFlowDefinition(join(dir, "workflows/w.yaml"));
  await assert.rejects(
    saveFlowDefinition(dir, flow),
    /has `id`, which saving it as a flow would lose/,
  );
  assert.equal(read(dir, "workflows/w.yaml"), text);
});

test("a result is cut between characters", () => {
  const [{ content }] = truncateToolResults(
    [{ type: "tool_result", content: "😀".repeat(50) }],
    11,
  );
  assert.match(content, /^😀😀\n.*\n😀😀$/su);
});
