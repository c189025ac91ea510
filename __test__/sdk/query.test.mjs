import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { buildTool, getToolMetadata, query, tool } from "@open-gitagent/gitagent";
import { agent, folder, git, list, MANIFEST, program, read } from "../support/machine.mjs";
import {
  call,
  calls,
  chunk,
  dialogue,
  refuse,
  say,
  serveModel,
  systemPrompt,
  toolNames,
} from "../support/model.mjs";
import { collect, contents, gate, journal, outline, prompts, run, start } from "../support/run.mjs";

const echo = tool(
  "echo",
  "Echoes",
  { properties: { text: { type: "string" } }, required: ["text"] },
  async ({ text }) => text,
);

test("a plain answer streams, and the query's methods report it", async (t) => {
  const { q, dir } = await start(t, [
    { events: [chunk({ reasoning_content: "Hm" }), ...say("Hel", "lo").events] },
  ]);
  assert.equal(q.sessionId(), "");
  assert.throws(() => q.manifest(), { message: "Agent not yet loaded" });
  assert.equal(Object.prototype.toString.call(q), "[object AsyncGenerator]");
  assert.equal(q[Symbol.asyncIterator](), q);

  const messages = await collect(q);
  const metadata = { sessionId: q.sessionId() };
  const usage = {
    inputTokens: 10,
    outputTokens: 5,
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
    totalTokens: 15,
    costUsd: 0,
    costUnknown: true,
  };
  assert.match(q.sessionId(), /^[0-9a-f]{8}-[0-9a-f]{4}-4/);
  assert.deepEqual(messages, [
    { type: "system", subtype: "session_start", content: "Agent helper started", metadata },
    { type: "delta", deltaType: "thinking", content: "Hm" },
    { type: "delta", deltaType: "text", content: "Hel" },
    { type: "delta", deltaType: "text", content: "lo" },
    {
      type: "assistant",
      content: "Hello",
      thinking: "Hm",
      model: "m",
      provider: "test",
      stopReason: "stop",
      usage,
    },
    {
      type: "system",
      subtype: "session_end",
      content: "Agent helper finished",
      metadata: {
        ...metadata,
        result: "Hello",
        isError: false,
        turns: 1,
        costUsd: 0,
        costUnknown: true,
      },
    },
  ]);
  q.messages().pop();
  assert.deepEqual(q.messages(), messages);
  assert.equal(q.manifest().version, "1.2.3");
  const { startTime, ...costs } = q.costs();
  assert.ok(startTime > 0 && startTime <= Date.now());
  assert.deepEqual(costs, {
    totalCostUsd: 0,
    costUnknown: true,
    totalInputTokens: 10,
    totalOutputTokens: 5,
    totalRequests: 1,
    modelUsage: { "test:m": { ...usage, requests: 1 } },
  });
  assert.equal(JSON.parse(read(dir, ".gitagent/state.json")).session_id, q.sessionId());
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("a query runs although nobody reads it, and next() calls settle in order", async (t) => {
  const answered = gate();
  const { q } = await start(
    t,
    [call("echo", { text: "a" }), () => answered.open() ?? say("Done")],
    { tools: [echo] },
  );
  await answered;
  const firsts = await Promise.all([q.next(), q.next(), q.next()]);
  assert.deepEqual(outline(firsts.map(({ value }) => value)), [
    "session_start",
    "assistant:toolUse",
    "tool_use",
  ]);
  await collect(q);
});

test("every call has one result, and a failed one does not stop the run", async (t) => {
  const tools = [
    echo,
    tool("sync", "", {}, () => ({ text: "shown", details: { hidden: 1n } })),
    tool("object", "", {}, () => ({ a: 1 })),
    tool("half", "", {}, () => "\\ud83d \ud83d"),
    tool("throws", "", {}, () => Promise.reject(new Error("Broke"))),
    tool("throwsOddly", "", {}, () => Promise.reject(Object.create(null))),
  ];
  const wanted = [
    ["echo", { text: "hi" }],
    ["sync"],
    ["object"],
    ["half"],
    ["throws"],
    ["throwsOddly"],
    ["nope"],
    ["echo", { text: [1] }],
    ["echo", "[1]"],
  ];
  const { results, messages, requests } = await run(t, [calls(...wanted), say("Done")], { tools });
  assert.deepEqual(
    results.map(({ isError }) => isError),
    [false, false, false, false, true, true, true, true, true],
  );
  const texts = results.map(({ content }) => content);
  assert.deepEqual(texts.slice(0, 8), [
    "hi",
    "shown",
    '{"a":1}',
    "\\ud83d \ufffd",
    "Broke",
    "[Object: null prototype] {}",
    `Tool nope not found. The tools are: ${toolNames(requests[0]).join(", ")}`,
    'Validation failed for tool "echo": text: [1] is not of type "string"',
  ]);
  assert.match(texts[8], /^Validation failed for tool "echo": the arguments are not a JSON object/);
  assert.deepEqual(
    dialogue(requests[1]).slice(2),
    texts.map((text) => `tool: ${text}`),
  );
  assert.deepEqual(outline(messages).slice(-2), ["assistant:stop", "session_end"]);
});

for (const finish of ["length", "tool_calls", "stop"]) {
  test(`a call cut off before "${finish}" is not run, and the history stays JSON`, async (t) => {
    const [fragment] = call("write", '{"path":"f","content":"hal').events;
    const { results, requests, dir } = await run(t, [
      { events: [fragment, chunk({}, finish), "[DONE]"] },
      say("Sorry"),
    ]);
    assert.match(results[0].content, /cut off.*smaller/);
    assert.equal(existsSync(join(dir, "f")), false);
    assert.equal(requests[1].messages.at(-2).tool_calls[0].function.arguments, "{}");
  });
}

test("a schema is sent whole, and checked as written", async (t) => {
  const inputSchema = {
    properties: {
      n: { type: "integer" },
      mode: { enum: ["a", "b"] },
      list: { type: "array", items: { $ref: "#/$defs/x" } },
    },
    $defs: { x: { type: "string" } },
  };
  const script = [
    calls(
      ["t", { n: 3, mode: "a", list: ["x"] }],
      ["t", { n: 1.5 }],
      ["t", { mode: "c" }],
      ["t", { list: [{}] }],
    ),
    say("Done"),
  ];
  const { results, requests } = await run(t, script, {
    tools: [tool("t", "T", inputSchema, () => "ok")],
  });
  assert.deepEqual(requests[0].tools.at(-1).function.parameters, {
    type: "object",
    ...inputSchema,
  });
  assert.deepEqual(
    results.map(({ isError }) => isError),
    [false, true, true, true],
  );
});

test("a schema with a slip warns once, and its sound parts still hold", async (t) => {
  const tools = [
    tool("t", "", { properties: { a: { type: "string", required: true } } }, () => "ok"),
  ];
  const { results, messages } = await run(
    t,
    [calls(["t", { a: "x" }], ["t", { a: [] }]), say("Done")],
    {
      tools,
    },
  );
  assert.deepEqual(
    results.map(({ isError }) => isError),
    [false, true],
  );
  assert.equal(contents(messages, "warning").length, 1);
});

test("buildTool gives a tool that runs, with metadata and a size limit", async (t) => {
  const built = buildTool({
    name: "b",
    description: "B",
    parameters: {},
    execute: async () => "abcdef",
    metadata: { maxResultSizeChars: 4 },
  });
  assert.deepEqual(getToolMetadata(built), {
    isConcurrencySafe: false,
    isReadOnly: false,
    isDestructive: false,
    maxResultSizeChars: 4,
  });
  assert.equal(getToolMetadata(echo).maxResultSizeChars, 50000);
  const { results } = await run(t, [call("b"), say("Done")], { tools: [built] });
  assert.equal(results[0].content, "abcd\n\n[Truncated: 6 chars total, showing first 4]");
});

test("read-only calls run side by side, and others in the order given", async (t) => {
  const [log, second] = [[], gate()];
  const make = (name, metadata, execute) =>
    buildTool({ name, description: "", parameters: {}, metadata, execute });
  const tools = [
    make("waits", { isReadOnly: true }, () => second.then(() => log.push("waits"))),
    make("frees", { isReadOnly: true }, () => log.push("frees") && second.open()),
    make("slow", {}, () => new Promise(setImmediate).then(() => log.push("slow"))),
    make("fast", {}, () => log.push("fast")),
  ];
  const { requests, results } = await run(
    t,
    [calls(["waits"], ["frees"], ["slow"], ["fast"]), say("Done")],
    { tools },
  );
  assert.deepEqual(log, ["frees", "waits", "slow", "fast"]);
  const answered = requests[1].messages.filter(({ role }) => role === "tool");
  assert.deepEqual(
    answered.map((it) => it.tool_call_id),
    results.map((it) => it.toolCallId),
  );
});

test("options choose the tools", async (t) => {
  const offered = async (options) =>
    toolNames((await run(t, [say("Done")], { tools: [echo], ...options })).requests[0]);
  const all = await offered({});
  assert.deepEqual(
    [...all.slice(0, 5), all.at(-1)],
    ["cli", "read", "write", "edit", "memory", "echo"],
  );
  assert.deepEqual(await offered({ replaceBuiltinTools: true }), ["echo"]);
  assert.deepEqual(
    await offered({ allowedTools: ["echo", "read", "cli"], disallowedTools: ["cli"] }),
    ["read", "echo"],
  );
  assert.deepEqual(await offered({ allowedTools: [] }), []);

  const { results, requests } = await run(
    t,
    [calls(["read"], ["cli", { command: "true" }]), say("Done")],
    {
      tools: [tool("read", "", {}, () => "mine")],
      disallowedTools: ["cli"],
    },
  );
  assert.deepEqual(
    results.map(({ content }) => content),
    ["mine", `Tool cli not found. The tools are: ${toolNames(requests[0]).join(", ")}`],
  );
  assert.equal(toolNames(requests[0]).filter((name) => name === "read").length, 1);
});

test("options replace and extend the system prompt", async (t) => {
  const prompt = async (options) =>
    systemPrompt((await run(t, [say("Done")], options)).requests[0]);
  assert.equal(await prompt({ systemPrompt: "Mine", systemPromptSuffix: "More" }), "Mine\n\nMore");
  assert.equal(await prompt({ systemPrompt: "" }), undefined);
  assert.match(
    await prompt({ systemPromptSuffix: "More", systemPrompt: undefined }),
    /^# helper v1\.2\.3\n.*\n\nMore$/s,
  );
});

test("constraints reach the model, the option winning key by key", async (t) => {
  const dir = agent({
    "agent.yaml": `${MANIFEST}model:\n  constraints: {temperature: 0.2, max_tokens: 50, top_p: 0.5, stop_sequences: [END]}\n`,
  });
  const { requests } = await run(t, [say("Done")], {
    dir,
    constraints: { maxTokens: 7, top_k: 3 },
  });
  const { temperature, max_tokens, top_p, top_k, stop } = requests[0];
  assert.deepEqual(
    { temperature, max_tokens, top_p, top_k, stop },
    { temperature: 0.2, max_tokens: 7, top_p: 0.5, top_k: 3, stop: ["END"] },
  );
});

test("the turn limit lets the last calls finish, and spares a final answer", async (t) => {
  const again = () => call("echo", { text: "x" });
  const turn = ["assistant:toolUse", "tool_use", "tool_result"];
  const dir = agent({ "agent.yaml": `${MANIFEST}runtime:\n  max_turns: 2\n` });
  const limited = await run(t, [again(), again()], { dir, tools: [echo] });
  assert.deepEqual(outline(limited.messages), [
    "session_start",
    ...turn,
    ...turn,
    "error",
    "session_end",
  ]);
  assert.match(contents(limited.messages, "error")[0], /limit of 2 turns/);
  const raised = await run(t, [again(), again(), say("Done")], { dir, tools: [echo], maxTurns: 3 });
  assert.deepEqual(contents(raised.messages, "error"), []);
});

test("an iterable is one conversation, pulled after each answer", async (t) => {
  const server = await serveModel(t, [say("A"), refuse(400, "No"), say("C")]);
  const pulledAt = [];
  async function* prompt() {
    for (const content of ["one", "two", "three"]) {
      pulledAt.push(server.requests.length);
      yield { type: "user", content };
    }
  }
  const messages = await collect(
    query({ prompt: prompt(), dir: agent(), model: server.model, maxTurns: 1 }),
  );
  assert.deepEqual(pulledAt, [0, 1, 2]);
  assert.deepEqual(outline(messages), [
    "user",
    "session_start",
    "assistant:stop",
    "user",
    "error",
    "assistant:error",
    "user",
    "assistant:stop",
    "session_end",
  ]);
  assert.equal(dialogue(server.requests[2]).slice(0, 2).join(), "user: one,assistant: A");
  assert.match(dialogue(server.requests[2]).at(-1), /three$/);
});

test("an iterable that throws, or yields something else, is an error message", async (t) => {
  async function* throwing() {
    yield* prompts("one");
    throw new Error("No more");
  }
  const { messages } = await run(t, [say("A")], { prompt: throwing() });
  assert.deepEqual(outline(messages).slice(-2), ["error", "session_end"]);
  assert.deepEqual(contents(messages, "error"), ["No more"]);
  assert.deepEqual(outline((await run(t, [], { prompt: [42] })).messages), ["error"]);
  assert.deepEqual(outline((await run(t, [], { prompt: prompts() })).messages), [
    "session_start",
    "session_end",
  ]);
});

test("steering reaches the next request, also during the last reply", async (t) => {
  const { q, requests } = await start(
    t,
    [call("echo", { text: "x" }), () => q.steer("And this") ?? say("A"), say("B")],
    { tools: [echo] },
  );
  for await (const message of q) if (message.type === "tool_use") q.steer("Use French");
  assert.deepEqual(dialogue(requests[2]), [
    "user: Go",
    "assistant: ",
    "tool: x",
    "user: Use French",
    "assistant: A",
    "user: And this",
  ]);
  assert.equal(dialogue(requests[1]).at(-1), "user: Use French");
});

test("images go from a prompt and from a handler to the model", async (t) => {
  const images = (data) => [{ data, mimeType: "image/png" }];
  const tools = [tool("look", "", {}, () => ({ text: "Here", images: images("BBBB") }))];
  const { requests } = await run(t, [call("look"), say("Done")], {
    tools,
    prompt: [{ type: "user", content: "See", images: images("AAAA") }],
  });
  assert.match(requests[1].raw, /data:image\/png;base64,AAAA.*data:image\/png;base64,BBBB/);
});

test("a model failure is an error, then a failed reply", async (t) => {
  const { messages, q } = await run(t, [refuse(401, "Wrong key")]);
  assert.deepEqual(outline(messages), ["session_start", "error", "assistant:error", "session_end"]);
  const [, error, reply] = messages;
  assert.match(error.content, /401.*Wrong key/);
  assert.deepEqual(error.metadata, { model: "m", provider: "test", api: "openai-completions" });
  assert.deepEqual(
    [reply.errorMessage, reply.content, reply.usage.totalTokens],
    [error.content, "", 0],
  );
  assert.equal(q.costs().totalRequests, 1);
});

test("bad options give one error, call onError and write nothing", async () => {
  const circular = {};
  circular.properties = circular;
  const cases = [
    [{ dir: join(folder(), "missing") }, /missing does not exist/],
    [{ dir: folder() }, /no agent\.yaml/],
    [{ model: "nope:x" }, /Unknown provider "nope"/],
    [{ model: "openai:gpt-4o" }, /OPENAI_API_KEY/],
    [{ model: undefined }, /No model is set/],
    [{ env: "typo" }, /config\/typo\.yaml: not found/],
    [{ prompt: 7 }, /Invalid option prompt/],
    [{ maxTurns: 0 }, /Invalid option maxTurns/],
    [{ maxTurns: Number.NaN }, /Invalid option maxTurns/],
    [{ allowedTools: "read" }, /Invalid option allowedTools/],
    [{ constraints: { temperature: "hot" } }, /Invalid option constraints\.temperature/],
    [{ tools: [{ name: "t" }] }, /"t" has no handler/],
    [{ tools: [tool("t", "", circular, () => "")] }, /circular/],
    [{ abortController: {} }, /Invalid option abortController/],
    [{ repo: {} }, /Invalid option repo: missing field `url`/],
    [{ sandbox: { provider: "docker" } }, /Invalid option sandbox\.provider/],
    [{ repo: { url: "x" }, sandbox: true }, /mutually exclusive/],
  ];
  for (const [options, expected] of cases) {
    const [dir, heard] = [agent(), gate()];
    const messages = await collect(
      query({
        prompt: "Go",
        dir,
        model: "test:m@http://127.0.0.1:1/v1",
        hooks: { onError: heard.open },
        ...options,
      }),
    );
    assert.deepEqual(outline(messages), ["error"], String(expected));
    assert.match(messages[0].content, expected);
    assert.deepEqual(await heard, {
      sessionId: "",
      agentName: "unknown",
      event: "OnError",
      error: messages[0].content,
    });
    assert.deepEqual(list(dir), [".git", "agent.yaml"]);
  }
  assert.deepEqual(outline(await collect(query())), ["error"]);
});

test("with no dir and no agent.yaml, a default agent runs and writes nothing", async (t) => {
  const server = await serveModel(t, [call("read", { path: "a.txt" }), say("Done")]);
  const cwd = folder({ "a.txt": "hello" });
  const source = `(async () => { for await (const m of sdk.query({ prompt: "Go" })) if (m.type === "tool_result") console.log(m.content) })()`;
  const { stdout, code } = await program(source, {
    cwd,
    env: { OPENAI_API_KEY: "k", GITAGENT_MODEL_BASE_URL: server.url },
  });
  assert.deepEqual([stdout, code], ["hello\n", 0]);
  assert.deepEqual(list(cwd), ["a.txt"]);
});

test("a relative dir counts from the current folder", async (t) => {
  const dir = agent();
  const { results } = await run(t, [call("cli", { command: "pwd" }), say("Done")], {
    dir: relative(".", dir),
  });
  assert.equal(results[0].content, `${dir}\n`);
});

test("the journal records the session, under any id and more than once", async (t) => {
  const { dir, q } = await run(t, [call("echo", { text: "a\u2028b\u0085" }), say("Done")], {
    tools: [echo],
    sessionId: "../a b",
  });
  assert.equal(q.sessionId(), "../a b");
  const entries = journal(dir);
  assert.deepEqual(
    entries.map(({ type }) => type),
    ["session", "agent", "prompt", "setup", "reply", "started", "result", "reply", "end"],
  );
  assert.deepEqual(
    entries.map(({ parent }) => parent),
    [null, 0, 1, 2, 3, 4, 5, 6, 7],
  );
  assert.deepEqual([entries[0].version, entries[0].session], [4, "../a b"]);
  assert.equal(entries[1].commit, git(dir, "rev-parse", "HEAD"));
  assert.equal(entries[6].content, "a\u2028b\u0085");

  const again = await run(t, [say("Done")], { dir, sessionId: "../a b" });
  assert.deepEqual(dialogue(again.requests[0]), ["user: Go"]);
  await run(t, [say("Done")], { dir, persistSession: false });
  assert.equal(list(dir, ".gitagent/sessions").length, 2);
});

test("each request starts with the bytes of the one before", async (t) => {
  const script = [call("memory", { action: "append", content: "A fact" }), say("A"), say("B")];
  const { requests } = await run(t, script, { prompt: prompts("one", "two") });
  for (const at of [1, 2])
    assert.ok(requests[at].raw.startsWith(requests[at - 1].raw.slice(0, -2)));
});

test("overlapping queries keep their own messages and async context", async (t) => {
  const storage = new AsyncLocalStorage();
  const server = await serveModel(t, ({ messages }) =>
    messages.at(-1).role === "tool" ? say(messages.at(-1).content) : call("who"),
  );
  const [dir, tools] = [agent(), [tool("who", "", {}, () => storage.getStore())]];
  const names = Array.from({ length: 30 }, (_, index) => `query ${index}`);
  const all = await Promise.all(
    names.map((name) =>
      collect(storage.run(name, () => query({ prompt: name, dir, tools, model: server.model }))),
    ),
  );
  assert.deepEqual(
    all.map((messages) => contents(messages, "assistant").at(-1)),
    names,
  );
});
