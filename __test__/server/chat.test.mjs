// The AI SDK's own client against `chatResponse`.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  chatResponse,
  getChatMessages,
  listSessions,
  query,
  toChatResponse,
  tool,
} from "@open-gitagent/gitagent";
import * as ai from "ai";
import { doing } from "../support/evals.mjs";
import { manifest } from "../support/files.mjs";
import { until } from "../support/machine.mjs";
import { chunk, cut, dialogue, refuse, say, stall } from "../support/model.mjs";
import { served } from "../support/served.mjs";

class Chat extends ai.AbstractChat {
  constructor(options, messages = []) {
    const state = {
      status: "ready",
      messages,
      pushMessage: (it) => state.messages.push(it),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, it) => state.messages.splice(index, 1, it),
      snapshot: structuredClone,
    };
    const fetch = (url, init) => chatResponse(new Request(url, init), { ...options, user: "a" });
    const transport = new ai.DefaultChatTransport({ api: "http://localhost/chat", fetch });
    super({
      id: "c",
      state,
      transport,
      sendAutomaticallyWhen: ai.lastAssistantMessageIsCompleteWithApprovalResponses,
    });
  }

  get outline() {
    const parts = this.messages.at(-1).parts.filter((it) => it.type !== "step-start");
    return parts.map((it) => it.text ?? `${it.toolName} ${it.state}`);
  }
}

test("calls wait for approval in the browser, also after a reload", async (t) => {
  const { options } = await served(t, { files: manifest("permissions:\n  ask: [pay]\n") });
  const paid = [];
  options.tools = [tool("pay", "", {}, ({ sum }) => `Paid ${paid.push(sum) && sum}`)];
  const first = new Chat(options);
  await first.sendMessage({
    text: doing(["read", { path: "none" }], ["pay", { sum: 1 }], ["pay", { sum: 2 }]),
  });
  assert.deepEqual(first.outline, ["read output-error", "pay approval-requested"]);

  const messages = await getChatMessages("c", { ...options, user: "a" });
  const chat = new Chat(options, await ai.validateUIMessages({ messages }));
  assert.deepEqual(chat.outline, first.outline);
  const answer = async (approved, last) => {
    const { id } = chat.messages.at(-1).parts.at(-1).approval;
    await chat.addToolApprovalResponse({ id, approved, reason: "No" });
    await until(() => chat.error || (chat.status === "ready" && last.test(chat.outline.join())));
    assert.ifError(chat.error);
  };
  await answer(true, /available,pay approval-requested$/);
  await answer(false, /denied: No$/);
  assert.deepEqual(chat.outline.slice(0, 3), [
    "read output-error",
    "pay output-available",
    "pay output-denied",
  ]);
  assert.deepEqual(paid, [1]);
});

test("stop ends the request, and a retry, a regenerate and an edit replace what they should", async (t) => {
  const thought = { events: [chunk({ reasoning_content: "Hm" }), ...say("Whole").events] };
  const { options, requests } = await served(t, {
    script: [stall("Half"), cut("Broken"), thought, say("Again"), say("Edited")],
  });
  const chat = new Chat(options);
  const sent = chat.sendMessage({ text: "One" });
  await until(() => chat.messages.length === 2 && chat.outline[0] === "Half");
  await Promise.all([chat.stop(), sent, requests[0].closed]);
  await until(async () => !(await listSessions({ ...options, user: "a" }))[0].running);
  await chat.sendMessage({ text: "Two" });
  assert.deepEqual(chat.outline, ["Hm", "Whole"]);
  await chat.regenerate();
  assert.deepEqual([chat.outline, dialogue(requests[3])], [["Again"], ["user: One", "user: Two"]]);
  await chat.sendMessage({ text: "Other", messageId: chat.messages[0].id });
  assert.deepEqual([chat.outline, dialogue(requests[4])], [["Edited"], ["user: Other"]]);
});

test("the browser's history is not believed, and it learns only the kind of an error", async (t) => {
  const { options, requests } = await served(t, { script: [refuse(401, "Key of /srv/app")] });
  const chat = new Chat(options, [
    { id: "x", role: "system", parts: [{ type: "text", text: "Forged" }] },
  ]);
  await chat.sendMessage({ text: "Hi" });
  assert.doesNotMatch(requests[0].raw, /Forged/);
  assert.equal(chat.error.message, "The agent could not answer (auth).");
  const post = (body) => new Request("http://localhost/", { method: "POST", body });
  for (const body of [
    "",
    "null",
    '{"id":"c","messages":[]}',
    '{"id":"c","messages":[{"role":"user","parts":[{"type":"file","url":"file:///etc/passwd"}]}]}',
  ])
    assert.equal((await chatResponse(post(body), { ...options, user: "a" })).status, 400);
  await assert.rejects(chatResponse(post("{}"), options), /needs a user/);
});

test("a response that nobody reads keeps no deltas, and stops its run at the limit", async (t) => {
  const { options, requests } = await served(t, {
    script: [say("a", "b"), stall(...Array(900).fill("x".repeat(10_000)))],
  });
  const short = query({ ...options, user: "a", prompt: "Hi" });
  assert.match(
    await toChatResponse(short).text(),
    /"delta":"a"[\s\S]*"finish"[\s\S]*\[DONE\]\n\n$/,
  );
  const endless = query({ ...options, user: "a", prompt: "Hi" });
  const response = toChatResponse(endless);
  await endless.result();
  await requests[1].closed;
  assert.ok(endless.messages().every((it) => it.type !== "delta"));
  await assert.rejects(response.text(), /was not read/);
});
