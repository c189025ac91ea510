// How a voice call gets through: proxies, certificates, and settings that the service refuses.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { createServer as createTlsServer } from "node:tls";
import { proxyFor } from "../../voice/server/http/network.js";
import { folder, read, setEnv, until } from "../support/machine.mjs";
import { say } from "../support/model.mjs";
import { listen } from "../support/servers.mjs";
import { serveSpeech } from "../support/speech.mjs";
import { serveWeb } from "../support/web.mjs";

const NAMES = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];
const NO_PROXIES = Object.fromEntries(
  [...NAMES, ...NAMES.map((name) => name.toUpperCase())].map((name) => [name, ""]),
);

/** Gives the call's first state after `connecting`, and what the chat was told. */
async function dial({ visit }) {
  const chat = await visit();
  chat.send({ type: "call_start" });
  await until(() => chat.of("call").length > 1);
  const told = () =>
    chat
      .all("notice")
      .map(({ text }) => text)
      .join();
  return { chat, state: chat.of("call")[1].state, told };
}

function pipeBoth(one, other) {
  one.on("error", () => other.destroy()).pipe(other);
  other.on("error", () => one.destroy()).pipe(one);
}

test("a call goes through the proxy, and trusts the authority that is named", async (t) => {
  const service = await serveSpeech(t, "openai-realtime");
  const { port } = new URL(process.env.OPENAI_BASE_URL);
  const keys = folder();
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert
    -subj /CN=speech.test -addext subjectAltName=DNS:speech.test`;
  execFileSync("openssl", request.split(/\s+/), { cwd: keys, stdio: "ignore" });
  const identity = { key: read(keys, "key"), cert: read(keys, "cert") };
  const secured = createTlsServer(identity, (socket) =>
    pipeBoth(socket, connect(port, "127.0.0.1")),
  );
  const securedPort = await listen(t, secured);
  const asked = [];
  const proxy = createServer().on("connect", ({ url, headers }, socket) => {
    asked.push(url);
    if (headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`)
      return socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeBoth(socket, connect(securedPort, "127.0.0.1"));
  });
  const address = `127.0.0.1:${await listen(t, proxy)}`;
  const web = await serveWeb(t, {}, [], service.options);
  setEnv(t, { ...NO_PROXIES, OPENAI_BASE_URL: "https://speech.test/v1", HTTPS_PROXY: address });
  assert.match((await dial(web)).told(), /the proxy in HTTPS_PROXY answered with HTTP status 403/);

  setEnv(t, { HTTPS_PROXY: `http://me:p%40ss@${address}` });
  assert.match((await dial(web)).told(), /could not be reached: self.signed certificate/);
  for (const name of ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]) {
    setEnv(t, { NODE_EXTRA_CA_CERTS: "", [name]: join(keys, "cert") });
    assert.equal((await dial(web)).state, "live");
  }
  assert.deepEqual(asked, Array(4).fill("speech.test:443"));

  setEnv(t, { HTTPS_PROXY: `socks5://me:secret@${address}` });
  assert.match((await dial(web)).told(), /: HTTPS_PROXY must be the URL of an http:\S+ or https:/);
});

test("the proxy is chosen as for a model request", (t) => {
  const chosen = (url, vars) => {
    setEnv(t, { ...NO_PROXIES, ...vars });
    return proxyFor(new URL(url))?.name;
  };
  const all = { ALL_PROXY: "a:1", HTTP_PROXY: "b:1", HTTPS_PROXY: "c:1" };
  assert.equal(chosen("wss://a.test", all), "HTTPS_PROXY");
  assert.equal(chosen("ws://a.test", all), "HTTP_PROXY");
  assert.equal(chosen("wss://a.test", { ...all, https_proxy: "d:1" }), "https_proxy");
  assert.equal(chosen("wss://a.test", { ...all, HTTPS_PROXY: "" }), "ALL_PROXY");
  for (const [host, NO_PROXY, isDirect] of [
    ["localhost", "", true],
    ["127.0.0.2", "", true],
    ["[::1]", "", true],
    ["a.test", "*", true],
    ["api.corp.test", "other.test, CORP.test", true],
    ["corp.test", "*.corp.test", true],
    ["notcorp.test", ".corp.test,,", false],
    ["192.0.2.7", "192.0.2.0/24", true],
    ["192.0.2.7", "192.0.2.8, 2.7, 192.0.2.0/99, 192.0.2.0/", false],
    ["[2001:db8::1]", "2001:db8::/32", true],
  ])
    assert.equal(chosen(`wss://${host}`, { ...all, NO_PROXY }) === undefined, isDirect, host);
});

test("a call whose transcriber is refused goes on without transcripts, and says so", async (t) => {
  const service = await serveSpeech(t, "openai-realtime");
  const web = await serveWeb(t, {}, [say("Three")], service.options);
  service.refuses = ({ audio }) => audio.input.transcription && "That model has shut down";
  const { chat, state, told } = await dial(web);
  const line = await service.line(1);
  const settings = line.received.map(({ session }) => session.audio.input);
  assert.deepEqual(
    settings.map(({ transcription, turn_detection }) => [transcription, turn_detection.type]),
    [
      [{ model: "gpt-transcribe" }, "server_vad"],
      [undefined, "server_vad"],
    ],
  );
  assert.equal(state, "live");
  assert.match(told(), /goes on without transcripts.*That model has shut down/);
  line.bargeIn();
  line.delegates("Count them");
  await until(() => line.unread.length > 0);
  assert.deepEqual([line.unread[0].text, chat.all("speech")], ["Three", []]);

  service.refuses = () => "There is no such voice";
  assert.equal(
    (await dial(web)).told(),
    "OpenAI Realtime refused the call: There is no such voice.",
  );
});
