// Traces and metrics, as a collector receives them.

import assert from "node:assert/strict";
import { once } from "node:events";
import { hostname } from "node:os";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import {
  initTelemetry,
  isTelemetryEnabled,
  query,
  shutdownTelemetry,
  tool,
} from "@open-gitagent/gitagent";
import api from "@opentelemetry/api";
import sdk from "@opentelemetry/sdk-trace-node";
import { serveCollector } from "../support/collector.mjs";
import { agent, gitagent, program, ROOT, setEnv, until } from "../support/machine.mjs";
import { call, calls, refuse, say, serveModel, stall } from "../support/model.mjs";
import { collect, gate, outline, run, start } from "../support/run.mjs";

const SESSION = "gitagent.agent.session";
const CHAT = "gen_ai.chat";
const TOOL = "gitagent.tool.execute";
const [TRACE_ID, SPAN_ID] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
const TRACEPARENT = `00-${TRACE_ID}-${SPAN_ID}-01`;

const names = (spans) => spans.map(({ name }) => name).sort();
const jsonLines = (text) =>
  text
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));

/** What a collector has once `work` is done and telemetry is shut down. */
async function observe(t, work, options) {
  const collector = await serveCollector(t);
  await initTelemetry({ exporterEndpoint: collector.url, ...options });
  try {
    return Object.assign(collector, { result: await work(collector) });
  } finally {
    await shutdownTelemetry();
  }
}

function hostProvider() {
  const exporter = new sdk.InMemorySpanExporter();
  const spanProcessors = [new sdk.SimpleSpanProcessor(exporter)];
  return { exporter, provider: new sdk.NodeTracerProvider({ spanProcessors }) };
}

/** Starts the command line with a collector named in its environment. */
async function command(t, script, args, { env, files, answer, input } = {}) {
  const [collector, server] = [await serveCollector(t, answer), await serveModel(t, script)];
  const ended = gitagent(["--model", server.model, ...args], {
    cwd: agent(files?.(collector)),
    env: env ? env(collector) : { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url },
    input,
  });
  return { collector, ended, requests: server.requests };
}

/** Runs a program that has `options` for a query, and a collector named in its environment. */
async function script(t, replies, source, { env, answer } = {}) {
  const [collector, { model }] = [await serveCollector(t, answer), await serveModel(t, replies)];
  const options = JSON.stringify({ prompt: "Go", model, dir: agent() });
  const ended = await program(`const options = ${options}; (async () => { ${source} })();`, {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, ...env },
  });
  return { collector, ...ended };
}

