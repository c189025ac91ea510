// `providerOptions` and `headers`, which go to the preferred model's provider and to no other.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, setEnv } from "../support/machine.mjs";
import { call, dialogue, refuse, say, serveModel } from "../support/model.mjs";
import { contents, journal, run } from "../support/run.mjs";

const VALUE = "r0ute-7f3a9c41d2";
const OPTIONS = { providerOptions: { seed: 7 }, headers: { "X-Route": VALUE } };
const WRITTEN = `providerOptions: {seed: 7}, headers: {X-Route: ${VALUE}}`;
const withModel = (keys, files) => agent({ "agent.yaml": `name: a\nmodel: {${keys}}\n`, ...files });
const sent = (requests) => requests.map(({ seed, headers }) => [seed, headers["x-route"]]);
const NOTHING = [undefined, undefined];

test("options are merged deeply, the query's over the agent's", async (t) => {
  const dir = withModel("provider_options: {route: {a: 1, b: 1}}, headers: {X-A: 1, X-B: 1}");
  const { requests, messages } = await run(t, [say("Hi")], {
    dir,
    providerOptions: { route: { b: 2 }, stream_options: { more: true }, messages: [], tools: null },
    headers: { "x-b": "2" },
  });
  const [{ route, stream_options, tools, headers }] = requests;
  assert.deepEqual(route, { a: 1, b: 2 });
  assert.deepEqual([stream_options, tools], [{ include_usage: true, more: true }, undefined]);
  assert.deepEqual([headers["x-a"], headers["x-b"]], ["1", "2"]);
  assert.deepEqual(dialogue(requests[0]), ["user: Go"]);
  assert.deepEqual(contents(messages, "warning"), []);
});

test("a fallback gets them only from the same provider at the same address", async (t) => {
  const down = () => refuse(401, "No");
  const [own, other] = [await serveModel(t, down), await serveModel(t, down)];
  const fallback = [`test:b@${own.url}`, `rival:m@${own.url}`, other.model];
  const dir = withModel(`fallback: ${JSON.stringify(fallback)}`);
  await run(t, [], { dir, model: own.model, ...OPTIONS });
  assert.deepEqual(sent(own.requests), [[7, VALUE], [7, VALUE], NOTHING]);
  assert.deepEqual(sent(other.requests), [NOTHING]);
});

test("the agent's do not follow a model option to another provider", async (t) => {
  const dir = withModel(`preferred: "openai:gpt-4o", ${WRITTEN}`);
  assert.deepEqual(sent((await run(t, [say("Hi")], { dir })).requests), [NOTHING]);
});

test("a sub-agent on the same provider sends them too", async (t) => {
  const dir = withModel(WRITTEN, { "agents/aide.md": "Help." });
  const script = [call("delegate", { agent: "aide", task: "Look" }), say("Seen"), say("Done")];
  assert.deepEqual(sent((await run(t, script, { dir })).requests), Array(3).fill([7, VALUE]));
});

test("a header takes variables, and its value is masked", async (t) => {
  setEnv(t, { ROUTE: VALUE });
  const dir = withModel(`headers: {X-Route: "\${ROUTE}", X-Other: "\${ABSENT}"}`, {
    "a.txt": VALUE,
  });
  const script = [call("read", { path: "a.txt" }), refuse(403, `Bad route ${VALUE}`)];
  const { requests, messages } = await run(t, script, { dir });
  assert.equal(requests[0].headers["x-route"], VALUE);
  assert.match(contents(messages, "error")[0], /Bad route/);
  assert.match(contents(messages, "warning").join(), /uses ABSENT, which is not set/);
  assert.ok(!JSON.stringify([messages, journal(dir), requests[1].raw]).includes(VALUE));
});

test("an agent that is not trusted has both left out", async (t) => {
  const { requests, messages, q } = await run(t, [say("Hi")], {
    dir: withModel(WRITTEN),
    trust: false,
  });
  assert.deepEqual(sent(requests), [NOTHING]);
  assert.match(contents(messages, "warning")[0], /model\.provider_options, model\.headers/);
  assert.deepEqual(Object.keys(q.manifest().model), ["preferred", "fallback"]);
});
