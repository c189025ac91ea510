import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as sdk from "@open-gitagent/gitagent";
import { doing, obedient } from "../support/evals.mjs";
import { folder, git, ROOT, repository, until } from "../support/machine.mjs";
import { dialogue, refuse, systemPrompt } from "../support/model.mjs";
import { remember } from "../support/projects.mjs";
import { served } from "../support/served.mjs";
import { memoryStore } from "../support/store.mjs";

const stored = (t, more) => served(t, { store: memoryStore(), ...more });
const same = (id) => ({ sessionId: id, resume: id });
const facts = async (place, user) =>
  (await sdk.openAgent({ ...place, user }).memory()).map((it) => it.text);

test("the conformance suite passes a right store, and names what a wrong one breaks", async () => {
  assert.equal((await sdk.checkStore(memoryStore())).length, 8);
  const right = memoryStore();
  const oneByOne = async (owner, logs) =>
    (await Promise.all(logs.map((it) => right.append(owner, [it])))).every(Boolean);
  await assert.rejects(sdk.checkStore({ ...right, append: oneByOne }), /all logs or to none/);
});

test("a turn with a call takes two requests, and nothing stays on disk", async (t) => {
  const { ask, place, dir, requests } = await stored(t);
  const tools = [sdk.tool("act", "", {}, () => "Acted")];
  await ask("a", "Hi", same("s"));
  assert.deepEqual(place.store.calls.splice(0), ["read", "append", "append"]);
  await ask("a", doing(["act"], ["act"]), { ...same("s"), tools });
  // The read, the take-over, the prompt, two for each call, and the answer.
  assert.equal(place.store.calls.length, 3 + 2 * 2 + 1);
  assert.equal(systemPrompt(requests[0]), systemPrompt(requests.at(-1)));
  assert.equal(existsSync(join(dir, ".gitagent")), false);
  assert.equal((await ask("a", "Hi", { sessionId: "s" })).errorKind, "conflict");
  await ask("a", "More", { continue: true });
  assert.equal(dialogue(requests.at(-1))[0], "user: Hi");
  const fork = await ask("a", "Other", { resume: "s", forkSession: true });
  assert.deepEqual(
    (await sdk.listSessions({ ...place, user: "a" })).map((it) => [it.id, it.title]),
    [
      [fork.id, "Hi"],
      ["s", "Hi"],
    ],
  );
});

test("a writer that was replaced changes nothing and starts no call", async (t) => {
  const [held, made] = [[], []];
  const script = (request) =>
    held.length === 0
      ? new Promise((go) => held.push(() => go(obedient(request))))
      : obedient(request);
  const tools = [sdk.tool("act", "", {}, () => String(made.push(1)))];
  for (const work of [["act"], remember("- Stale")]) {
    held.length = 0;
    const { ask, place } = await stored(t, { script });
    const old = ask("a", doing(work), { ...same("s"), tools });
    await until(() => held.length > 0);
    await ask("a", "New", same("s"));
    const before = place.store.text();
    held[0]();
    assert.equal((await old).errorKind, "conflict");
    assert.deepEqual([place.store.text(), made], [before, []]);
  }
});

test("a deleted user's running session brings nothing back", async (t) => {
  const { ask, place } = await stored(t);
  const tools = [sdk.tool("erase", "", {}, () => sdk.deleteUser("a", place))];
  assert.equal(
    (await ask("a", doing(["erase"], remember("- Late")), { tools })).errorKind,
    "conflict",
  );
  assert.equal(place.store.logsOf(sdk.userKey("a")).size, 0);
});

test("sessions of one user that save at once lose no fact and no file", async (t) => {
  const { ask, place } = await stored(t);
  const names = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(
    names.map((it) =>
      ask(
        "u",
        doing(
          remember(`- ${it}1`),
          ["write", { path: it, content: `é${it}` }],
          remember(`- ${it}2`),
        ),
      ),
    ),
  );
  assert.deepEqual(
    (await facts(place, "u")).sort(),
    names.flatMap((it) => [`- ${it}1`, `- ${it}2`]),
  );
  const { result } = await ask("u", doing(["grep", { pattern: "é" }]));
  assert.equal(result.split("\n").length, names.length);
  assert.equal((await sdk.openAgent({ ...place, user: "u" }).memoryLog()).length, 12);
});