for (const [protocol, type] of [
  ["", "application/json"],
  ["http/protobuf", "application/x-protobuf"],
]) {
  test(`a query gives its four kinds of span and six metrics, as ${type}`, async (t) => {
    setEnv(t, { OTEL_EXPORTER_OTLP_PROTOCOL: protocol });
    let askedAt;
    const first = () => {
      askedAt = Date.now();
      return call("echo");
    };
    const { url, requests } = await serveModel(t, [first, say("Done")]);
    setEnv(t, { OPENAI_BASE_URL: url });
    const tools = [tool("echo", "", {}, async () => "ok")];
    const got = await observe(t, async () => {
      const q = query({ prompt: "Go", model: "openai:gpt-4o", dir: agent(), tools });
      await collect(q);
      return q;
    });
    assert.deepEqual(got.urls(), ["/v1/metrics", "/v1/traces"]);
    assert.ok(got.exports.every(({ headers }) => headers["content-type"] === type));
    assert.deepEqual(
      got.spans.map(({ name, kind, status }) => `${name} ${kind} ${status}`),
      [
        "POST CLIENT UNSET",
        `${CHAT} CLIENT UNSET`,
        `${TOOL} INTERNAL OK`,
        "POST CLIENT UNSET",
        `${CHAT} CLIENT UNSET`,
        `${SESSION} INTERNAL UNSET`,
      ],
    );
    const [post, chat, used, , , session] = got.spans;
    assert.equal(session.parent, undefined);
    for (const span of got.spans.slice(0, -1)) {
      assert.deepEqual([span.trace, span.parent], [session.trace, session.id]);
    }

    const cost = got.result.costs().totalCostUsd;
    const { "gitagent.session.duration_ms": duration, ...rest } = session.attributes;
    assert.ok(cost > 0 && duration > 0);
    assert.deepEqual(rest, { "gitagent.entry": "sdk", "gitagent.cost_usd": cost });
    assert.deepEqual(chat.attributes, {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "openai",
      "gen_ai.usage.cache_read.input_tokens": 0,
      "gen_ai.usage.cache_creation.input_tokens": 0,
      "gen_ai.system": "openai",
      "gen_ai.request.model": "gpt-4o",
      "gen_ai.response.finish_reasons": ["toolUse"],
      "gen_ai.usage.input_tokens": 10,
      "gen_ai.usage.output_tokens": 5,
      "gitagent.cost_usd": cost / 2,
    });
    assert.ok(chat.start <= post.start && post.start < (askedAt + 1) * 1e6 && post.end <= chat.end);
    const { toolCallId } = got.result.messages().find(({ type }) => type === "tool_use");
    assert.deepEqual(used.attributes, {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": "echo",
      "gen_ai.tool.call.id": toolCallId,
      "tool.name": "echo",
      "tool.call_id": toolCallId,
      "tool.status": "ok",
    });
    assert.deepEqual(post.attributes, {
      "http.request.method": "POST",
      "url.full": `${url}/chat/completions`,
      "url.path": "/v1/chat/completions",
      "url.scheme": "http",
      "server.address": "127.0.0.1",
      "server.port": Number(new URL(url).port),
      "http.response.status_code": 200,
    });
    assert.equal(requests[0].headers.traceparent, `00-${post.trace}-${post.id}-01`);

    const gpt =
      "gen_ai.operation.name=chat gen_ai.provider.name=openai gen_ai.request.model=gpt-4o gen_ai.system=openai";
    assert.deepEqual(got.metrics, {
      "gitagent.tool.calls": { type: "counter", "tool.name=echo": 1 },
      "gitagent.tool.duration_ms": { type: "histogram ms", "tool.name=echo": 1 },
      "gitagent.session.duration_ms": { type: "histogram ms", "gitagent.entry=sdk": 1 },
      "gitagent.session.cost_usd": { type: "counter", "gitagent.entry=sdk": cost },
      "gen_ai.client.token.usage": {
        type: "counter",
        [`${gpt} gen_ai.token.type=input`]: 20,
        [`${gpt} gen_ai.token.type=output`]: 10,
      },
      "gen_ai.client.operation.duration": { type: "histogram ms", [gpt]: 2 },
    });
  });
}

test("overlapping queries each keep their own spans, under the host's active span", async (t) => {
  const { provider } = hostProvider();
  provider.register();
  t.after(() => [api.context, api.trace, api.propagation].map((part) => part.disable()));
  setEnv(t, { TRACEPARENT });
  const [allInside, count] = [gate(), 8];
  let inside = 0;
  const meet = async () => {
    if (++inside === count) allInside.open("ok");
    return allInside;
  };
  const one = (_, index) =>
    api.trace.getTracer("host").startActiveSpan("request", async (span) => {
      const tools = [tool(`t${index}`, "", {}, meet)];
      await run(t, [call(`t${index}`), say("Done")], { tools });
      return span.spanContext();
    });
  const got = await observe(t, () => Promise.all(Array.from({ length: count }, one)));
  got.result.forEach(({ traceId, spanId }, index) => {
    const spans = got.spans.filter(({ trace }) => trace === traceId);
    const session = spans.pop();
    assert.deepEqual([session.name, session.parent], [SESSION, spanId]);
    assert.deepEqual(names(spans), ["POST", "POST", CHAT, CHAT, TOOL]);
    assert.ok(spans.every(({ parent }) => parent === session.id));
    assert.equal(spans.find(({ name }) => name === TOOL).attributes["tool.name"], `t${index}`);
  });
  assert.equal("gitagent.session.cost_usd" in got.metrics, false);
});

