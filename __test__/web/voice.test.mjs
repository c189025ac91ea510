// Voice calls, between the web UI's socket and a stand-in for each speech service.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { agent, git, put, settles, until } from "../support/machine.mjs";
import { dialogue, say } from "../support/model.mjs";
import { gate } from "../support/run.mjs";
import { ADAPTERS, serveSpeech, tone } from "../support/speech.mjs";
import { serveWeb } from "../support/web.mjs";

const states = (chat) => chat.of("call").map(({ state }) => state);
const spoken = (chat) => chat.all("speech").map(({ role, text }) => `${role}: ${text}`);

async function dial(t, adapter, script = [], adapterConfig = {}) {
  const service = await serveSpeech(t, adapter);
  const options = {
    adapter,
    adapterConfig: { ...service.options.adapterConfig, ...adapterConfig },
  };
  const web = await serveWeb(t, { "memory/MEMORY.md": "- likes tea" }, script, options);
  const chat = await web.visit();
  chat.send({ type: "call_start" });
  await until(() => states(chat).some((state) => state !== "connecting"));
  return { ...web, service, chat };
}

test("spoken lines that are stored in the branch's chat history show as a chat", async (t) => {
  const dir = agent();
  const chat = "3f1c2a9e-7b4d-4e0a-9c55-1d2e3f4a5b6c";
  const line = (role, text, at) => {
    const msg = { type: "transcript", role, text, spoken: { version: 1, chat, at } };
    return `${JSON.stringify({ ts: Date.parse(at), msg })}\n`;
  };
  put(dir, {
    [`.gitagent/chat-history/${git(dir, "branch", "--show-current")}.jsonl`]:
      line("user", "Good morning", "2026-05-04T08:00:00.000Z") +
      line("assistant", "Hello", "2026-05-04T08:00:01.000Z"),
  });
  const past = await (await serveWeb(t, dir)).visit(chat);
  assert.deepEqual(spoken(past), ["user: Good morning", "assistant: Hello"]);
});

for (const adapter of ADAPTERS) {
  test(`${adapter}: the talk goes on while the agent works, and is kept`, async (t) => {
    const work = gate();
    const config = { model: "my-model", voice: "my-voice", instructions: "Be brief." };
    const { service, chat, requests, stop, dir } = await dial(t, adapter, [() => work], config);
    const line = await service.line(1);
    assert.match(line.instructions, /^Be brief\..*likes tea/s);
    assert.match(line.url + JSON.stringify(line.received[0]), /my-model.*my-voice/);
    chat.send({ type: "audio", audio: "AAEC" });
    await until(() => line.audio.length > 0);
    line.hears("Count the files");
    const id = line.delegates("Count them");
    line.says("On it");
    await until(() => requests.length > 0 && spoken(chat).length === 2);
    line.hears("Any luck");
    line.says("Not yet", undefined, false);
    await until(() => spoken(chat).at(-1) === "assistant: Not yet");
    work.open(say("Three"));
    await chat.idle();
    line.finishes();
    await until(() => line.reports.length > 0);
    assert.deepEqual(
      [dialogue(requests[0]), line.reports],
      [["user: Count them"], [{ id, text: "Three" }]],
    );
    assert.deepEqual(chat.all("notice"), []);

    await stop();
    const past = await (await serveWeb(t, dir)).visit(chat.id);
    assert.deepEqual(spoken(past), [
      "user: Count the files",
      "assistant: On it",
      "user: Any luck",
      "assistant: Not yet",
    ]);
  });

  test(`${adapter}: the speech model is told only the start of a long result`, async (t) => {
    const { service } = await dial(t, adapter, [say("x".repeat(100_000))]);
    const line = await service.line(1);
    line.delegates("Go");
    line.finishes();
    await until(() => line.reports.length > 0);
    assert.equal(line.reports[0].text, "x".repeat(6000));
  });

  test(`${adapter}: a dropped connection comes back, with the talk and the work`, async (t) => {
    const work = gate();
    const { service, chat, requests } = await dial(t, adapter, [() => work]);
    const first = await service.line(1);
    first.hears("Count the files");
    first.delegates("Count them");
    await until(() => requests.length > 0);
    service.status = 503;
    first.socket.terminate();
    await until(() => service.attempts > 1);
    chat.send({ type: "audio", audio: "AAEC" });
    work.open(say("Three"));
    service.status = undefined;
    const second = await service.line(2);
    await until(() => second.reports.length > 0 && second.audio.length > 0);
    assert.match(second.instructions, /Count the files/);
    assert.match(second.reports[0].text, /"Count them".*Three/s);
    assert.deepEqual([second.reports[0].id, requests.length], [undefined, 1]);
    assert.deepEqual([...new Set(states(chat))], ["connecting", "live", "reconnecting"]);
  });

  test(`${adapter}: the user cuts in, and is seen`, async (t) => {
    const { service, chat } = await dial(t, adapter);
    const line = await service.line(1);
    line.says("A long story", tone(440, 60, 24_000), false);
    await until(() => chat.of("audio_delta").length > 0);
    chat.send({ type: "video_frame", frame: "/9j/", mimeType: "image/jpeg", source: "screen" });
    chat.send({ type: "audio", audio: "AAEC" });
    await until(() => line.audio.length > 0);
    line.bargeIn();
    line.bargeIn();
    await until(() => chat.of("interrupt").length > 0 && line.frames.length > 0);
    assert.equal(line.frames[0], "/9j/");
    if (adapter === "openai-realtime") {
      await until(() => line.frames.length === 2);
      const types = line.received
        .slice(2)
        .map(({ type }) => type.replace("conversation.item.", ""));
      assert.deepEqual(types, ["truncate", "create", "delete", "create"]);
    }
    chat.send({ type: "call_end" });
    await once(line.socket, "close");
  });

  test(`${adapter}: a rejected key is named once, and is not shown`, async (t) => {
    const { service, chat } = await dial(t, adapter, [say("Hello")], { apiKey: "wrong-key" });
    await chat.ask("Typing works");
    assert.match(chat.all("notice")[0].text, /rejected the key\. Check (OPENAI|GEMINI)_API_KEY/);
    assert.deepEqual([states(chat), service.attempts], [["connecting", "ended"], 1]);
    assert.ok(!JSON.stringify(chat.heard).includes("wrong-key"));

    service.status = 401;
    chat.send({ type: "call_start" });
    await until(() => states(chat).length === 4);
    assert.deepEqual(
      [chat.all("notice")[1].text, service.attempts],
      [chat.all("notice")[0].text, 2],
    );
  });
}

