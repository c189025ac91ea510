// What each provider needs in a request, and how a request changes when its server refuses it.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { query, tool } from "@open-gitagent/gitagent";
import { agent, setEnv } from "../support/machine.mjs";
import { call, chunk, refuse, say, serveModel, toolNames, using } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { collect, contents, prompts, run, runOn } from "../support/run.mjs";
import { listen } from "../support/servers.mjs";
import { claude, claudeSays, gemini, outputText, responses } from "../support/wires.mjs";

const SONNET = "anthropic:claude-sonnet-5-6";
const BETA = "thinking-binding-controls-2026-08-01";
const SHOWN = { type: "adaptive", display: "summarized" };
const BOUND = { ...SHOWN, block_binding: { prefix_mismatch_behavior: "drop_block" } };
const thoughts = (messages) =>
  messages.filter(({ type }) => type === "assistant").map(({ thinking }) => thinking);

test("Anthropic's workspace and custom headers go to its models alone", async (t) => {
  const missing = await runOn(t, SONNET, [refuse(400, "anthropic-workspace-id is required")]);
  assert.match(contents(missing.messages, "error")[0], /Set ANTHROPIC_WORKSPACE_ID/);

  setEnv(t, {
    ANTHROPIC_WORKSPACE_ID: "wrkspc_1",
    ANTHROPIC_CUSTOM_HEADERS: "X-Route : a:b\r\n\r\nanthropic-beta: mine",
  });
  const sent = ({ requests: [{ headers }] }) =>
    ["anthropic-workspace-id", "x-route", "anthropic-beta"].map((name) => headers[name]);
  assert.deepEqual(sent(await runOn(t, SONNET, [claudeSays("Hi")])), [
    "wrkspc_1",
    "a:b",
    `mine,${BETA}`,
  ]);
  assert.deepEqual(sent(await run(t, [say("Hi")])), [undefined, undefined, undefined]);

  process.env.ANTHROPIC_CUSTOM_HEADERS = "Two words: private";
  const [error] = contents((await runOn(t, SONNET, [])).messages, "error");
  assert.match(error, /ANTHROPIC_CUSTOM_HEADERS holds a character/);
  assert.doesNotMatch(error, /private/);
});

test("xAI gets one conversation id for the whole session", async (t) => {
  const { requests, messages } = await runOn(t, "xai:grok-4.7", [call("nope"), say("Done")]);
  const { sessionId } = messages[0].metadata;
  assert.deepEqual(
    requests.map(({ headers }) => headers["x-grok-conv-id"]),
    [sessionId, sessionId],
  );
  assert.equal((await run(t, [say("Hi")])).requests[0].headers["x-grok-conv-id"], undefined);
});

test("a schema is fitted to Claude, and the tool gets its arguments under their real names", async (t) => {
  const received = [];
  const schema = {
    type: "object",
    properties: {
      "filter[id]": { type: "string" },
      page: { type: "object", properties: { $top: { type: "number" } } },
      other: { $ref: "#/properties/page/properties/$top" },
    },
    required: ["filter[id]"],
  };
  const list = tool("list", "", schema, (args) => received.push(args) && "Listed");
  const offered = (request) => request.tools.find(({ name }) => name === "list").input_schema;
  let input;
  const asks = (request) => {
    const { properties } = offered(request);
    const [filter] = Object.keys(properties);
    const [top] = Object.keys(properties.page.properties);
    input = { [filter]: "7", page: { [top]: 2 } };
    return claude({ type: "tool_use", id: "a", name: "list", input });
  };
  const { requests } = await runOn(t, SONNET, [asks, claudeSays("Done")], { tools: [list] });
  const [filter] = Object.keys(input);
  const [top] = Object.keys(input.page);
  for (const key of [filter, top]) assert.match(key, /^[a-zA-Z0-9_.-]{1,64}$/);
  assert.deepEqual(offered(requests[0]).required, [filter]);
  assert.equal(offered(requests[0]).properties.other.$ref, `#/properties/page/properties/${top}`);
  assert.deepEqual(received, [{ "filter[id]": "7", page: { $top: 2 } }]);
  assert.deepEqual(requests[1].messages[1].content[0].input, input);

  const refusal = refuse(
    400,
    "tools.10.custom.input_schema.properties: Property keys should match pattern",
  );
  const behindGateway = await run(t, [refusal, say("Done")], { tools: [list] });
  assert.deepEqual(
    behindGateway.requests.map(({ tools }) => tools.at(-1).function.parameters.required),
    [["filter[id]"], [filter]],
  );
});

