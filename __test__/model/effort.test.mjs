// Effort, in the form and the range that each model takes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openSession } from "@open-gitagent/gitagent";
import { agent, gitagent, setEnv } from "../support/machine.mjs";
import { call, chunk, refuse, say, serveModel } from "../support/model.mjs";
import { serveOllama } from "../support/ollama.mjs";
import { contents, prompts, run, runOn } from "../support/run.mjs";
import { claudeSays, gemini, outputText, responses } from "../support/wires.mjs";

const ADAPTIVE = { type: "adaptive", display: "summarized" };
const HIGH = { "agent.yaml": "name: a\nmodel: {constraints: {effort: high}}\n" };
const levels = (requests) => requests.map((request) => request.reasoning_effort);
const first = async (t, model, reply, options) =>
  (await runOn(t, model, [reply], options)).requests[0];

test("Chat Completions gets the nearest level that the model has", async (t) => {
  for (const [model, effort, sent] of [
    ["test:m", "low", { reasoning_effort: "low" }],
    ["groq:openai/gpt-oss-120b", "max", { reasoning_effort: "high" }],
    ["moonshotai:kimi-k3", "max", { reasoning_effort: "max" }],
    [
      "deepseek:deepseek-flash",
      "medium",
      { reasoning_effort: "high", thinking: { type: "enabled" } },
    ],
    ["openrouter:openai/gpt-5.1", "medium", { reasoning: { effort: "medium" } }],
  ]) {
    const request = await first(t, model, say("Hi"), { effort });
    for (const key of ["reasoning_effort", "reasoning", "thinking"])
      assert.deepEqual(request[key], sent[key], `${model} ${key}`);
  }
});

test("Responses gets a level and is asked for a summary", async (t) => {
  const { url, requests } = await serveModel(t, () => responses(outputText("Hi")));
  setEnv(t, { OPENAI_BASE_URL: url });
  for (const id of ["gpt-5.1", "gpt-5.2", "gpt-6.1-terra"])
    await run(t, [], { model: `openai:${id}`, effort: "max" });
  assert.deepEqual(
    requests.map(({ reasoning }) => reasoning),
    ["high", "xhigh", "max"].map((effort) => ({ effort, summary: "auto" })),
  );
});

test("Claude gets a level from 4.6 on, and before that a budget below its limit", async (t) => {
  const hi = claudeSays("Hi");
  const newer = await first(t, "anthropic:claude-opus-4-6", hi, { effort: "max" });
  assert.deepEqual([newer.thinking, newer.output_config], [ADAPTIVE, { effort: "max" }]);

  const older = (constraints) =>
    runOn(t, "anthropic:claude-haiku-4-5", [hi], { effort: "high", constraints });
  const { requests, warnings } = await older({ maxTokens: 4000, temperature: 0 });
  assert.deepEqual(requests[0].thinking, { type: "enabled", budget_tokens: 3000 });
  assert.deepEqual([requests[0].output_config, requests[0].temperature], [undefined, undefined]);
  assert.match(warnings.join(), /does not take temperature/);

  const cramped = await older({ maxTokens: 500 });
  assert.equal(cramped.requests[0].thinking, undefined);
  assert.match(cramped.warnings.join(), /effort with so low a max_tokens/);
});

test("Gemini gets a level from 3 on, and before that a budget", async (t) => {
  for (const [id, sent] of [
    ["gemini-3.8-flash", { thinkingLevel: "HIGH" }],
    ["gemini-2.5-flash", { thinkingBudget: 24_576 }],
  ]) {
    const request = await first(t, `google:${id}`, gemini({ text: "Hi" }), { effort: "max" });
    assert.deepEqual(request.generationConfig.thinkingConfig, { includeThoughts: true, ...sent });
  }
});