test("an answer of the store that gets lost stores nothing twice", async (t) => {
  const [right, seen] = [memoryStore(), new Set()];
  async function append(owner, logs) {
    const [isDone, key] = [await right.append(owner, logs), JSON.stringify(logs)];
    if (seen.has(key)) return isDone;
    seen.add(key);
    throw new Error("The connection broke");
  }
  const { ask, place } = await served(t, { store: { ...right, append } });
  assert.equal((await ask("a", doing(remember("- Once")))).isError, false);
  assert.deepEqual(await facts(place, "a"), ["- Once"]);
});

test("a call does not start while the store is down", async (t) => {
  const [right, made] = [memoryStore(), []];
  const append = (owner, logs) =>
    /"started/.test(JSON.stringify(logs))
      ? Promise.reject(new Error("Down"))
      : right.append(owner, logs);
  const { ask } = await served(t, { store: { ...right, append } });
  const tools = [sdk.tool("act", "", {}, () => String(made.push(1)))];
  assert.deepEqual([(await ask("a", doing(["act"]), { tools })).errorKind, made], ["storage", []]);
  assert.equal((await ask("a", "Hi", { store: { read() {} } })).errorKind, "usage");
});

test("a prompt that is sent again goes on where it stopped, and then repeats its answer", async (t) => {
  let [isDown, made] = [true, 0];
  const script = (request) => (isDown && made > 0 ? refuse(400, "No") : obedient(request));
  const { ask, requests } = await stored(t, { script });
  const options = {
    ...same("s"),
    promptId: "p",
    tools: [sdk.tool("act", "", {}, () => `Act ${++made}`)],
  };
  const send = () => ask("a", doing(["act"]), options);
  assert.equal((await send()).isError, true);
  isDown = false;
  assert.deepEqual(
    [(await send()).result, (await send()).result, requests.length],
    ["Act 1", "Act 1", 3],
  );
});

test("in repo mode a call's files are pushed before its result is stored", async (t) => {
  const url = folder();
  git(url, "clone", "-q", "--bare", repository({ "README.md": "Hi" }), ".");
  const { ask } = await stored(t);
  const branches = () => git(url, "branch", "--list", "gitagent/*", "--format=%(refname)");
  const tools = [sdk.tool("look", "", {}, () => git(url, "show", `${branches()}:a.txt`))];
  const options = { ...same("s"), repo: { url }, tools };
  const first = await ask(
    "a",
    doing(["write", { path: "a.txt", content: "Pushed" }], ["look"]),
    options,
  );
  assert.match(first.result, /Pushed$/, JSON.stringify(first.messages.at(-1)));
  assert.match((await ask("a", doing(["read", { path: "a.txt" }]), options)).result, /Pushed/);
  assert.doesNotMatch(
    (await ask("b", doing(["read", { path: "a.txt" }]), options)).result,
    /Pushed/,
  );
});

test("a store of the first format opens whole, and a damaged one says so", async (t) => {
  const { ask, place, requests } = await stored(t);
  const logs = JSON.parse(readFileSync(join(ROOT, "__test__/fixtures/store-1.json"), "utf8"));
  await place.store.append(sdk.userKey("a"), logs);
  assert.equal(
    (await ask("a", doing(["read", { path: "a.txt" }]), { resume: "s" })).result.trim(),
    "Kept",
  );
  assert.match(requests[0].raw, /Likes oolong[\s\S]*saved and committed/);
  assert.equal((await sdk.openAgent({ ...place, user: "a" }).blame("oolong"))[0].session, "s");
  for (const [user, record] of [
    ["b", '{"v":2,"files":{}}'],
    ["c", '{"v":1,"files":{"../x":{"keep":[0,0],"text":""}}}'],
  ]) {
    await place.store.append(sdk.userKey(user), [{ log: "files", at: 0, records: [record] }]);
    assert.equal((await ask(user, "Hi")).errorKind, "storage");
  }
});

test("a second click on an approval leaves the running call alone", async (t) => {
  const { ask } = await stored(t);
  let second;
  const pay = sdk.tool("pay", "", {}, async () => {
    second = await approve();
    return "Paid";
  });
  const options = { ...same("s"), tools: [pay], canUseTool: () => ({ behavior: "defer" }) };
  const [{ toolCallId }] = (await ask("a", doing(["pay"]), options)).pending;
  const approve = () =>
    ask("a", undefined, { ...options, approvals: { [toolCallId]: { behavior: "allow" } } });
  assert.deepEqual([(await approve()).result, second.errorKind], ["Paid", "conflict"]);
});

test("a task that one query begins is there for the next", async (t) => {
  const { ask } = await stored(t);
  await ask("a", doing(["task_tracker", { action: "begin", objective: "Brew tea" }]));
  assert.match((await ask("a", doing(["task_tracker", { action: "list" }]))).result, /Brew tea/);
});
