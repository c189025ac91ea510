// The web UI's chat, through its socket.

import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { getVoiceContext } from "@open-gitagent/gitagent";
import { guard, manifest, scriptTool, skill } from "../support/files.mjs";
import { agent, folder, git, gitagent, isRunning, put, read, until } from "../support/machine.mjs";
import { call, dialogue, refuse, say, serveModel, stall, toolNames } from "../support/model.mjs";
import { gate } from "../support/run.mjs";
import { ask, serveWeb, signIn } from "../support/web.mjs";

const SUPERVISED = manifest("compliance: {human_in_the_loop: true}");
const WRITE = ["write", { path: "a.txt", content: "one\n2\n" }];
const PNG = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");
const signs = (diff) => diff.map(({ sign, text }) => sign + text);
const texts = (chat) => chat.all().map(({ kind, text, name }) => `${kind}: ${text ?? name}`);

test("a reply streams, and a write shows what it changed", async (t) => {
  const { visit, dir } = await serveWeb(t, { "a.txt": "one\ntwo\n" }, [
    call(...WRITE),
    say("Do", "ne"),
  ]);
  const chat = await visit();
  await chat.ask("Change it");
  assert.deepEqual(texts(chat), ["prompt: Change it", "tool: write", "reply: Done"]);
  assert.equal(
    chat
      .of("delta")
      .map(({ text }) => text)
      .join(""),
    "Done",
  );
  assert.deepEqual(signs(chat.all("tool")[0].diff), [" one", "-two", "+2"]);
  await until(async () => /Change it.*Done/s.test(await getVoiceContext(dir, "main")));
});

test("a turn and its approval outlast the page", async (t) => {
  const files = { ...SUPERVISED, "a.txt": "one\n" };
  const { visit, dir, api } = await serveWeb(t, files, [call(...WRITE), say("Done")]);
  const first = await visit();
  first.type("Change it");
  await first.find("approval");
  first.socket.terminate();

  assert.deepEqual(
    (await api("GET", "chats")).map(({ id, state }) => [id, state]),
    [[first.id, "waiting"]],
  );
  const second = await visit(first.id);
  const [approval] = second.all("approval");
  assert.deepEqual([signs(approval.diff), read(dir, "a.txt")], [[" one", "+2"], "one\n"]);
  second.send({ type: "answer", item: approval.id, isAllowed: true });
  await second.idle();
  assert.deepEqual(texts(second), ["prompt: Change it", "tool: write", "reply: Done"]);
  assert.equal(read(dir, "a.txt"), "one\n2\n");
});

test("an approval shows the real change to a file outside the folder, and so does its row", async (t) => {
  const outside = folder({ f: "one\ntwo\nthree\n", binary: "\0" });
  const write = (name) => call("write", { path: join(outside, name), content: "two\n" });
  const script = [write("f"), say("Done"), write("binary"), say("Done")];
  const { visit } = await serveWeb(t, SUPERVISED, script);
  const chat = await visit();
  chat.type("Go");
  const approval = await chat.find("approval");
  const diff = [
    { sign: "-", text: "one", number: 1 },
    { sign: " ", text: "two", number: 1 },
    { sign: "-", text: "three", number: 3 },
  ];
  assert.deepEqual(approval.diff, diff);
  chat.send({ type: "answer", item: approval.id, isAllowed: true });
  await chat.idle();
  assert.deepEqual(chat.all("tool")[0].diff, diff);

  chat.type("Again");
  const unshown = await chat.find("approval");
  assert.equal(unshown.diff, undefined);
  assert.match(unshown.note, /replaces a file that cannot be shown/);
});

test("a save while an approval waits makes it void", async (t) => {
  const files = { ...SUPERVISED, "a.txt": "one\n" };
  const { visit, dir } = await serveWeb(t, files, [call(...WRITE), say("Done")]);
  const chat = await visit();
  chat.type("Change it");
  const approval = await chat.find("approval");
  put(dir, { "a.txt": "one\nmine\n" });
  chat.send({ type: "answer", item: approval.id, isAllowed: true });
  await chat.idle();
  const [{ state, result, diff }] = chat.all("tool");
  assert.deepEqual([state, diff, read(dir, "a.txt")], ["failed", undefined, "one\nmine\n"]);
  assert.match(result, /approval is void\. Read it again/);
});

test("the mode decides what asks, and a denied call does not run", async (t) => {
  const script = [call(...WRITE), say("No"), call(...WRITE), say("No")];
  const { visit, dir } = await serveWeb(t, {}, script, { permissionMode: "plan" });
  const chat = await visit();
  await chat.ask("Try");
  chat.send({ type: "mode", mode: "ask" });
  chat.type("Again");
  chat.send({ type: "answer", item: (await chat.find("approval")).id, isAllowed: false });
  await chat.idle();
  assert.match(
    chat
      .all("tool")
      .map(({ result }) => result)
      .join(),
    /plan mode.*the user said no/s,
  );
  assert.ok(!existsSync(join(dir, "a.txt")));
});