test("Converse gets the fields of the model's maker", async (t) => {
  const { url, requests } = await serveModel(t, () => refuse(401, "No"));
  setEnv(t, { AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url, AWS_BEARER_TOKEN_BEDROCK: "key" });
  for (const [id, sent] of Object.entries({
    "global.anthropic.claude-sonnet-4-6": { thinking: ADAPTIVE, output_config: { effort: "low" } },
    "anthropic.claude-haiku-4-5-20251001-v1:0": {
      thinking: { type: "enabled", budget_tokens: 2048 },
    },
    "amazon.nova-2-lite-v1:0": { reasoningConfig: { type: "enabled", maxReasoningEffort: "low" } },
    "global.openai.gpt-6.1-terra": { reasoning: { effort: "low" } },
    "global.zai.glm-5.3": { reasoning_effort: "low" },
    "amazon.nova-lite-v1:0": undefined,
  })) {
    await run(t, [], { model: `bedrock:${id}`, effort: "low" });
    assert.deepEqual(requests.at(-1).additionalModelRequestFields, sent, id);
  }
});

test("Ollama gets it as think", async (t) => {
  const { url, chats } = await serveOllama(t, () => ({ content: "Hi" }));
  await run(t, [], { model: `ollama:m@${url}`, effort: "medium" });
  assert.equal(chats[0].think, "medium");
});

test("a model with no such setting gets one warning", async (t) => {
  const options = () => ({ effort: "high", prompt: prompts("one", "two") });
  const known = await runOn(t, "openai:gpt-4o", [say("A"), say("B")], options());
  assert.deepEqual(levels(known.requests), [undefined, undefined]);
  assert.match(known.warnings.join("\n"), /^openai:gpt-4o does not take effort.*$/);
  for (const cause of ["Unknown parameter: reasoning_effort", '"m" does not support thinking']) {
    const found = await runOn(t, "test:m", [refuse(400, cause), say("A"), say("B")], options());
    assert.deepEqual(levels(found.requests), ["high", undefined, undefined]);
    assert.match(found.warnings.join("\n"), /^test:m does not take effort.*$/);
  }
});

test("the option wins over agent.yaml, and sub-agents keep their own", async (t) => {
  const dir = agent({
    ...HIGH,
    "agents/plain.md": "Help.",
    "agents/quick.md": "---\nmodel: {constraints: {effort: low}}\n---\nHelp.",
  });
  const ask = (name) => [call("delegate", { agent: name, task: "Look" }), say("Seen")];
  const script = [...ask("plain"), ...ask("quick"), say("Done")];
  const { requests } = await run(t, script, { dir, effort: "medium" });
  assert.deepEqual(levels(requests), ["medium", undefined, "medium", "low", "medium"]);
});

test("setEffort changes later requests, and a level that does not exist is refused", async (t) => {
  const { model, requests } = await serveModel(t, () => say("Hi"));
  const session = await openSession({ model, dir: agent(HIGH) });
  t.after(() => session.close());
  await session.prompt("one");
  await session.setEffort("low");
  await assert.rejects(session.setEffort("huge"), /low, medium, high or max/);
  await session.prompt("two");
  await session.setEffort(null);
  await session.prompt("three");
  assert.deepEqual(levels(requests), ["high", "low", undefined]);
  const { messages } = await run(t, [], { effort: "huge" });
  assert.match(contents(messages, "error")[0], /effort.*low, medium, high or max/);
});

test("--effort and /effort set it, and thinking is shown only while it is set", async (t) => {
  const thinks = (reasoning) => ({ events: [chunk({ reasoning }), ...say("Hi").events] });
  const { model, requests } = await serveModel(t, ["Alpha", "Beta\nGamma", "Delta"].map(thinks));
  const { stdout, stderr } = await gitagent(["-m", model, "--effort", "low"], {
    cwd: agent(),
    input: "/effort\none\n/effort high\ntwo\n/effort huge\n/effort default\nthree\n",
  });
  assert.deepEqual(levels(requests), ["low", "high", undefined]);
  assert.match(stdout, /The effort is low\.[\s\S]*is high\.[\s\S]*is the model's default\./);
  assert.match(stderr, /Alpha[\s\S]*Beta\nGamma[\s\S]*\/effort takes low/);
  assert.doesNotMatch(stdout + stderr, /Delta/);
});