test("TRACEPARENT is joined and obeyed, unless it is malformed", async (t) => {
  setEnv(t, { TRACEPARENT, TRACESTATE: "vendor=a" });
  const joined = await observe(t, () => run(t, [say("Hi")]));
  const [session] = joined.named(SESSION);
  assert.deepEqual([session.trace, session.parent], [TRACE_ID, SPAN_ID]);
  assert.equal(joined.result.requests[0].headers.tracestate, "vendor=a");

  process.env.TRACEPARENT = TRACEPARENT.replace(/1$/, "0");
  const unsampled = await observe(t, () => run(t, [say("Hi")]));
  assert.deepEqual(unsampled.urls(), ["/v1/metrics"]);
  assert.match(
    unsampled.result.requests[0].headers.traceparent,
    new RegExp(`^00-${TRACE_ID}-.*-00$`),
  );

  process.env.TRACEPARENT = "00-nonsense";
  assert.equal((await observe(t, () => run(t, [say("Hi")]))).named(SESSION)[0].parent, undefined);
});

test("a failed call says how it failed, and no text of the run is exported", async (t) => {
  const tools = [
    tool("throws", "", {}, async () => {
      throw new Error("PRIVATE thrown");
    }),
  ];
  const preToolUse = ({ toolName }) =>
    toolName === "write" ? { action: "block", reason: "PRIVATE reason" } : { action: "allow" };
  const wanted = calls(
    ["cli", { command: "echo PRIVATE output; exit 3" }],
    ["cli", { command: "echo PRIVATE; sleep 300", timeout: 0.05 }],
    ["read", { path: "PRIVATE.txt" }],
    ["throws"],
    ["write", { path: "f", content: "PRIVATE" }],
    ["PRIVATE_unknown"],
    ["read", {}],
  );
  const options = { prompt: "PRIVATE", systemPrompt: "PRIVATE", tools, hooks: { preToolUse } };
  const got = await observe(t, () => run(t, [wanted, say("PRIVATE")], options));
  assert.deepEqual(
    got.named(TOOL).map(({ attributes }) => attributes["tool.error_message"]),
    [
      "The command exited with code 3",
      "The command timed out",
      "The tool reported an error",
      "The tool reported an error",
      "The call was blocked",
    ],
  );
  for (const { status, attributes } of got.named(TOOL)) {
    assert.deepEqual([status, attributes["tool.status"]], ["ERROR", "error"]);
  }
  assert.doesNotMatch(got.raw, /PRIVATE/);
});

test("a failed reply is one chat span over all its requests, masked and cut", async (t) => {
  const secret = "sk-0123456789abcdef";
  setEnv(t, { MY_KEY: secret });
  const replies = [
    refuse(429, "Slow down", { "retry-after": "0" }),
    refuse(401, `${secret} ${"é".repeat(250)}`),
  ];
  const got = await observe(t, () => run(t, replies));
  assert.deepEqual(
    got
      .named("POST")
      .map(({ status, attributes }) => [status, attributes["http.response.status_code"]]),
    [
      ["ERROR", 429],
      ["ERROR", 401],
    ],
  );
  const { errorMessage } = got.result.messages.find(({ type }) => type === "assistant");
  assert.deepEqual(
    got
      .named(CHAT)
      .map((it) => [it.status, it.message, it.attributes["gen_ai.response.finish_reasons"]]),
    [["ERROR", errorMessage.slice(0, 200), ["error"]]],
  );
  assert.equal(got.named(SESSION)[0].status, "UNSET");
  assert.equal(got.raw.includes(secret), false);
  assert.equal("gen_ai.client.token.usage" in got.metrics, false);
});