test("whatever its properties are called, a tool gets them back as it named them", async (t) => {
  const { below, pick } = generator(1);
  const pieces = ["a", "_", ".", "-", "$", "[", " ", "/", "é", "名", "x".repeat(40)];
  const name = () => Array.from({ length: below(4) }, () => pick(pieces)).join("");
  function schemaOf(depth) {
    if (depth === 0) return { const: below(1000) };
    if (depth < 3 && below(3) === 0) return { type: "array", items: schemaOf(depth - 1) };
    const named = Array.from({ length: 4 }, () => [name(), schemaOf(depth - 1)]);
    return { type: "object", properties: Object.fromEntries(named) };
  }
  function example({ properties, items, const: value }, check = () => {}) {
    if (!properties) return items ? [example(items, check)] : value;
    Object.keys(properties).forEach(check);
    const entries = Object.entries(properties).map(([key, it]) => [key, example(it, check)]);
    return Object.fromEntries(entries);
  }
  const schemas = Array.from({ length: 30 }, () => schemaOf(3));
  const received = [];
  const tools = schemas.map((schema, at) =>
    tool(`t${at}`, "", schema, (args) => received.push(args) && "Ran"),
  );
  const offered = [];
  const asks = (request) =>
    claude(
      ...request.tools.slice(-schemas.length).map(({ name, input_schema }) => {
        const input = example(input_schema, (key) => offered.push(key));
        return { type: "tool_use", id: name, name, input };
      }),
    );
  await runOn(t, SONNET, [asks, claudeSays("Done")], { tools });
  for (const key of offered) assert.match(key, /^[a-zA-Z0-9_.-]{1,64}$/);
  assert.deepEqual(
    received,
    schemas.map((schema) => example(schema)),
  );
});

test("the forms of older drafts of JSON Schema are brought up to date", async (t) => {
  const properties = {
    pair: { type: "array", items: [{ type: "string" }], additionalItems: false },
    size: {
      type: "number",
      minimum: 0,
      exclusiveMinimum: true,
      maximum: 9,
      exclusiveMaximum: false,
    },
  };
  const old = tool("old", "", { type: "object", properties }, () => "Ran");
  const script = [call("old", { pair: ["a"], size: 9 }), say("Done")];
  const { requests, results } = await run(t, script, { tools: [old] });
  assert.deepEqual(requests[0].tools.at(-1).function.parameters.properties, {
    pair: { type: "array", items: {}, prefixItems: [{ type: "string" }] },
    size: { type: "number", exclusiveMinimum: 0, maximum: 9 },
  });
  assert.equal(results[0].content, "Ran");
});

test("a tool that the server refuses is left out, with a warning that names it", async (t) => {
  const tools = ["odd", "fine"].map((name) => tool(name, "", {}, () => "Ran"));
  for (const complain of [
    (at) => refuse(400, `tools.${at}.custom.input_schema: JSON schema is invalid`),
    (at) => refuse(400, `tools[0].function_declarations[${at}].parameters: bad temperature`),
    () => refuse(400, "Invalid schema for function 'odd': 'image' is not valid"),
    (at) => ({ events: [{ error: { code: 400, message: `Invalid 'tools[${at}].function'` } }] }),
  ]) {
    const script = [
      (request) => complain(toolNames(request).indexOf("odd")),
      call("fine"),
      say("Done"),
    ];
    const { requests, messages } = await run(t, script, { tools });
    assert.deepEqual(
      toolNames(requests[2]),
      toolNames(requests[0]).filter((name) => name !== "odd"),
    );
    assert.match(
      contents(messages, "warning").join(),
      /^test:m refused the tool odd, so it is left out/,
    );
  }
});

