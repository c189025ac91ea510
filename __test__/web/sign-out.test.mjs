// Each sign-in to the web UI is one of its own, and the server can end it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { agent, folder, list, put, read, setEnv } from "../support/machine.mjs";
import { ask, credentials, openSocket, serveWeb, signIn, start } from "../support/web.mjs";

const statusOf = async (port, headers) => (await ask(port, "/api/files", { headers })).status;
const signOut = (port, headers, where = "") =>
  ask(port, `/api/sign-out${where}`, { method: "POST", headers });
const withPassword = (port) =>
  ask(port, "/sign-in", { method: "POST", body: "username=admin&password=sesame" });

test("signing out ends that browser's sign-in alone, also after a restart", async (t) => {
  setEnv(t, { HOME: folder(), GITAGENT_PASSWORD: "sesame" });
  const agentDir = agent();
  const { port, stop } = await start(t, { agentDir });
  const [mine, other] = [await withPassword(port), await withPassword(port)].map(credentials);
  assert.notEqual(mine.cookie, other.cookie);
  assert.equal(await statusOf(port, { ...mine, cookie: other.cookie }), 401);
  assert.equal((await signOut(port, { cookie: mine.cookie })).status, 401);

  const closed = once(await openSocket(port, mine), "close");
  assert.match((await signOut(port, mine)).headers["set-cookie"][0], /=; Path=\/; Max-Age=0;/);
  await closed;
  await stop();
  await start(t, { agentDir, port });
  assert.deepEqual([await statusOf(port, mine), await statusOf(port, other)], [401, 200]);
  assert.equal((await ask(port, "/", { headers: mine })).status, 401);
  await assert.rejects(openSocket(port, mine), /401/);
});

test("signing out everywhere ends all sign-ins and old links, on every server", async (t) => {
  setEnv(t, { HOME: folder() });
  const [one, other] = [await serveWeb(t), await serveWeb(t)];
  const { socket, type } = await other.visit();
  const printed = t.mock.method(console, "error", () => {});
  const closed = once(socket, "close");
  await signOut(one.port, one.headers, "/everywhere");
  type("Go");
  await closed;
  assert.deepEqual(other.requests, []);
  for (const { port, headers, url } of [one, other]) {
    assert.equal(await statusOf(port, headers), 401);
    assert.equal((await ask(port, `/${new URL(url).search}`)).status, 401);
  }
  const { api } = await signIn(printed.mock.calls[0].arguments[0].split(" ").at(-1));
  assert.equal((await api("GET", "files")).kind, "folder");
});

test("a sign-in with a password ends after 30 days, and its file is then removed", async (t) => {
  setEnv(t, { HOME: folder(), GITAGENT_PASSWORD: "sesame" });
  const { port } = await start(t, { agentDir: agent() });
  const headers = credentials(await withPassword(port));
  const now = Date.now();
  const clock = t.mock.method(Date, "now", () => now + 29 * 86_400_000);
  assert.equal(await statusOf(port, headers), 200);
  clock.mock.mockImplementation(() => now + 31 * 86_400_000);
  assert.equal(await statusOf(port, headers), 401);
  await withPassword(port);
  assert.equal(list(process.env.HOME, ".gitagent/web-sign-ins").length, 1);
});

test("opening the link again keeps the sign-in that other tabs use", async (t) => {
  const { port, url, headers } = await serveWeb(t);
  const again = await ask(port, `/${new URL(url).search}`, { headers: { cookie: headers.cookie } });
  assert.deepEqual(credentials(again), headers);
});

test("a token file of version 1 still lets in, and stays as it is", async (t) => {
  const token = "5f".repeat(32);
  const text = `{"version":1,"token":"${token}"}`;
  setEnv(t, { HOME: put(folder(), { ".gitagent/web-token.json": text }) });
  const { url, api } = await serveWeb(t);
  assert.deepEqual([url.split("=")[1], (await api("GET", "files")).kind], [token, "folder"]);
  assert.equal(read(process.env.HOME, ".gitagent/web-token.json"), text);
});

test("where nothing can be stored, signing in and out still work", async (t) => {
  setEnv(t, { HOME: join(folder({ file: "" }), "file") });
  t.mock.method(console, "warn", () => {});
  t.mock.method(console, "error", () => {});
  const { port, headers } = await serveWeb(t);
  assert.equal(await statusOf(port, headers), 200);
  assert.equal((await signOut(port, headers, "/everywhere")).status, 200);
  assert.equal(await statusOf(port, headers), 401);
});