test("a provider that cannot be reached gives error spans with no status code", async (t) => {
  const { model, close } = await serveModel(t, []);
  const got = await observe(t, async () => {
    close();
    const q = query({ prompt: "Go", model, dir: agent() });
    for await (const { subtype } of q) if (subtype === "retry") q.abort();
  });
  const [{ status, message, attributes }] = got.named("POST");
  assert.deepEqual([status, "http.response.status_code" in attributes], ["ERROR", false]);
  assert.match(message, /cannot connect/);
});

test("a session has one span, however it ends", async (t) => {
  const got = await observe(t, async () => {
    await run(t, [], { hooks: { onSessionStart: () => ({ action: "block" }) } });
    await run(t, [], { dir: `${agent()}/missing` });
    await run(t, [], { maxTurns: -1 });
    const streaming = await start(t, [stall("Half")]);
    for await (const { type } of streaming.q) if (type === "delta") break;
    const running = gate();
    const tools = [tool("hangs", "", {}, () => new Promise(() => running.open()))];
    const { q } = await start(t, [call("hangs")], { tools });
    await running;
    await q.return();
  });
  assert.equal(got.named(SESSION).length, 5);
  assert.deepEqual(got.named(CHAT)[0].attributes["gen_ai.response.finish_reasons"], ["aborted"]);
  assert.equal(got.named(TOOL)[0].attributes["tool.error_message"], "Operation aborted");
});

test("it is on between init and shutdown, which a running query outlives", async (t) => {
  await shutdownTelemetry();
  assert.equal(isTelemetryEnabled(), false);
  assert.equal((await run(t, [say("Hi")])).requests[0].headers.traceparent, undefined);

  const [first, second] = [await serveCollector(t), await serveCollector(t)];
  const [asked, answer] = [gate(), gate()];
  setEnv(t, { GITAGENT_OTEL_ENABLED: "false" });
  await initTelemetry({ exporterEndpoint: first.url });
  await initTelemetry({ exporterEndpoint: second.url });
  assert.equal(isTelemetryEnabled(), true);
  const { q } = await start(t, [() => asked.open() ?? answer]);
  await asked;
  shutdownTelemetry();
  assert.equal(isTelemetryEnabled(), false);
  await shutdownTelemetry();
  assert.deepEqual(names(first.spans), ["POST", CHAT, SESSION]);

  await initTelemetry({ exporterEndpoint: second.url });
  answer.open(say("Hi"));
  assert.deepEqual(outline(await collect(q)), ["session_start", "assistant:stop", "session_end"]);
  await run(t, [say("Hi")]);
  await shutdownTelemetry();
  assert.deepEqual([first.spans.length, second.spans.length], [3, 3]);
});

test("options win over variables", async (t) => {
  const other = await serveCollector(t);
  setEnv(t, {
    OTEL_EXPORTER_OTLP_ENDPOINT: other.url,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: other.url,
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=env,x-other=env",
    OTEL_SERVICE_NAME: "env",
    OTEL_SERVICE_VERSION: "0",
    OTEL_RESOURCE_ATTRIBUTES: "zone=env,kept=a%2Cb",
  });
  const given = { zone: "eu", count: 3, share: 0.5, live: true };
  const got = await observe(t, () => run(t, [say("Hi")]), {
    serviceName: "shop",
    serviceVersion: "1.2",
    headers: { "X-Team": "a%20b" },
    resourceAttributes: { ...given, "service.name": "loses" },
    enableMetrics: false,
  });
  assert.deepEqual([got.urls(), other.urls()], [["/v1/traces"], []]);
  const { headers } = got.exports[0];
  assert.deepEqual([headers["x-team"], headers["x-other"]], ["a%20b", undefined]);
  const [resource] = got.resources;
  assert.deepEqual(resource, {
    ...resource,
    ...given,
    kept: "a,b",
    "service.name": "shop",
    "service.version": "1.2",
    "host.name": hostname(),
    "process.pid": process.pid,
  });
});

