// A run succeeds only with a whole answer: not an empty or cut one, an unparsed call or a loop.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { agent, gitagent, list, read } from "../support/machine.mjs";
import { call, chunk, dialogue, say, serveModel } from "../support/model.mjs";
import { contents, outline, run } from "../support/run.mjs";
import { serveWeb } from "../support/web.mjs";

const ending = (delta, reason) => ({ events: [chunk(delta), chunk({}, reason), "[DONE]"] });
const QWEN =
  "<tool_call>\n<function=write>\n<parameter=path>\nf\n</parameter>\n</function>\n</tool_call>";
// With a limit of the user's own, no request is repeated with a higher one.
const LIMITED = { "agent.yaml": "name: helper\nmodel: {constraints: {max_tokens: 50}}\n" };
const lastSaid = (request) => dialogue(request).at(-1);

/** Each is the reply, how many of it end a run, and what the user and the model are told. */
const DEFECTS = {
  empty: [say(""), 3, /reply was empty/, /reply was empty/],
  blank: [say(" \n"), 3, /reply was empty/, /reply was empty/],
  "only thinking": [say("<think>Hm</think>"), 3, /reply was empty/, /reply was empty/],
  cut: [ending({ content: "Half an" }, "length"), 2, /cut at the model's output/, /more briefly/],
  "cut in its thinking": [ending({ reasoning: "Hm" }, "length"), 2, /was cut/, /more briefly/],
  "a call as text": [
    say(QWEN),
    3,
    /call of write as text.*not parse/,
    /did not run\. Send it again/,
  ],
  "a call as text that is not quite JSON": [
    say(`{"name": "write", "arguments": {"path": 'f'}}`),
    3,
    /call of write as text/,
    /did not run/,
  ],
  "a command as text, under a name that no tool has": [
    say('{"name": "git", "arguments": {"command": "git log"}}'),
    3,
    /call of cli as text/,
    /"name": "cli"/,
  ],
  "a call as text, with a made-up result": [
    say('{"name": "write", "arguments": {"path": "f", "content": ""}}\nI have written it.'),
    3,
    /call of write as text/,
    /did not run/,
  ],
};

for (const [name, [reply, attempts, told, reminded]] of Object.entries(DEFECTS)) {
  test(`a reply that is ${name} is asked for again, and only the answer is printed`, async (t) => {
    const { model, requests } = await serveModel(t, [reply, say("Whole")]);
    const { code, stdout, stderr } = await gitagent(["-m", model, "Go"], { cwd: agent(LIMITED) });
    assert.deepEqual([code, stdout], [0, "Whole\n"]);
    assert.match(stderr, told);
    assert.match(lastSaid(requests[1]), reminded);
  });

  test(`a reply that stays ${name} fails the run, and the work is kept`, async (t) => {
    const script = [call("write", { path: "done", content: "x" }), ...Array(attempts).fill(reply)];
    const { messages, dir } = await run(t, script, { dir: agent(LIMITED) });
    assert.deepEqual(outline(messages).slice(-2), ["error", "session_end"]);
    assert.match(contents(messages, "error")[0], told);
    assert.match(contents(messages, "error")[0], /earlier calls changed is kept/);
    assert.match(messages.findLast(({ type }) => type === "assistant").errorMessage, told);
    assert.deepEqual([read(dir, "done"), list(dir).includes("f")], ["x", false]);
  });
}

test("a call that comes back in a code fence is still no answer", async (t) => {
  const fenced = say(`\`\`\`xml\n${QWEN}\n\`\`\``);
  const { messages } = await run(t, [say(QWEN), fenced, fenced]);
  assert.match(contents(messages, "error")[0], /call of write as text/);
  assert.deepEqual(contents((await run(t, [fenced])).messages, "error"), []);
});

const BAD_EDIT = () => call("edit", { path: "agent.yaml", old_string: "absent", new_string: "" });
const FAILURES = {
  empty: [() => DEFECTS.empty[0], /reply was empty/],
  cut: [() => DEFECTS.cut[0], /was cut/],
  unparsed: [() => say(QWEN), /as text/],
  looping: [BAD_EDIT, /stuck in a loop/],
};
const FILES = {
  ...LIMITED,
  "schedules/job.yaml": 'id: job\nprompt: Go\ncron: "0 0 1 1 *"\n',
  "workflows/w.yaml": "name: w\ndescription: W\nsteps: [{prompt: First}, {prompt: Second}]\n",
  "agents/aide/agent.yaml": LIMITED["agent.yaml"].replace("helper", "aide\ndescription: Aids"),
};

for (const [name, [reply, told]] of Object.entries(FAILURES)) {
  test(`the shell, a schedule and a workflow hear that a run was ${name}`, async (t) => {
    const { model, requests } = await serveModel(t, reply);
    const cwd = agent(FILES);
    for (const args of [["Go"], ["schedule", "run", "job"], ["workflow", "run", "w"]]) {
      const { code, stdout, stderr } = await gitagent([...args, "-m", model], { cwd });
      assert.deepEqual([code, stdout], [1, ""], args[0]);
      assert.match(stderr, told);
    }
    const logged = JSON.parse(read(cwd, ".gitagent/schedule-logs/job.jsonl"));
    assert.equal(logged.success, false);
    assert.match(logged.result, told);
    assert.ok(requests.every((request) => !dialogue(request)[0].includes("Second")));
  });

  test(`a parent agent and the web UI hear that a run was ${name}`, async (t) => {
    const parent = [call("delegate", { agent: "aide", task: "Aid" }), say("Done")];
    const script = (request) => (dialogue(request)[0] === "user: Go" ? parent.shift() : reply());
    const { results } = await run(t, script, { dir: agent(FILES) });
    assert.equal(results[0].isError, true);
    assert.match(results[0].content, told);

    const chat = await (await serveWeb(t, LIMITED, reply)).visit();
    await chat.ask("Go");
    assert.equal(chat.all().at(-1).level, "error");
    assert.match(chat.all().at(-1).text, told);
  });
}

test("the text of a cut reply is not lost: it goes to stderr", async (t) => {
  const { model } = await serveModel(t, () => DEFECTS.cut[0]);
  const { stderr } = await gitagent(["-m", model, "Go"], { cwd: agent(LIMITED) });
  assert.match(stderr, /Half an/);
});

test("a real call restores the attempts, and the last turn promises no other", async (t) => {
  const stumble = () => [say(""), say(""), call("read", { path: "agent.yaml" })];
  const { messages } = await run(t, [...stumble(), ...stumble(), say("Done")]);
  assert.deepEqual(contents(messages, "error"), []);
  const last = await run(t, [say("")], { maxTurns: 1 });
  assert.deepEqual(contents(last.messages, "warning"), []);
  assert.match(contents(last.messages, "error")[0], /was empty.* in 1 attempt\./);
});

const ARGS = '{"path": "a \\"}\\" b"}';
const JSON_CALL = `{"name": "read", "arguments": ${ARGS}}`;

test("a call is recognised in each model's markup, and as bare JSON", async (t) => {
  for (const text of [
    `I will write it.\n\n${QWEN}\n`,
    "<function=write>\n<parameter=content>\n```js\n1\n```\n</parameter>\n</function>\n</tool_call>",
    `<tool_call>${JSON_CALL}</tool_call>`,
    `<tool_call>\n{"name": "Read", "arguments": {"path": "a"}`,
    "<tool_call>read<arg_key>path</arg_key><arg_value>a</arg_value></tool_call>",
    '<function_calls><invoke name="read"><parameter name="path">a</parameter></invoke></function_calls>',
    `[TOOL_CALLS]read[ARGS]${ARGS}`,
    `<|python_tag|>{"name": "read", "parameters": ${ARGS}}`,
    `<|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>${ARGS}<|tool_call_end|>`,
    `<｜tool▁call▁begin｜>read<｜tool▁sep｜>${ARGS}<｜tool▁call▁end｜>`,
    JSON_CALL,
    `\`\`\`\nls\n\`\`\`\nLet me look: [${JSON_CALL}]`,
    `{"type": "function", "function": {"arguments": ${ARGS}, "name": "read"}}`,
  ]) {
    const { requests } = await run(t, [say(text), say("Done")]);
    assert.match(lastSaid(requests[1]), /arrived as plain text/, text);
  }
});

test("an example of a call, and JSON that is no call, are answers", async (t) => {
  for (const text of [
    `Like this:\n\`\`\`xml\n${QWEN}\n\`\`\``,
    `~~~\n${JSON_CALL}`,
    `Send \`${JSON_CALL}\``,
    `\`<function=read>\` ends with </function>`,
    `${QWEN}\nThat is how Qwen writes a call.`,
    '{"name": "Ada", "arguments": []}',
    '{"name": "read", "description": "Reads", "parameters": {}}',
    '{"name": "read"}',
    "}]",
  ]) {
    assert.deepEqual(contents((await run(t, [say(text)])).messages, "error"), [], text);
  }
  const outputFormat = { type: "json_schema", schema: { type: "object" } };
  const { messages } = await run(t, [say(JSON_CALL)], { outputFormat });
  assert.equal(messages.at(-2).structuredOutput.name, "read");
});

test("a model that repeats a failure is told at the third, and stopped at the tenth", async (t) => {
  const { requests, messages } = await run(t, BAD_EDIT);
  const told = requests.flatMap((it, at) =>
    /^user: You are repeating/.test(lastSaid(it)) ? at : [],
  );
  assert.deepEqual([told, requests.length], [[3, 6, 9], 10]);
  assert.match(contents(messages, "error")[0], /stuck in a loop.*error of edit/);
});

test("a loop of several steps is a loop too", async (t) => {
  for (const other of ["agent.yaml", "missing"]) {
    let turn = 0;
    const { messages } = await run(t, () =>
      turn++ % 2 ? call("read", { path: other }) : BAD_EDIT(),
    );
    assert.match(contents(messages, "error")[0], /stuck in a loop/);
    assert.ok(turn < 25);
  }
});

test("polling, changing errors, and one error between new steps end no run", async (t) => {
  let count = 0;
  const fail = (text) => Promise.reject(new Error(text));
  const tools = [
    tool("poll", "Polls", {}, async () => "Pending"),
    tool("wait", "Waits", {}, () => fail(`Position ${count++}`)),
    tool("check", "Checks", {}, () => fail("Red")),
  ];
  for (const step of [
    () => call("poll"),
    () => call("wait"),
    (turn) => (turn % 2 ? call("check") : call("poll", { turn })),
  ]) {
    const script = [...Array.from({ length: 30 }, (_, turn) => step(turn)), say("Done")];
    const { requests } = await run(t, script, { tools });
    assert.doesNotMatch(requests.at(-1).raw, /You are repeating/);
  }
});

test("a model that repeats a call and learns nothing is told once", async (t) => {
  const tools = [tool("poll", "Polls", {}, async () => "Pending")];
  const { requests } = await run(t, [...Array(4).fill(call("poll")), say("Done")], { tools });
  const told = requests.map(({ raw }) => raw.split("You have made this call before").length - 1);
  assert.deepEqual(told, [0, 0, 1, 1, 1]);
});
