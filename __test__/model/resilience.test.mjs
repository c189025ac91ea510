// Long runs: retry, fallback, compaction, budget and structured output.

import assert from "node:assert/strict";
import { test } from "node:test";
import { query, tool } from "@open-gitagent/gitagent";
import { agent, gitagent, MANIFEST, read, setEnv } from "../support/machine.mjs";
import {
  call,
  calls,
  chunk,
  dialogue,
  refuse,
  say,
  serveModel,
  stall,
  systemPrompt,
  using,
} from "../support/model.mjs";
import { collect, contents, journal, outline, prompts, run, start } from "../support/run.mjs";

const NOW = { "retry-after-ms": "1" };
const OVERFLOW = refuse(400, "This model's maximum context length is exceeded");
const withFallback = (...models) =>
  agent({ "agent.yaml": `${MANIFEST}model:\n  fallback: ${JSON.stringify(models)}\n` });
const isSummary = (request) => /notes/.test(systemPrompt(request) ?? "") && !request.tools;
const sized = tool("sized", "", {}, ({ size }) => "r".repeat(size));

function assertCallsAreAnswered({ messages }) {
  const asked = messages.flatMap(({ tool_calls }) => tool_calls ?? []).map(({ id }) => id);
  assert.deepEqual(
    messages.filter(({ role }) => role === "tool").map((it) => it.tool_call_id),
    asked,
  );
}

test("what may succeed later is retried, and nothing of it enters the history", async (t) => {
  const cut = {
    events: [chunk({ content: "Half" }), call("write", { path: "f", content: "x" }).events[0]],
  };
  const script = [
    refuse(429, "Slow down", { "retry-after-ms": "25" }),
    cut,
    refuse(503, "Down", NOW),
    say("Whole"),
    say("Again"),
  ];
  const { messages, requests } = await run(t, script, { prompt: prompts("one", "two") });
  assert.deepEqual(outline(messages).slice(1, 6), [
    "session_start",
    "retry",
    "retry",
    "retry",
    "assistant:stop",
  ]);
  assert.deepEqual(messages.find(({ subtype }) => subtype === "retry").metadata, {
    model: "test:m",
    attempt: 1,
    delayMs: 25,
  });
  assert.deepEqual(dialogue(requests[4]), ["user: one", "assistant: Whole", "user: two"]);
});

test("retries end sooner before a model has answered than after", async (t) => {
  const down = refuse(500, "Down", NOW);
  const early = await run(t, Array(4).fill(down));
  assert.deepEqual(outline(early.messages).slice(-3), ["error", "assistant:error", "session_end"]);
  await run(t, [call("nope"), ...Array(11).fill(down)]);
  setEnv(t, { GITAGENT_MAX_RETRIES: "0" });
  await run(t, [down]);
});

test("a bad key, a spent quota or a wait of hours is not retried", async (t) => {
  await run(t, [refuse(401, "Bad key")]);
  await run(t, [
    { status: 429, body: { error: { code: "insufficient_quota", message: "Pay up" } } },
  ]);
  await run(t, [refuse(429, "Tomorrow", { "retry-after": "86400" })]);
});

test("a stalled stream is an error, never an answer, and the session goes on", async (t) => {
  setEnv(t, { GITAGENT_IDLE_TIMEOUT: "1", GITAGENT_MAX_RETRIES: "0" });
  const { messages } = await run(t, [stall("Half"), say("Whole")], {
    prompt: prompts("one", "two"),
  });
  assert.deepEqual(outline(messages).slice(2), [
    "error",
    "assistant:error",
    "user",
    "assistant:stop",
    "session_end",
  ]);
  assert.deepEqual(contents(messages, "assistant"), ["", "Whole"]);
});

test("abort ends the wait for a retry", async (t) => {
  const { q } = await start(t, [refuse(429, "Later", { "retry-after": "600" })]);
  for await (const message of q) if (message.subtype === "retry") q.abort();
  assert.deepEqual(outline(q.messages()), [
    "session_start",
    "retry",
    "assistant:aborted",
    "session_end",
  ]);
});