test("each signal may have its own address and headers, and a URL its login", async (t) => {
  const own = await serveCollector(t);
  const work = () => run(t, [say("Hi")]);
  setEnv(t, {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${own.url.replace("//", "//me:p%40ss@")}/otlp/`,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${own.url}/spans`,
    OTEL_EXPORTER_OTLP_TRACES_HEADERS: "Authorization=Bearer%20a==, x-b = c d,",
  });
  await observe(t, work, { exporterEndpoint: undefined });
  assert.deepEqual(
    own.exports.map(({ url, headers }) => [url, headers.authorization, headers["x-b"]]).sort(),
    [
      ["/otlp/v1/metrics", `Basic ${btoa("me:p@ss")}`, undefined],
      ["/spans", "Bearer a==", "c d"],
    ],
  );
  assert.equal(own.resources[0]["service.name"], "gitagent");
  assert.equal("service.version" in own.resources[0], false);
});

for (const [variables, urls] of [
  [{ OTEL_TRACES_SAMPLER: "always_off" }, ["/v1/metrics"]],
  [
    { OTEL_TRACES_SAMPLER: "traceidratio", OTEL_TRACES_SAMPLER_ARG: "0", TRACEPARENT },
    ["/v1/metrics"],
  ],
  [{ OTEL_TRACES_SAMPLER: "ParentBased_Always_Off", TRACEPARENT }, ["/v1/metrics", "/v1/traces"]],
  [{ OTEL_TRACES_EXPORTER: "none" }, ["/v1/metrics"]],
  [{ OTEL_METRICS_EXPORTER: "none" }, ["/v1/traces"]],
  [{ OTEL_SDK_DISABLED: "true" }, []],
]) {
  test(`${Object.entries(variables)[0].join("=")} applies`, async (t) => {
    setEnv(t, variables);
    assert.deepEqual((await observe(t, () => run(t, [say("Hi")]))).urls(), urls);
  });
}

test("exports also go out while the program runs, and a busy collector is asked again", async (t) => {
  setEnv(t, { OTEL_BSP_SCHEDULE_DELAY: "10", OTEL_METRIC_EXPORT_INTERVAL: "10" });
  let refusals = 1;
  const busy = await serveCollector(t, ({ url }) =>
    url === "/v1/traces" && refusals-- > 0 ? 503 : 200,
  );
  const work = async () => {
    await run(t, [say("Hi")]);
    await until(() => busy.spans.length === 3 && busy.metrics["gitagent.session.duration_ms"]);
  };
  await observe(t, work, { exporterEndpoint: busy.url });
  assert.deepEqual(names(busy.spans), ["POST", CHAT, SESSION]);
});

test("_testProvider has the spans when the query ends, and nothing is exported", async (t) => {
  const { provider, exporter } = hostProvider();
  const work = async () => {
    const { requests } = await run(t, [call("read", { path: "none" }), say("Hi")]);
    const spans = exporter.getFinishedSpans();
    assert.deepEqual(
      spans.map(({ name, kind, status }) =>
        [name, api.SpanKind[kind], api.SpanStatusCode[status.code]].join(" "),
      ),
      [
        "POST CLIENT UNSET",
        `${CHAT} CLIENT UNSET`,
        `${TOOL} INTERNAL ERROR`,
        "POST CLIENT UNSET",
        `${CHAT} CLIENT UNSET`,
        `${SESSION} INTERNAL UNSET`,
      ],
    );
    const session = spans.at(-1);
    const { traceId, spanId } = session.spanContext();
    assert.equal(session.parentSpanContext, undefined);
    assert.equal(session.instrumentationScope.name, "gitagent");
    for (const span of spans.slice(0, -1)) {
      assert.deepEqual(
        [span.spanContext().traceId, span.parentSpanContext.spanId],
        [traceId, spanId],
      );
    }
    assert.deepEqual(spans[1].attributes["gen_ai.response.finish_reasons"], ["toolUse"]);
    assert.equal(spans[1].attributes["gen_ai.usage.input_tokens"], 10);
    assert.equal(
      requests[0].headers.traceparent,
      `00-${traceId}-${spans[0].spanContext().spanId}-01`,
    );
  };
  assert.deepEqual((await observe(t, work, { _testProvider: provider })).exports, []);

  const broken = { getTracer: () => ({ startSpan: () => assert.fail("Broken") }) };
  const { result } = await observe(t, () => run(t, [say("Hi")]), { _testProvider: broken });
  assert.deepEqual(outline(result.messages), ["session_start", "assistant:stop", "session_end"]);
});

