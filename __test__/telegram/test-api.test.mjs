// The bot against telegram-test-api, which somebody else wrote.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import TelegramServer from "telegram-test-api";
import { doing } from "../support/evals.mjs";
import { read, until } from "../support/machine.mjs";
import { dialogue } from "../support/model.mjs";
import { OWNER, TOKEN } from "./stand-in.mjs";
import { ASKING, serveBot } from "./support.mjs";

test("a chat, an approval and a pairing work through telegram-test-api", async (t) => {
  const api = new TelegramServer({ host: "127.0.0.1", storeTimeout: 600 });
  // It takes the port 0 for its default, so its routes are served here.
  const server = api.webServer.listen(0, "127.0.0.1");
  server.keepAliveTimeout = 0;
  await once(server, "listening");
  t.after(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${server.address().port}`;
  api.config.apiURL = url;
  const { dir, requests } = await serveBot(t, { files: ASKING, telegram: { url } });

  function person(id) {
    const client = api.getClient(TOKEN, { userId: id, chatId: id, userName: `user${id}` });
    const heard = () => api.storage.botMessages.filter((it) => it.message.chat_id === id);
    async function answer(act) {
      const before = heard().length;
      await act();
      await until(() => heard().length > before);
      return heard()[before].message;
    }
    return {
      heard,
      ask: (text) => answer(() => client.sendMessage(client.makeMessage(text))),
      press: (data) => answer(() => client.sendCallback(client.makeCallbackQuery(data))),
    };
  }
  const [owner, stranger] = [person(OWNER.id), person(77)];
  assert.equal((await owner.ask("One")).text, "One");
  const question = await owner.ask(doing(["write", { path: "a.txt", content: "A\n" }]));
  assert.deepEqual(dialogue(requests[1]).slice(0, 2), ["user: One", "assistant: One"]);
  assert.equal(question.text, "write needs your approval\n\npath: a.txt\n\n+A");
  await owner.press(question.reply_markup.inline_keyboard[0][0].callback_data);
  assert.equal(read(dir, "a.txt"), "A\n");

  const [, code] = /code (\w{8})/.exec((await stranger.ask("Let me in")).text);
  assert.match((await owner.ask(`/pair ${code}`)).text, /id 77, can now write/);
  await until(() => stranger.heard().length === 2);
  assert.equal((await stranger.ask("Two")).text, "Two");
  assert.doesNotMatch(requests.map((it) => it.raw).join(), /Let me in/);
});