test("a chat keeps its mode and its place over a restart, and a new one asks no less", async (t) => {
  const before = await serveWeb(t, {}, () => say("Yes"));
  const chats = [];
  for (const mode of [undefined, "plan", undefined, "ask", "bypassPermissions"]) {
    const chat = await before.visit();
    if (mode) chat.send({ type: "mode", mode });
    await chat.ask("Hi");
    chats.push(chat);
  }
  await chats[0].ask("Again");
  await before.stop();

  const { visit, api, dir } = await serveWeb(t, before.dir, [call(...WRITE), say("No")]);
  const ids = chats.map(({ id }) => id);
  assert.deepEqual(
    (await api("GET", "chats")).map(({ id }) => ids.indexOf(id)),
    [0, 4, 3, 2, 1],
  );
  const reopened = await Promise.all([...ids, null].map((id) => visit(id)));
  assert.deepEqual(
    reopened.map(({ status }) => status.mode),
    ["auto", "plan", "plan", "ask", "bypassPermissions", "ask"],
  );
  await reopened[1].ask("Try");
  assert.ok(!existsSync(join(dir, "a.txt")));
});

test("where the modes cannot be read, a chat asks first and the file stays", async (t) => {
  const { HOME } = process.env;
  const [name, newer] = [".gitagent/web-modes.json", '{"version":2}'];
  put(HOME, { [name]: newer });
  t.after(() => rmSync(join(HOME, name)));
  const warned = t.mock.method(console, "warn", () => {});
  const chat = await (await serveWeb(t, {}, [say("Yes")])).visit();
  await chat.ask("Hi");
  assert.deepEqual([chat.status.mode, read(HOME, name)], ["ask", newer]);
  assert.match(warned.mock.calls[0].arguments[0], /web-modes\.json .* newer version/);
});

test("a skill's prompt is listed and shown as it was typed", async (t) => {
  const before = await serveWeb(t, skill("report"), [say("Done")]);
  const { id, ask } = await before.visit();
  await ask("/skill:report for May");
  assert.match(before.requests[0].messages.at(-1).content, /Do the report thing.*for May/s);
  await before.stop();
  const { visit, api } = await serveWeb(t, before.dir);
  assert.equal((await api("GET", "chats"))[0].title, "/skill:report for May");
  assert.deepEqual(texts(await visit(id)), ["prompt: /skill:report for May", "reply: Done"]);
});

test("an untrusted folder's parts stay out, and its guard still holds", async (t) => {
  const files = { ...scriptTool("mine", "echo"), ...guard("touch ran") };
  const { visit, dir, requests } = await serveWeb(t, files, [call(...WRITE), say("Done")], {
    trust: false,
  });
  const chat = await visit();
  await chat.ask("Try");
  assert.ok(!toolNames(requests[0]).includes("mine"));
  assert.match(chat.all("notice")[0].text, /is not trusted/);
  assert.deepEqual(
    ["ran", "a.txt"].filter((name) => existsSync(join(dir, name))),
    [],
  );
});

test("under gitagent --voice a remembered no holds, and Ctrl+C ends a turn", async (t) => {
  const dir = agent(scriptTool("mine", "echo"));
  const answers = JSON.stringify({ version: 1, trusted: { [dir]: false } });
  const env = { HOME: folder({ ".gitagent/trust.json": answers }) };
  const { model, requests } = await serveModel(t, [stall("Half")]);
  const running = gitagent(["--voice", "--port", "0", "-d", dir, "-m", model], { env });
  t.after(() => running.child.kill("SIGKILL"));
  await until(() => /token=.*\n/.test(running.output.stderr) || running.child.exitCode !== null);
  const { api, visit } = await signIn(/http:\S+token=\w+/.exec(running.output.stderr)[0]);
  assert.equal((await api("GET", "overview")).isTrusted, false);
  const chat = await visit();
  chat.type("Try");
  await chat.find("reply");
  assert.ok(!toolNames(requests[0]).includes("mine"));
  running.child.kill("SIGINT");
  assert.equal((await running).code, 0);
});

test("stop ends the turn and what waits, and the chat goes on", async (t) => {
  const script = [stall("Half"), call(...WRITE), say("Fine")];
  const { visit, requests } = await serveWeb(t, SUPERVISED, script);
  const chat = await visit();
  chat.type("One");
  await chat.find("reply", ({ text }) => text === "Half");
  chat.type("Never");
  chat.send({ type: "stop" });
  await Promise.all([requests[0].closed, chat.idle()]);
  assert.equal(chat.all("prompt")[1].state, "unsent");

  chat.type("Two");
  await chat.find("approval");
  chat.send({ type: "stop" });
  await chat.idle();
  assert.deepEqual([chat.all("approval"), chat.all("tool")[0].state], [[], "failed"]);
  await chat.ask("Three");
  assert.deepEqual(
    dialogue(requests[2]).filter((line) => line.startsWith("user")),
    ["user: One", "user: Two", "user: Three"],
  );
});