test("with no key a call says what it needs, and a saved key is used at once", async (t) => {
  t.after(() => delete process.env.GEMINI_API_KEY);
  const service = await serveSpeech(t, "gemini-live");
  const { visit, api } = await serveWeb(t);
  const chat = await visit();
  chat.send({ type: "call_start" });
  assert.equal(
    (await chat.find("notice")).text,
    "Voice needs OPENAI_API_KEY. Add it under Settings.",
  );
  await api("PUT", "settings/voice", { adapter: "gemini-live" });
  await api("PUT", "settings/key", {
    name: "GEMINI_API_KEY",
    key: service.options.adapterConfig.apiKey,
  });
  chat.send({ type: "call_start" });
  const line = await service.line(1);
  line.hears("Only talk");
  line.says("Fine");
  await until(() => spoken(chat).length === 2);
  chat.send({ type: "call_end" });
  await once(line.socket, "close");
  assert.deepEqual(
    (await api("GET", "chats")).map(({ title }) => title),
    ["Only talk"],
  );
});

test("openai-realtime: a call that was cut off, or has no task, runs nothing", async (t) => {
  const { service, requests } = await dial(t, "openai-realtime");
  const line = await service.line(1);
  line.delegates("Delete every", "incomplete");
  const id = line.delegates(undefined);
  await until(() => line.reports.length > 0);
  assert.deepEqual([line.reports.map((it) => it.id), requests], [[id], []]);
});

test("gemini-live: goAway resumes the session after the turn, and a stale handle is dropped", async (t) => {
  const work = gate();
  const { service, chat } = await dial(t, "gemini-live", [() => work]);
  const first = await service.line(1);
  first.send({ sessionResumptionUpdate: { newHandle: "h1", resumable: true } });
  first.says("One", undefined, false);
  first.send({ goAway: { timeLeft: "50s" } });
  first.says(" two");
  const second = await service.line(2);
  await settles(() => [second.handle, spoken(chat)], ["h1", ["assistant: One two"]]);
  assert.ok(!states(chat).includes("reconnecting"));

  second.send({ toolCallCancellation: { ids: [second.delegates("Count")] } });
  await chat.find("prompt");
  work.open(say("Three"));
  await until(() => second.reports.length > 0);
  assert.equal(second.reports[0].id, undefined);
  second.send({ sessionResumptionUpdate: { newHandle: "stale", resumable: true } });
  second.socket.close(1011, "Internal error");
  assert.equal((await service.line(3)).handle, undefined);
});