test("a server that refuses every tool is an error", async (t) => {
  const model = (request) => (request.tools ? refuse(400, "tools.0: unknown type") : say("Done"));
  const { messages } = await run(t, model);
  assert.match(contents(messages, "error")[0], /unknown type/);
});

test("a session moves to Responses when Chat Completions says so, and stays there", async (t) => {
  const refusal = refuse(
    400,
    "Function tools with reasoning_effort are not supported for gpt-5.6-terra in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
  );
  const script = [refusal, responses(outputText("One")), responses(outputText("Two"))];
  const options = { prompt: prompts("one", "two") };
  const { requests, messages } = await runOn(t, "openai:gpt-5.6-terra", script, options);
  assert.deepEqual(
    requests.map((request) => "input" in request),
    [false, true, true],
  );
  assert.deepEqual(contents(messages, "assistant"), ["One", "Two"]);
});

test("what a server refused is remembered for summaries too", async (t) => {
  const turns = [say("x".repeat(9000)), using(call("nope"), 120_000), say("Notes"), say("Done")];
  const model = (request) =>
    request.stream_options ? refuse(400, "Unknown field stream_options") : turns.shift();
  const { requests, messages } = await run(t, model, { prompt: prompts("one", "two") });
  assert.deepEqual([requests.length, contents(messages, "compacted").length], [5, 1]);
});

test("Claude models that always think are asked to show it, and to drop stale thinking", async (t) => {
  const reply = claude(
    { type: "thinking", thinking: "A note", signature: "s" },
    { type: "text", text: "Hi" },
  );
  for (const id of ["sonnet-5-5", "sonnet-5.6", "opus-5-5", "opus-6", "fable-5"]) {
    const { requests, messages } = await runOn(t, `anthropic:claude-${id}`, [reply]);
    assert.deepEqual([requests[0].thinking, requests[0].headers["anthropic-beta"]], [BOUND, BETA]);
    assert.deepEqual(thoughts(messages), ["A note"]);
  }
  for (const id of [
    "sonnet-5",
    "sonnet-4-6",
    "opus-4-20250514",
    "haiku-5-5",
    "3-5-sonnet-20241022",
  ]) {
    const { requests } = await runOn(t, `anthropic:claude-${id}`, [reply]);
    assert.deepEqual(
      [requests[0].thinking, requests[0].headers["anthropic-beta"]],
      [undefined, undefined],
    );
  }

  const dir = agent();
  await runOn(t, SONNET, [reply], { dir });
  const resumed = await runOn(t, SONNET, [reply], { dir, continue: true, systemPrompt: "Changed" });
  assert.deepEqual([resumed.requests[0].thinking, resumed.warnings], [BOUND, []]);
  assert.equal(resumed.requests[0].messages[1].content[0].signature, "s");
});

test("Claude on Bedrock is asked in the same way", async (t) => {
  const { url, requests } = await serveModel(t, [refuse(401, "No")]);
  setEnv(t, { AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url, AWS_BEARER_TOKEN_BEDROCK: "key" });
  await run(t, [], { model: "bedrock:global.anthropic.claude-sonnet-5-5" });
  assert.deepEqual(requests[0].additionalModelRequestFields, {
    thinking: BOUND,
    anthropic_beta: [BETA],
  });
});

test("a server that refuses a field of thinking is asked again without it", async (t) => {
  const { requests, warnings } = await runOn(t, SONNET, [
    refuse(400, `Unexpected value(s) \`${BETA}\` for the \`anthropic-beta\` header`),
    refuse(400, "thinking.adaptive.display: Extra inputs are not permitted"),
    claudeSays("Hi"),
  ]);
  assert.deepEqual(
    requests.map(({ thinking, headers }) => [thinking, headers["anthropic-beta"]]),
    [
      [BOUND, BETA],
      [SHOWN, undefined],
      [undefined, undefined],
    ],
  );
  assert.deepEqual(warnings, []);
});

