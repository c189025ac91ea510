import assert from "node:assert/strict";
import { test } from "node:test";
import { openAgent, openSession, tool } from "@open-gitagent/gitagent";
import { doing } from "../support/evals.mjs";
import { agent, program, put, read, until } from "../support/machine.mjs";
import { call, calls, chunk, dialogue, say, serveModel } from "../support/model.mjs";
import { contents, run } from "../support/run.mjs";
import { BACKENDS, served } from "../support/served.mjs";

const defer = () => ({ behavior: "defer" });
const allowing = ({ pending }) =>
  Object.fromEntries(pending.map((it) => [it.toolCallId, { behavior: "allow" }]));

function payments() {
  const paid = [];
  return { paid, tools: [tool("pay", "", {}, ({ sum }) => `Paid ${paid.push(sum) && sum}`)] };
}

for (const [where, makeStore] of Object.entries(BACKENDS)) {
  test(`a deferred call waits for its answer, and runs once, ${where}`, async (t) => {
    const { ask, place, requests } = await served(t, { store: makeStore() });
    const { paid, tools } = payments();
    const first = await ask("a", doing(["pay", { sum: 5 }]), { tools, canUseTool: defer });
    const [{ toolCallId, ...shown }] = first.pending;
    assert.deepEqual([shown, first.isError], [{ toolName: "pay", args: { sum: 5 } }, false]);
    assert.deepEqual(
      (await openAgent({ ...place, user: "a" }).session(first.id)).pending,
      first.pending,
    );

    const again = (more) => ask("a", undefined, { resume: first.id, tools, ...more });
    assert.deepEqual((await again({ permissionMode: "bypassPermissions" })).pending, first.pending);
    assert.equal(
      (await again({ approvals: { other: { behavior: "allow" } } })).errorKind,
      "not_found",
    );
    assert.equal(
      (await again({ approvals: allowing(first), forkSession: true })).errorKind,
      "usage",
    );
    assert.deepEqual([paid, requests.length], [[], 1]);

    const both = await Promise.all([1, 2].map(() => again({ approvals: allowing(first) })));
    assert.ok(
      both.every(
        (it) =>
          it.result === "Paid 5" || it.errorKind === "conflict" || /may or may not/.test(it.result),
      ),
    );
    const late = await again({ approvals: allowing(first) });
    assert.match(contents(late.messages, "warning").join(), /settled already/);
    assert.deepEqual([paid, late.isError], [[5], false]);
  });

  test(`each of several calls gets its own answer, ${where}`, async (t) => {
    const script = [calls(...[1, 2, 3, 4].map((sum) => ["pay", { sum }])), say("Done")];
    const { ask, requests } = await served(t, { store: makeStore(), script });
    const { paid, tools } = payments();
    const canUseTool = (_, { sum }) => ({ behavior: sum === 2 ? "allow" : "defer" });
    const { id: resume, pending } = await ask("a", "Go", { tools, canUseTool });
    const [one, three, four] = pending.map((it) => it.toolCallId);
    const approvals = {
      [one]: { behavior: "deny", message: "Too much" },
      [three]: { behavior: "allow", updatedInput: { sum: 30 } },
    };
    const second = await ask("a", undefined, { resume, tools, approvals });
    assert.deepEqual(
      second.pending.map((it) => it.toolCallId),
      [four],
    );
    await ask("a", "Never mind", { resume, tools });
    assert.deepEqual(paid, [2, 30]);
    assert.deepEqual(dialogue(requests[1]).slice(2), [
      'tool: Tool "pay" was denied: Too much',
      "tool: Paid 2",
      "tool: Paid 30",
      "tool: The session ended before this call was started, so it did not run.",
      "user: Never mind",
    ]);
  });
}

test("a question outlives a killed process, and its call is not said to have run", async (t) => {
  const script = [call("write", { path: "a.txt", content: "A" }), say("Forked"), say("Done")];
  const [dir, { model, requests }] = [agent(), await serveModel(t, script)];
  const options = JSON.stringify({ dir, model, sessionId: "s", prompt: "Go" });
  const asking = program(
    `sdk.query({ ...${options}, canUseTool: () => new Promise(() => console.log("asked")) })`,
  );
  await until(() => asking.output.stdout);
  asking.child.kill("SIGKILL");
  await asking;
  await run(t, [], { dir, model, resume: "s", forkSession: true });
  assert.match(dialogue(requests[1])[2], /did not run/);
  const approvals = allowing(await openAgent({ dir }).session("s"));
  const { q } = await run(t, [], { dir, model, resume: "s", prompt: undefined, approvals });
  assert.deepEqual([(await q.result()).result, read(dir, "a.txt")], ["Done", "A"]);
});

test("an approval does not cover a file that has changed, a denied call, or a later call of the same id", async (t) => {
  const write = (path) => ({
    index: 0,
    id: "call_0",
    function: { name: "write", arguments: JSON.stringify({ path, content: "new" }) },
  });
  const reply = (path) => ({
    events: [chunk({ tool_calls: [write(path)] }, "tool_calls"), "[DONE]"],
  });
  const { ask, dir } = await served(t, { script: [reply("a"), reply("b"), say("Done")] });
  const options = { cwd: dir, canUseTool: defer };
  const first = await ask(undefined, "Go", options);
  put(dir, { a: "theirs" });
  const answer = (it, more) =>
    ask(undefined, undefined, { ...options, resume: first.id, approvals: allowing(it), ...more });
  const second = await answer(first);
  assert.equal(read(dir, "a"), "theirs");
  assert.deepEqual((await answer(first)).pending, second.pending);
  const denied = await answer(second, { permissions: { deny: ["write"] } });
  assert.match(contents(denied.messages, "tool_result")[0], /denies it/);
});

test("an open session asks again with goOn, and one with no journal cannot defer", async (t) => {
  const { options, ask } = await served(t);
  const { paid, tools } = payments();
  const answers = ["defer", "allow"];
  const session = await openSession({
    ...options,
    user: "a",
    tools,
    canUseTool: () => ({ behavior: answers.shift() }),
  });
  assert.equal(await session.prompt(doing(["pay", { sum: 1 }])), "deferred");
  await assert.rejects(session.compact(), { kind: "conflict" });
  assert.equal(await session.goOn(), "answered");
  await session.close();
  const { result } = await ask("a", doing(["pay", { sum: 2 }]), {
    tools,
    canUseTool: defer,
    persistSession: false,
  });
  assert.match(result, /did not run/);
  assert.deepEqual(paid, [1]);
});