test("fallback takes over in mid-conversation, skipping models with no key", async (t) => {
  const backup = await serveModel(t, [say("Rescued"), say("Still here")], "other:b");
  const dir = withFallback("anthropic:claude-sonnet-4-6", "nope:x", backup.model);
  const { messages, q } = await run(t, [call("sized", { size: 1 }), refuse(404, "No such model")], {
    dir,
    tools: [sized],
    prompt: prompts("one", "two"),
  });
  assert.deepEqual(
    messages.filter(({ subtype }) => subtype === "fallback").map(({ metadata }) => metadata),
    [{ from: "test:m", to: "other:b" }],
  );
  assert.match(contents(messages, "warning")[0], /Unknown provider "nope"/);
  assert.deepEqual(dialogue(backup.requests[0]), ["user: one", "assistant: ", "tool: r"]);
  assert.deepEqual(
    Object.entries(q.costs().modelUsage).map(([name, { requests }]) => [name, requests]),
    [
      ["other:b", 2],
      ["test:m", 1],
    ],
  );
});

test("a preferred model with no key starts on the fallback, and all failing is one error", async (t) => {
  const backup = await serveModel(t, [say("Hi"), refuse(401, "Nor this")], "other:b");
  const dir = withFallback(backup.model);
  const keyless = await run(t, [], { dir, model: "openai:gpt-4o" });
  assert.deepEqual(outline(keyless.messages), [
    "session_start",
    "fallback",
    "assistant:stop",
    "session_end",
  ]);
  assert.match(contents(keyless.messages, "fallback")[0], /OPENAI_API_KEY/);
  const failing = await run(t, [refuse(401, "Not this")], { dir });
  assert.deepEqual(outline(failing.messages), [
    "session_start",
    "fallback",
    "error",
    "assistant:error",
    "session_end",
  ]);
});

test("usage near the window compacts, keeping the task and the last turn", async (t) => {
  const step = (size, tokens) => using(call("sized", { size }), tokens);
  const script = [
    step(9000, 40_000),
    step(9001, 70_000),
    step(3, 110_000),
    say("Notes so far"),
    say("Done"),
  ];
  const { messages, requests, dir, q } = await run(t, script, {
    tools: [sized],
    prompt: "The task",
  });
  assert.ok(isSummary(requests[3]));
  const [head, ...rest] = dialogue(requests[4]);
  assert.match(head, /The task.*Notes so far/s);
  assert.deepEqual(rest, ["assistant: ", "tool: rrr"]);
  assert.deepEqual(outline(messages).slice(-3), ["compacted", "assistant:stop", "session_end"]);
  assert.deepEqual(contents(messages, "delta"), ["Done"]);
  assert.deepEqual(
    journal(dir)
      .filter(({ type }) => type === "result")
      .map(({ content }) => content.length),
    [9000, 9001, 3],
  );
  assert.equal(q.costs().totalRequests, 5);
});