test("a worker's queries are recorded, and its exit leaves telemetry on", async (t) => {
  const { model } = await serveModel(t, [say("Hi")]);
  const source = `(async () => {
    for await (const _ of require(${JSON.stringify(ROOT)}).query(${JSON.stringify({ prompt: "Go", model, dir: agent() })}));
  })()`;
  await observe(t, async (collector) => {
    await once(new Worker(source, { eval: true }), "exit");
    assert.deepEqual(names(collector.spans), ["POST", CHAT, SESSION]);
    assert.equal(isTelemetryEnabled(), true);
  });
});

test("a setting that cannot work is one line on stderr, and telemetry stays off", async () => {
  const cases = [
    [{ exporterEndpoint: "localhost:4318" }, "exporterEndpoint must be an http:// or https:// URL"],
    [{ headers: { a: "b\nc" } }, "headers has a control character in the value of a"],
    [{ resourceAttributes: { a: [] } }, "resourceAttributes.a must be a string, number or boolean"],
    [{ serviceName: 5 }, "serviceName: invalid type: integer `5`, expected a string"],
    [{ _testProvider: {} }, "_testProvider must be a tracer provider"],
  ];
  const { code, stdout, stderr } = await program(`(async () => {
    for (const [options] of ${JSON.stringify(cases)}) await sdk.initTelemetry(options);
    console.log(sdk.isTelemetryEnabled());
  })()`);
  assert.deepEqual([code, stdout], [0, "false\n"]);
  assert.equal(stderr, cases.map(([, cause]) => `[telemetry] init failed: ${cause}\n`).join(""));
});

for (const [how, reply, step, status] of [
  ["its event loop drains", say("Hi"), "", 0],
  ["it exits in mid-reply", stall("Hi"), "process.exit(7)", 7],
  [
    "it exits without awaiting the shutdown",
    stall("Hi"),
    "{ sdk.shutdownTelemetry(); process.exit(7); }",
    7,
  ],
  ["it throws", stall("Hi"), "throw new Error()", 1],
]) {
  const source = `await sdk.initTelemetry(); for await (const { type } of sdk.query(options)) if (type === "delta") ${step};`;
  test(`a program is flushed when ${how}`, async (t) => {
    const { collector, code } = await script(t, [reply], source);
    assert.deepEqual([code, names(collector.spans)], [status, ["POST", CHAT, SESSION]]);
    assert.equal(collector.metrics["gitagent.session.duration_ms"]["gitagent.entry=sdk"], 1);
    const env = { OTEL_TRACES_EXPORTER: "console", OTEL_EXPORTER_OTLP_ENDPOINT: "" };
    const { stdout } = await script(t, [reply], source, { env });
    assert.deepEqual(names(jsonLines(stdout)), ["POST", CHAT, SESSION]);
  });
}