test("a message that is typed during a turn waits for it", async (t) => {
  const held = gate();
  const { visit, requests } = await serveWeb(t, {}, [() => held, say("B")]);
  const chat = await visit();
  chat.type("One");
  chat.type("Two");
  await chat.find("prompt", ({ state }) => state === "queued");
  held.open(say("A"));
  await chat.idle();
  assert.deepEqual(texts(chat), ["prompt: One", "reply: A", "prompt: Two", "reply: B"]);
  assert.deepEqual(dialogue(requests[1]), ["user: One", "assistant: A", "user: Two"]);
});

test("a past session is listed, shown and resumed after a restart", async (t) => {
  const before = await serveWeb(t, {}, [call(...WRITE), say("Done")]);
  const first = await before.visit();
  await first.ask("Change it");
  await before.stop();

  const { visit, api, requests } = await serveWeb(t, before.dir, [say("Yes")]);
  assert.deepEqual(
    (await api("GET", "chats")).map(({ id, title }) => [id, title]),
    [[first.id, "Change it"]],
  );
  const chat = await visit(first.id);
  assert.deepEqual(texts(chat), texts(first));
  await chat.ask("Sure?");
  assert.deepEqual([dialogue(requests[0])[0], chat.all().at(-1).text], ["user: Change it", "Yes"]);
});

test("a background process lasts between messages, and ends with the server", async (t) => {
  const script = [call("cli", { command: "sleep 600 & echo $! > pid" }), say("Up"), say("Still")];
  const { visit, dir, stop } = await serveWeb(t, {}, script);
  const chat = await visit();
  await chat.ask("Start it");
  await chat.ask("And?");
  assert.ok(isRunning(read(dir, "pid")));
  await stop();
  await until(() => !isRunning(read(dir, "pid")));
});

test("a rejected or missing key is named, not shown, and the chat goes on", async (t) => {
  const key = "test-key-0123456789";
  const script = [refuse(401, `Incorrect API key: ${key}`), say("Hello")];
  const { visit } = await serveWeb(t, { ".env": `TEST_API_KEY=${key}` }, script);
  const chat = await visit();
  await chat.ask("Hi");
  await chat.ask("Again");
  assert.match(texts(chat).join("\n"), /notice: .*Incorrect API key.*reply: Hello$/s);
  assert.ok(!JSON.stringify(chat.heard).includes(key));

  const keyless = await (
    await serveWeb(t, {}, [], { model: "anthropic:claude-sonnet-4-6" })
  ).visit();
  await keyless.ask("Hi");
  assert.match(keyless.all("notice")[0].text, /ANTHROPIC_API_KEY/);
});

test("an image goes to the model, and every file is saved and named", async (t) => {
  const { visit, port, headers, dir, requests } = await serveWeb(t, {}, [say("Seen")]);
  const upload = async (name, body) =>
    JSON.parse(
      (
        await ask(port, `/api/uploads?name=${encodeURIComponent(name)}`, {
          method: "POST",
          headers,
          body,
        })
      ).text,
    ).path;
  const paths = [
    await upload("a b.png", PNG),
    await upload("../../.notes.txt", "one"),
    await upload("notes.txt", "two"),
  ];
  assert.deepEqual(
    paths,
    ["a-b.png", "notes.txt", "notes-2.txt"].map((name) => `workspace/uploads/${name}`),
  );
  assert.equal(read(dir, paths[1]), "one");
  await (await visit()).ask("Look", paths);
  const parts = requests[0].messages.at(-1).content;
  assert.deepEqual(
    parts.flatMap((part) => part.image_url?.url ?? []),
    [`data:image/png;base64,${PNG.toString("base64")}`],
  );
  assert.equal(
    parts.find((part) => part.text).text,
    `Look\n\n${paths.map((path) => `[File saved to: ${path}]`).join("\n")}`,
  );
});

test("a camera frame reaches the model and capture_photo, and never git", async (t) => {
  const { visit, dir, requests } = await serveWeb(t, {}, [
    call("capture_photo", { reason: "Hello" }),
    say("Kept"),
  ]);
  const chat = await visit();
  const frame = Buffer.from("ffd8ffe000104a464946", "hex").toString("base64");
  const show = () =>
    chat.send({ type: "video_frame", frame, mimeType: "image/jpeg", source: "camera" });
  const camera = setInterval(show, 200);
  t.after(() => clearInterval(camera));
  show();
  await chat.ask("Keep this");
  clearInterval(camera);
  assert.ok(requests[0].raw.includes(`data:image/jpeg;base64,${frame}`));
  assert.match(chat.all("tool")[0].result, /Photo saved to memory\/photos/);
  assert.equal(git(dir, "status", "--porcelain"), "");
  assert.doesNotMatch(git(dir, "ls-files"), /latest/);
  chat.send({ type: "video_end" });
  await until(() => !existsSync(join(dir, "memory/.latest-frame.jpg")));
});
