// Setting Telegram up.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { TLSSocket } from "node:tls";
import axe from "axe-core";
import { launchBrowser, openPage } from "../support/browser.mjs";
import { folder, put, read, setEnv, until } from "../support/machine.mjs";
import { button, goTo, shows, submit } from "../support/pages.mjs";
import { GUEST, OWNER, STRANGER, serveTelegram, TOKEN } from "./stand-in.mjs";
import { serveBot } from "./support.mjs";

const UNSET = { TELEGRAM_BOT_TOKEN: "", TELEGRAM_OWNER_ID: "", TELEGRAM_ALLOWED_USERS: "" };
const problem = (api) => until(async () => (await api("GET", "telegram")).problem);

test("Settings sets the bot up, names its owner, lets a person in, and turns it off", async (t) => {
  const { telegram, url, dir, api, requests } = await serveBot(t, { variables: UNSET });
  const page = await openPage(await launchBrowser(t), url);
  await page.getByRole("textbox", { name: "Message" }).waitFor();
  await goTo(page, "settings");
  const card = page.getByRole("region", { name: "Telegram" });
  await button(card, "Set up").click();
  await submit(page, "Save", { "Bot token": "4242:mistaken-token" });
  await shows(page, "Telegram refused the bot's token");
  await button(card, "Change").click();
  await submit(page, "Save", { "Bot token": ` ${TOKEN} ` });
  await shows(page, "Connected as @helper_bot");
  await shows(page, "no owner yet");

  const [, owner] = /id is (\d+)/.exec(await telegram.ask(OWNER, "/start"));
  await button(card, "Change").click();
  await submit(page, "Save", { "Owner's id": owner, "Other people": "@Gus_G" });
  assert.equal(await telegram.ask(OWNER, "Hi"), "Hi");
  assert.match(requests[0].raw, /"cli"/);
  assert.equal(await telegram.ask(GUEST, "Hi"), "Hi");

  await telegram.ask({ ...STRANGER, first_name: "<b>Sam</b>" }, "Hi");
  await button(card, "Let in <b>Sam</b>").waitFor();
  await page.evaluate(axe.source);
  const { violations } = await card.evaluate((element) => globalThis.axe.run(element));
  assert.deepEqual(
    violations.map((it) => it.id),
    [],
  );
  await button(card, "Let in <b>Sam</b>").click();
  await telegram.next(STRANGER, /let you in/);
  await button(card, "Unpair <b>Sam</b>").click();
  await card.getByText("Paired").waitFor({ state: "detached" });
  assert.match(await telegram.ask(STRANGER, "Hi"), /pairing code/);
  assert.doesNotMatch(JSON.stringify(await api("GET", "telegram")), /secret|masked/);

  await button(card, "Turn off").click();
  await submit(page, "Remove the token");
  await button(card, "Set up").waitFor();
  assert.doesNotMatch(read(dir, ".env"), /BOT_TOKEN/);
  assert.deepEqual(page.problems, []);
});

test("a mistake in a setting is named, and saves and starts nothing", async (t) => {
  const { api, dir, telegram } = await serveBot(t, {
    variables: { TELEGRAM_OWNER_ID: "1001,2002" },
  });
  assert.match(await problem(api), /TELEGRAM_OWNER_ID must be one numeric id/);
  const before = read(dir, ".env");
  for (const fields of [{ token: "abc" }, { owner: "@olga" }, { allowed: TOKEN }, { owner: 5 }]) {
    const { status, error } = await api("PUT", "telegram", fields);
    assert.deepEqual([status, /secret|masked/.test(error)], [400, false]);
  }
  assert.deepEqual([read(dir, ".env"), telegram.calls], [before, []]);
});

test("the .env of an untrusted folder starts no bot", async (t) => {
  const { api, telegram, stop } = await serveBot(t, { options: { trust: false } });
  assert.equal((await api("GET", "telegram")).hasToken, false);
  assert.equal((await api("PUT", "telegram", { token: TOKEN })).status, 403);
  await stop();
  assert.deepEqual(telegram.calls, []);
});

test("a stored file that is damaged or newer stops the bot, and stays as it is", async (t) => {
  const { api, telegram } = await serveBot(t, { variables: UNSET });
  const path = ".gitagent/telegram/4242.json";
  put(process.env.HOME, { [path]: '{"version":2}' });
  await api("PUT", "telegram", { token: TOKEN });
  assert.match(await problem(api), /4242\.json cannot be used: it is from a newer version/);
  put(process.env.HOME, { [path]: "{" });
  await until(async () => /is damaged/.test(await problem(api)));
  assert.deepEqual([read(process.env.HOME, path), telegram.calls], ["{", []]);
});

test("messages and files go through HTTPS_PROXY, and trust SSL_CERT_FILE", async (t) => {
  const [telegram, cwd] = [await serveTelegram(t), folder()];
  const request =
    "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=bots.test -addext subjectAltName=DNS:bots.test";
  execFileSync("openssl", request.split(" "), { cwd, stdio: "pipe" });
  const identity = { isServer: true, key: read(cwd, "key"), cert: read(cwd, "cert") };
  // The proxy ends the TLS itself, and leads only to the stand-in.
  const proxy = createServer().on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    const ends = [
      new TLSSocket(socket, identity),
      connect(new URL(telegram.url).port, "127.0.0.1"),
    ];
    ends[0].pipe(ends[1]).pipe(ends[0]);
    for (const [index, end] of ends.entries()) end.on("error", () => ends[1 - index].destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  setEnv(t, {
    HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`,
    SSL_CERT_FILE: join(cwd, "cert"),
  });
  await serveBot(t, { telegram, variables: { TELEGRAM_API_ROOT: "https://bots.test/" } });
  assert.match(await telegram.ask(OWNER, undefined, { document: telegram.file("A") }), /saved to/);
});