test("overflows compact until the history fits, and never part a call from its result", async (t) => {
  const three = (size) => calls(...Array(3).fill(["sized", { size }]));
  const turns = [...Array.from({ length: 12 }, () => three(1500)), three(90_000), say("Done")];
  const model = (request) => {
    if (request.raw.length > 30_000) return OVERFLOW;
    return isSummary(request)
      ? say("Notes")
      : using(turns.shift(), Math.ceil(request.raw.length / 4));
  };
  const { messages, requests } = await run(t, model, { tools: [sized], prompt: "The task" });
  assert.equal(contents(messages, "assistant").at(-1), "Done");
  assert.ok(contents(messages, "compacted").length >= 3);
  for (const request of requests.filter((it) => !isSummary(it))) {
    assertCallsAreAnswered(request);
    assert.match(dialogue(request)[0], /The task/);
  }
  assert.match(dialogue(requests.at(-1)).at(-1), /^tool: r+\n\n\.\.\. \[\d+ chars truncated/);
});

test("a prompt too large by itself is an error, and the next one goes through", async (t) => {
  const model = (request) => (request.raw.length > 30_000 ? OVERFLOW : say("Fine"));
  const { messages } = await run(t, model, { prompt: prompts("x".repeat(200_000), "A small one") });
  assert.equal(contents(messages, "error").length, 1);
  assert.deepEqual(contents(messages, "assistant"), ["", "Fine"]);
});

test("after a compaction, a save cannot remove what an earlier load showed", async (t) => {
  const dir = agent({ "memory/MEMORY.md": "# Memory\nold\n" });
  const script = [
    call("memory", { action: "load" }),
    call("sized", { size: 9000 }),
    using(call("nope"), 120_000),
    say("Notes"),
    call("memory", { action: "save", content: "# Memory\nnew\n" }),
    say("Done"),
  ];
  await run(t, script, { dir, tools: [sized], systemPrompt: "Bare" });
  assert.equal(read(dir, "memory/MEMORY.md"), "# Memory\nold\nnew\n");
});

test("500 turns get through a small window, failures and the death of a provider", async (t) => {
  const ran = [];
  const step = tool(
    "step",
    "",
    {},
    ({ n }) => ran.push(n) && `step ${n} gave ${n * 2}. ${"padding ".repeat(40)}`,
  );
  let requestCount = 0;
  // It goes only by what it is sent, as a model would.
  const model = (request) => {
    if (++requestCount % 5 === 0)
      return requestCount % 250 === 0
        ? { events: [chunk({ content: "Cut" })] }
        : refuse(requestCount % 2 ? 429 : 503, "Busy", NOW);
    if (request.raw.length > 24_000) return OVERFLOW;
    if (isSummary(request)) return say("Steps are going well");
    assertCallsAreAnswered(request);
    if (!dialogue(request)[0].includes("Take 500 steps")) return say("What task?");
    const [, n = 0, value] = request.messages.at(-1).content.match(/^step (\d+) gave (\d+)/) ?? [];
    return using(
      Number(n) === 500 ? say(`The answer is ${value}`) : call("step", { n: Number(n) + 1 }),
      Math.ceil(request.raw.length / 4),
    );
  };
  const first = await serveModel(t, (request) =>
    ran.length === 250 ? (first.close() ?? stall()) : model(request),
  );
  const second = await serveModel(t, model, "other:b");
  const messages = await collect(
    query({
      prompt: "Take 500 steps",
      dir: withFallback(second.model),
      model: first.model,
      tools: [step],
      maxTurns: 501,
    }),
  );
  assert.equal(contents(messages, "assistant").at(-1), "The answer is 1000");
  assert.deepEqual(
    ran,
    Array.from({ length: 500 }, (_, index) => index + 1),
  );
  assert.deepEqual([contents(messages, "error"), contents(messages, "fallback").length], [[], 1]);
  assert.ok(
    contents(messages, "retry").length > 100 && contents(messages, "compacted").length > 10,
  );
});

test("a budget stops the run before the request that would follow it", async (t) => {
  const expensive = () => using(call("sized", { size: 1 }), 100_000, 0);
  const { url, requests } = await serveModel(t, expensive);
  setEnv(t, { OPENAI_BASE_URL: url });
  const { messages, q } = await run(t, [], {
    model: "openai:gpt-4.1",
    tools: [sized],
    maxBudgetUsd: 0.3,
  });
  assert.deepEqual(
    [requests.length, q.costs().totalCostUsd, q.costs().modelUsage["openai:gpt-4.1"].costUsd],
    [2, 0.4, 0.4],
  );
  assert.deepEqual(outline(messages).slice(-3), ["tool_result", "error", "session_end"]);
  assert.match(contents(messages, "error")[0], /budget of \$0\.3/);

  const byFlag = await gitagent(["-m", "openai:gpt-4.1", "--max-budget-usd", "0.1", "Go"], {
    cwd: agent(),
  });
  assert.match(byFlag.stderr, /budget of \$0\.1.*\n100000 tokens · \$0\.2000\n$/);
  assert.equal(byFlag.code, 1);
});

test("a budget on a model with no known price is refused", async (t) => {
  for (const options of [
    { maxBudgetUsd: 1 },
    { dir: agent({ "agent.yaml": "runtime: {budget_usd: 1}" }) },
  ]) {
    const { messages } = await run(t, [], options);
    assert.deepEqual(contents(messages, "error"), [
      "The price of test:m is not known, so a budget cannot be kept on it",
    ]);
  }
});

test("outputFormat is checked, and the model is asked again when it misses", async (t) => {
  const outputFormat = {
    type: "json_schema",
    schema: { type: "object", properties: { n: { type: "integer" } }, required: ["n"] },
  };
  const { messages, requests } = await run(
    t,
    [call("nope"), say("Seven"), say('{"n":"7"}'), say('Here:\n```json\n{"n":7}\n```')],
    { outputFormat },
  );
  assert.ok(systemPrompt(requests[0]).endsWith(JSON.stringify(outputFormat.schema)));
  assert.match(dialogue(requests[3]).at(-1), /n: "7" is not of type "integer"/);
  assert.deepEqual(
    messages.filter(({ type }) => type === "assistant").map((it) => it.structuredOutput),
    [undefined, undefined, undefined, { n: 7 }],
  );

  const stubborn = await run(t, Array(3).fill(say("No")), { outputFormat });
  assert.match(contents(stubborn.messages, "error")[0], /did not fit the output schema/);
  const invalid = await run(t, [], {
    outputFormat: { type: "json_schema", schema: { type: "whole" } },
  });
  assert.match(contents(invalid.messages, "error")[0], /outputFormat\.schema is not valid/);
});