test("a refused signature costs the old thinking, and new thinking is still shown", async (t) => {
  const reply = claude(
    { type: "thinking", thinking: "", signature: "OLD" },
    { type: "text", text: "Hi" },
  );
  const script = [
    reply,
    refuse(400, "Invalid `signature` in `thinking` block"),
    claudeSays("Done"),
  ];
  const { requests } = await runOn(t, SONNET, script, { prompt: prompts("one", "two") });
  assert.deepEqual([requests[2].thinking, requests[2].raw.includes("OLD")], [BOUND, false]);
});

test("Responses is asked for a summary of its reasoning, unless it refuses", async (t) => {
  const reasoning = { type: "reasoning", summary: [{ type: "summary_text", text: "A note" }] };
  const { url, requests } = await serveModel(t, [
    responses(reasoning, outputText("One")),
    refuse(400, "Your organization must be verified to generate reasoning summaries."),
    responses(outputText("Two")),
  ]);
  setEnv(t, { OPENAI_BASE_URL: url });
  const { messages } = await run(t, [], { model: "openai:gpt-5.5", prompt: prompts("one", "two") });
  assert.deepEqual(
    requests.map((request) => request.reasoning?.summary),
    ["auto", "auto", undefined],
  );
  assert.deepEqual(requests[2].include, ["reasoning.encrypted_content"]);
  assert.deepEqual([thoughts(messages)[0], contents(messages, "warning")], ["A note", []]);
});

test("a call whose signature Gemini refuses gets the stand-in", async (t) => {
  const corrupted = refuse(400, "Corrupted thought signature.");
  const extra_content = { google: { thought_signature: "OWN" } };
  const tool_calls = [{ id: "a", function: { name: "nope", arguments: "{}" }, extra_content }];
  for (const [model, signed, done] of [
    [
      "google:gemini-3.8-flash",
      gemini({ functionCall: { name: "nope" }, thoughtSignature: "OWN" }),
      gemini({ text: "Done" }),
    ],
    [
      "proxy:gemini-3.8-flash",
      { events: [chunk({ tool_calls }, "tool_calls"), "[DONE]"] },
      say("Done"),
    ],
  ]) {
    const { requests, warnings } = await runOn(t, model, [signed, corrupted, done]);
    assert.deepEqual(
      requests.slice(1).map(({ raw }) => raw.match(/thought_?signature":"(\w+)"/i)[1]),
      ["OWN", "skip_thought_signature_validator"],
    );
    assert.match(warnings.join(), /refused its earlier thinking.*Corrupted/);
  }
});

test("pings keep a stream alive in a block of thinking or a call, up to six idle limits", async (t) => {
  setEnv(t, { GITAGENT_IDLE_TIMEOUT: "0.5", GITAGENT_MAX_RETRIES: "0" });
  const data = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
  /** The error of a reply that has these events and then only pings. */
  async function errorAfter(events) {
    const server = createServer((_, response) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(events.map(data).join(""));
      const timer = setInterval(() => response.write(data({ type: "ping" })), 10);
      response.on("close", () => clearInterval(timer));
    });
    const model = `${SONNET}@http://127.0.0.1:${await listen(t, server)}`;
    return contents(await collect(query({ prompt: "Go", dir: agent(), model })), "error")[0];
  }
  const [thinking, closed] = claude({ type: "thinking", thinking: "" }).events;
  const [calling] = claude({ type: "tool_use", id: "a", name: "write" }).events;
  const [text] = claudeSays("Half").events;
  for (const [events, seconds] of [
    [[thinking], 3],
    [[calling], 3],
    [[thinking, closed], 0.5],
    [[text], 0.5],
  ]) {
    assert.match(await errorAfter(events), new RegExp(`sent nothing for ${seconds} s`));
  }
});