test("a collector that hangs or hangs up costs one warning, and the program still ends", async (t) => {
  const source = "await sdk.initTelemetry(); for await (const _ of sdk.query(options));";
  const patient = { OTEL_EXPORTER_OTLP_TIMEOUT: "3600000" };
  const hung = await script(t, [say("Hi")], source, { env: patient, answer: () => undefined });
  const warning = `[telemetry] export to ${hung.collector.url}/v1/traces failed: no answer in time\n`;
  assert.deepEqual([hung.code, hung.stderr], [0, warning]);

  const answer = (request) => void request.socket.destroy();
  const { code, stdout, stderr } = await (await command(t, [say("Hi")], ["Go"], { answer })).ended;
  assert.deepEqual([code, stdout], [0, "Hi\n"]);
  assert.equal(stderr.match(/^\[telemetry\] export to .* failed: /gm).length, 1);
});

test("only initTelemetry starts its threads", { skip: process.platform !== "linux" }, async (t) => {
  const { stdout } = await script(
    t,
    () => say("Hi"),
    `
    const fs = require("fs");
    const name = (id) => { try { return fs.readFileSync("/proc/self/task/" + id + "/comm", "utf8"); } catch {} };
    const count = async () => {
      for await (const _ of sdk.query(options));
      console.log(fs.readdirSync("/proc/self/task").filter((id) => /^OpenTelemetry/.test(name(id))).length);
    };
    await count();
    await sdk.initTelemetry();
    await count();`,
  );
  assert.equal(stdout, "0\n2\n");
});

test("the command line takes its settings from .env, and never exports its arguments", async (t) => {
  const files = ({ url }) => ({
    ".env": `OTEL_EXPORTER_OTLP_ENDPOINT=${url}\r\nOTEL_EXPORTER_OTLP_HEADERS=x-a=file\r\nOTEL_TRACES_SAMPLER=always_on\r\nOTEL_SERVICE_NAME=file\r\n`,
  });
  const env = () => ({
    OTEL_EXPORTER_OTLP_HEADERS: "x-a=shell,x-b=shell",
    OTEL_TRACES_SAMPLER: "always_off",
    OTEL_SERVICE_NAME: "shell",
    TRACEPARENT,
  });
  const { collector, ended } = await command(t, [say("Hi")], ["-d", ".", "PRIVATE prompt"], {
    files,
    env,
  });
  const { code, stdout, stderr } = await ended;
  assert.deepEqual([code, stdout, stderr.includes("[telemetry]")], [0, "Hi\n", false]);
  const [{ parent, attributes }] = collector.named(SESSION);
  assert.deepEqual([parent, attributes["gitagent.entry"]], [SPAN_ID, "cli"]);
  const { headers } = collector.exports[0];
  assert.deepEqual([headers["x-a"], headers["x-b"]], ["file", undefined]);
  assert.equal(collector.resources[0]["service.name"], "file");
  assert.doesNotMatch(collector.raw, /PRIVATE/);
});

test("the turns of a REPL share one session span", async (t) => {
  const { collector, ended } = await command(t, [say("A"), say("B")], [], { input: "one\ntwo\n" });
  await ended;
  assert.deepEqual(names(collector.spans), ["POST", "POST", CHAT, CHAT, SESSION]);
});

for (const [signal, status] of [
  ["SIGINT", 130],
  ["SIGTERM", 143],
  ["SIGHUP", 129],
  [undefined, 1],
]) {
  test(`the command line flushes after ${signal ?? "a failure"}`, async (t) => {
    const { collector, ended, requests } = await command(
      t,
      [signal ? stall("Hi") : refuse(401, "No")],
      ["Go"],
    );
    await until(() => requests.length > 0);
    if (signal) ended.child.kill(signal);
    assert.equal((await ended).code, status);
    assert.deepEqual(names(collector.spans), ["POST", CHAT, SESSION]);
    assert.equal(collector.metrics["gitagent.session.duration_ms"]["gitagent.entry=cli"], 1);
  });
}

