// The limit on a reply's length rises when it cuts one, and falls when the server refuses it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, chunk, dialogue, refuse, say } from "../support/model.mjs";
import { contents, outline, prompts, run } from "../support/run.mjs";

function cutAt(completion_tokens, delta = { reasoning: "Let me think" }) {
  const usage = { prompt_tokens: 10, completion_tokens };
  return { events: [chunk(delta), { ...chunk({}, "length"), usage }, "[DONE]"] };
}
const limits = (requests) => requests.map((request) => request.max_tokens);
const afford = (tokens) =>
  refuse(
    402,
    `This request requires more credits. You requested up to 65536 tokens, but can only afford ${tokens}.`,
  );

test("a reply that the server's own limit cut is requested again, in steps", async (t) => {
  const script = [cutAt(2048), cutAt(4096, { content: "Half" }), say("Whole"), say("Next")];
  const { requests, messages, q } = await run(t, script, { prompt: prompts("one", "two") });
  assert.deepEqual(limits(requests), [undefined, 4096, 8192, 8192]);
  assert.deepEqual(outline(messages).slice(2, 5), ["retry", "retry", "assistant:stop"]);
  assert.deepEqual(dialogue(requests[3]), ["user: one", "assistant: Whole", "user: two"]);
  assert.equal(q.costs().totalOutputTokens, 2048 + 4096 + 10);
});

test("the limit stops at the model's own, and the user's is never raised", async (t) => {
  const endless = (request) => cutAt(request.max_tokens ?? 2048, { content: "More" });
  const distinct = async (options) => [
    ...new Set(limits((await run(t, endless, options)).requests)),
  ];
  assert.deepEqual(await distinct(), [undefined, 4096, 8192, 16_384, 32_000]);
  assert.deepEqual(await distinct({ constraints: { maxTokens: 100 } }), [100]);
});

test("a reply that ends short of the limit does not raise it again", async (t) => {
  const { requests } = await run(t, () => cutAt(900, { content: "More" }));
  assert.deepEqual([...new Set(limits(requests))], [undefined, 4096]);
});

test("after a call that was cut, the model is told and has more room", async (t) => {
  const tool_calls = [{ index: 0, id: "a", function: { name: "write", arguments: '{"path":"f' } }];
  const { requests, results } = await run(t, [cutAt(2048, { tool_calls }), say("Done")]);
  assert.deepEqual([limits(requests), results[0].isError], [[undefined, 4096], true]);
});

test("a raised limit that the server refuses goes back down, and costs no history", async (t) => {
  for (const refusal of [
    refuse(413, "Request too large on tokens per minute (TPM): Limit 8000, Requested 8192"),
    refuse(400, "max_tokens must be at most 5000"),
  ]) {
    const script = [cutAt(2048), cutAt(4096), refusal, call("nope"), say("Done")];
    const { requests, messages } = await run(t, script);
    assert.deepEqual(limits(requests), [undefined, 4096, 8192, 4096, 4096]);
    assert.deepEqual([contents(messages, "compacted"), contents(messages, "warning")], [[], []]);
  }
});

test("a 402 that names what the credit covers is sent again within that", async (t) => {
  const script = [afford(30_104), call("nope"), afford(20_000), say("Done")];
  const { requests, messages } = await run(t, script);
  assert.deepEqual(limits(requests), [undefined, 27_090, 27_090, 18_000]);
  assert.equal(contents(messages, "warning").length, 1);
  for (const failing of [[refuse(402, "Pay first")], [afford(3)], [afford(900), afford(900)]]) {
    assert.match(contents((await run(t, failing)).messages, "error")[0], /HTTP 402/);
  }
});
