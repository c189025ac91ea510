// Thinking that a server leaves in a reply's text, between tags.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, gitagent } from "../support/machine.mjs";
import { call, chunk, dialogue, say, serveModel, using } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { prompts, run } from "../support/run.mjs";

/** Each is a reply's text, with the thinking and the answer in it. */
const TEXTS = [
  ["<think>Six times seven</think>42", "Six times seven", "42"],
  ["\n <think>\na < b </thin é\n</think>\n\n42\n", "a < b </thin é\n", "42\n"],
  ["<think>\n\n</think>\n\n42", "", "42"],
  ["<think>One</think><think>Two</think>", "One", "<think>Two</think>"],
  ["<thought>Hm</think></thought>42", "Hm</think>", "42"],
  ["[THINK]Hm[/THINK]42", "Hm", "42"],
  ["Use <think>this</think> tag", "", "Use <think>this</think> tag"],
  [" <thinker>42", "", " <thinker>42"],
  [" <thin", "", " <thin"],
];

test("wherever the text is split, thinking stays out of the answer and goes back as it came", async (t) => {
  const random = generator(1);
  const cases = Array(6).fill(TEXTS).flat();
  const pieces = (text) => [...text].map((it) => (random() < 0.4 ? `${it}\0` : it)).join("");
  const script = [...cases.map(([text]) => say(...pieces(text).split("\0"))), say("Done")];
  const { messages, requests } = await run(t, script, {
    prompt: prompts(...script.map(() => "Go")),
  });
  const heard = [];
  let deltas = { thinking: "", text: "" };
  for (const message of messages) {
    if (message.type === "delta") deltas[message.deltaType] += message.content;
    if (message.type !== "assistant") continue;
    assert.deepEqual(deltas, { thinking: message.thinking ?? "", text: message.content });
    heard.push([deltas.thinking, deltas.text]);
    deltas = { thinking: "", text: "" };
  }
  assert.deepEqual(
    heard.slice(0, -1),
    cases.map(([, ...parts]) => parts),
  );
  assert.deepEqual(
    requests.at(-1).messages.filter(({ role }) => role === "assistant"),
    cases.map(([content]) => ({ role: "assistant", content })),
  );
});

test("stdout has only the answer; a resumed model gets its thinking, and no other does", async (t) => {
  const reading = call("read", { path: "agent.yaml" });
  const script = [
    { events: [chunk({ content: "<think>Look</think>\n" }), ...reading.events] },
    say("<th", "ink>Hm</th", "ink>", "42"),
    say("Done"),
    say("Done"),
  ];
  const { model, url, requests } = await serveModel(t, script);
  const cwd = agent();
  assert.equal((await gitagent(["-m", model, "Go"], { cwd })).stdout, "42\n");
  await gitagent(["-m", model, "--continue", "More"], { cwd });
  await gitagent(["-m", `test:other@${url}`, "--continue", "More"], { cwd });
  const said = (request) => dialogue(request).filter((line) => line.startsWith("assistant"));
  assert.deepEqual(said(requests[2]), [
    "assistant: <think>Look</think>\n",
    "assistant: <think>Hm</think>42",
  ]);
  assert.deepEqual(said(requests[3]), ["assistant: ", "assistant: 42", "assistant: Done"]);
});

test("a summary holds no thinking", async (t) => {
  const script = [
    say("One ".repeat(2000)),
    using(say("Two"), 120_000),
    say("<think>Musing</think>The notes"),
    say("Three"),
  ];
  const { requests } = await run(t, script, { prompt: prompts("A", "B", "C") });
  assert.match(dialogue(requests[3])[0], /<notes>\nThe notes\n<\/notes>/);
});