test("GITAGENT_OTEL_ENABLED=false keeps it off, and a bad setting does not stop the run", async (t) => {
  for (const [more, line, count] of [
    [{ GITAGENT_OTEL_ENABLED: "false" }, undefined, 0],
    [
      { OTEL_EXPORTER_OTLP_HEADERS: "token" },
      "init failed: OTEL_EXPORTER_OTLP_HEADERS must have the form name=value,name=value",
      0,
    ],
    [
      { OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" },
      "OTEL_EXPORTER_OTLP_PROTOCOL is ignored: expected http/json or http/protobuf",
      3,
    ],
  ]) {
    const env = ({ url }) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: url, ...more });
    const { collector, ended } = await command(t, [say("Hi")], ["Go"], { env });
    const { stdout, stderr } = await ended;
    const lines = stderr.match(/(?<=^\[telemetry\] ).*/gm);
    assert.deepEqual(
      [stdout, lines, collector.spans.length],
      ["Hi\n", line ? [line] : null, count],
    );
  }
});

test("console spans go to stdout, but not with --json", async (t) => {
  const env = () => ({ OTEL_TRACES_EXPORTER: "console" });
  const plain = await (await command(t, [say("Hi")], ["Go"], { env })).ended;
  assert.match(plain.stdout, /^Hi$/m);
  assert.deepEqual(names(jsonLines(plain.stdout)), ["POST", CHAT, SESSION]);
  assert.doesNotMatch(plain.stderr, /\[telemetry\]/);
  const json = await (await command(t, [say("Hi")], ["--json", "Go"], { env })).ended;
  assert.ok(jsonLines(json.stdout).every(({ type }) => type));
  assert.deepEqual(names(jsonLines(json.stderr)), ["POST", CHAT, SESSION]);
});

test("exports go through the proxy that the variables name", async (t) => {
  const env = ({ url }) => ({
    OTEL_EXPORTER_OTLP_ENDPOINT: "http://collector.invalid",
    HTTP_PROXY: url,
  });
  const { collector, ended } = await command(t, [say("Hi")], ["Go"], { env });
  await ended;
  assert.deepEqual(collector.urls(), [
    "http://collector.invalid/v1/metrics",
    "http://collector.invalid/v1/traces",
  ]);
});

test("a sub-agent's session is a child of the call that started it", async (t) => {
  const script = [call("delegate", { agent: "a", task: "Go" }), say("Inner"), say("Outer")];
  const collector = await observe(t, () =>
    run(t, script, { dir: agent({ "agents/a.md": "Helps" }) }),
  );
  const [delegation] = collector.named(TOOL);
  const sessions = collector.named(SESSION);
  const inner = sessions.find(({ parent }) => parent === delegation.id);
  assert.deepEqual(
    [sessions.length, collector.named(CHAT).filter(({ parent }) => parent === inner.id).length],
    [2, 1],
  );
});

test("a chat's span has the conventions' operation, provider and cached tokens", async (t) => {
  const usage = {
    prompt_tokens: 1000,
    completion_tokens: 5,
    prompt_tokens_details: { cached_tokens: 900 },
  };
  const events = say("Hi").events.map((event) => (event.usage ? { ...event, usage } : event));
  const { model } = await serveModel(t, [{ events }], "xai:m");
  const got = await observe(t, () => collect(query({ prompt: "Go", dir: agent(), model })));
  const { attributes } = got.named(CHAT)[0];
  const wanted = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "x_ai",
    "gen_ai.system": "xai",
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.cache_read.input_tokens": 900,
    "gen_ai.usage.cache_creation.input_tokens": 0,
  };
  assert.deepEqual(attributes, { ...attributes, ...wanted });
});

test("a signal's own endpoint turns on that signal, and no other", async (t) => {
  for (const signal of ["traces", "metrics"]) {
    const name = `OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_ENDPOINT`;
    const env = ({ url }) => ({ [name]: `${url}/v1/${signal}` });
    const { collector, ended } = await command(t, [say("Hi")], ["Go"], { env });
    assert.doesNotMatch((await ended).stderr, /telemetry/);
    assert.deepEqual(collector.urls(), [`/v1/${signal}`]);
  }
});
