// Who gets into the web UI, and how its server starts.

import assert from "node:assert/strict";
import { once } from "node:events";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { createServer } from "node:net";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";
import { agent, folder, launch, put, ROOT, read, setEnv, until } from "../support/machine.mjs";
import { ask, credentials, openSocket, serveWeb, start } from "../support/web.mjs";

const tokenOf = (url) => new URL(url).searchParams.get("token");
const signIn = (port, username, password, headers) =>
  ask(port, "/sign-in", {
    method: "POST",
    headers,
    body: String(new URLSearchParams({ username, password })),
  });

test("the launch URL is printed, and its token becomes a lasting cookie", async (t) => {
  const { port, url, printed } = await start(t, { agentDir: agent() });
  assert.match(url, new RegExp(`^http://localhost:${port}/\\?token=[0-9a-f]{64}$`));
  assert.deepEqual(printed, [`Gitagent's web UI is at ${url}`]);
  const welcome = await ask(port, `/?token=${tokenOf(url)}`);
  assert.equal(welcome.status, 303);
  assert.match(welcome.headers["set-cookie"][0], /Max-Age=\d{8}; HttpOnly; SameSite=Lax$/);
  assert.ok(!JSON.stringify(welcome.headers).includes(tokenOf(url)));
  const page = await ask(port, "/", { headers: credentials(welcome) });
  assert.match(page.text, /<title>Gitagent/);
  assert.match(
    page.headers["content-security-policy"],
    /^default-src 'none'; script-src 'self' 'sha256-/,
  );
});

test("the token is private, and a browser stays signed in across restarts", async (t) => {
  const first = await serveWeb(t);
  assert.equal(statSync(join(process.env.HOME, ".gitagent/web-token.json")).mode & 0o777, 0o600);
  await first.stop();
  const second = await start(t, { agentDir: first.dir, port: first.port });
  assert.equal(second.url, first.url);
  assert.equal((await first.api("GET", "files")).kind, "folder");
});

test("a request without the token gets nothing", async (t) => {
  const { port, headers } = await serveWeb(t);
  const { cookie, "x-gitagent-key": key } = headers;
  for (const path of ["/", "/main.js", "/?token=", `/?token=${"0".repeat(64)}`, "//x"]) {
    const reply = await ask(port, path);
    assert.deepEqual([reply.status, reply.headers["set-cookie"]], [401, undefined], path);
    assert.match(reply.text, /Open the launch link/);
  }
  // The cookie alone is what a server on another port of localhost would be sent.
  for (const part of [
    {},
    { cookie },
    { "x-gitagent-key": key },
    { cookie, "x-gitagent-key": cookie.split("=")[1] },
  ]) {
    assert.equal((await ask(port, "/api/files", { headers: part })).status, 401);
    await assert.rejects(openSocket(port, part), /401/);
  }
});

test("two servers have cookies of their own, and neither takes the other's", async (t) => {
  const [one, other] = [await serveWeb(t), await serveWeb(t)];
  const [name, otherName] = [one, other].map(({ headers }) => headers.cookie.split("=")[0]);
  assert.notEqual(name, otherName);
  const headers = { ...one.headers, cookie: one.headers.cookie.replace(name, otherName) };
  assert.equal((await ask(other.port, "/api/files", { headers })).status, 401);
  const both = { ...other.headers, cookie: `${one.headers.cookie}; ${other.headers.cookie}` };
  assert.equal((await ask(other.port, "/api/files", { headers: both })).status, 200);
});

test("another Host or Origin is refused, whatever it knows", async (t) => {
  const { port, url, headers } = await serveWeb(t);
  const strangers = [
    { host: `rebound.example:${port}` },
    { host: `localhost.rebound.example:${port}` },
    { host: `localhost@rebound.example:${port}` },
    { origin: "https://other.example" },
    { origin: `http://localhost:${port + 1}` },
    { origin: "null" },
    { "sec-fetch-site": "same-site" },
  ];
  for (const stranger of strangers) {
    const sent = { ...headers, ...stranger };
    for (const path of ["/", "/api/files", `/?token=${tokenOf(url)}`])
      assert.equal(
        (await ask(port, path, { headers: sent })).status,
        403,
        JSON.stringify(stranger),
      );
    await assert.rejects(openSocket(port, sent), /403/);
  }
});

test("only the page's own files are served", async (t) => {
  const { port, headers } = await serveWeb(t);
  for (const path of [
    "/../package.json",
    "/%2e%2e/server/index.js",
    "/agent.yaml",
    "/tsconfig.json",
  ])
    assert.equal((await ask(port, path, { headers })).status, 404, path);
});

test("listening elsewhere needs a password", async (t) => {
  await assert.rejects(start(t, { agentDir: agent(), host: "0.0.0.0" }), /Set GITAGENT_PASSWORD/);
  setEnv(t, { GITAGENT_ALLOWED_HOSTS: "agent.example" });
  await assert.rejects(start(t, { agentDir: agent() }), /agent\.example.*Set GITAGENT_PASSWORD/);
});

test("GITAGENT_HOST is listened on, behind the password", {
  skip: process.platform !== "linux",
}, async (t) => {
  setEnv(t, { GITAGENT_HOST: "127.0.0.2", GITAGENT_PASSWORD: "open sesame" });
  const { url, port } = await start(t, { agentDir: agent() });
  assert.equal(url, `http://127.0.0.2:${port}/`);
  const reply = await fetch(url);
  assert.equal(reply.status, 401);
  assert.match(await reply.text(), /type="password"/);
});

test("by default it listens on loopback alone", async (t) => {
  const { listen } = Object.getPrototypeOf(createServer());
  const addresses = [];
  t.mock.method(Object.getPrototypeOf(createServer()), "listen", function (port, address) {
    addresses.push(address);
    return listen.call(this, port, address);
  });
  await start(t, { agentDir: agent() });
  assert.deepEqual(addresses, ["127.0.0.1", "::1"]);
});

test("with a password, only it opens the server, and guesses are limited", async (t) => {
  const before = await serveWeb(t);
  await before.stop();
  setEnv(t, {
    GITAGENT_PASSWORD: "open sesame",
    GITAGENT_USERNAME: "me",
    GITAGENT_ALLOWED_HOSTS: "agent.example",
  });
  const { port, url } = await start(t, { agentDir: before.dir, port: before.port });
  assert.equal(url, `http://localhost:${port}/`);
  assert.equal((await before.api("GET", "files")).status, 401);
  assert.match((await ask(port, `/?token=${tokenOf(before.url)}`)).text, /type="password"/);

  const proxied = { host: "agent.example", origin: "https://agent.example" };
  const welcome = await signIn(port, "me", "open sesame", proxied);
  assert.match(welcome.headers["set-cookie"][0], /; Secure$/);
  const headers = { ...proxied, ...credentials(welcome) };
  for (let guess = 0; guess < 10; guess++)
    assert.equal(
      (await signIn(port, ...(guess % 2 ? ["admin", "open sesame"] : ["me", "no"]))).status,
      401,
    );
  const spent = await signIn(port, "me", "open sesame");
  assert.deepEqual([spent.status, spent.headers["set-cookie"]], [429, undefined]);
  assert.equal((await ask(port, "/api/files", { headers })).status, 200);
});

test("the browser is opened with a token that works once", async (t) => {
  const dir = folder({ browser: '#!/bin/sh\necho "$1" > "$0.new" && mv "$0.new" "$0.url"\n' });
  chmodSync(join(dir, "browser"), 0o755);
  setEnv(t, { BROWSER: join(dir, "browser") });
  const { port } = await start(t, { agentDir: agent() });
  await until(() => existsSync(join(dir, "browser.url")));
  const path = `/?token=${tokenOf(read(dir, "browser.url").trim())}`;
  assert.deepEqual([(await ask(port, path)).status, (await ask(port, path)).status], [303, 401]);
});

test("a failure to start names the cause and the next step", async (t) => {
  const { port, dir, api } = await serveWeb(t);
  const inUse = {
    message: `Port ${port} is in use. Stop the program that has it, or give your command another number with --port.`,
  };
  await assert.rejects(start(t, { agentDir: dir, port }), inUse);
  setEnv(t, { PORT: String(port) });
  await assert.rejects(start(t, { agentDir: dir, port: undefined }), inUse);
  await assert.rejects(start(t, { agentDir: dir, port: 70000 }), /The port is "70000"/);
  await assert.rejects(start(t, { agentDir: join(dir, "none") }), /none does not exist/);
  setEnv(t, { GITAGENT_MAX_FILE_BYTES: "5MB" });
  await assert.rejects(start(t, { agentDir: dir }), /GITAGENT_MAX_FILE_BYTES is "5MB"/);
  assert.equal((await api("GET", "files")).kind, "folder");
});

test("a damaged token file is left alone, and not quoted", async (t) => {
  const text = '{"version":1,"token":"abcdef';
  setEnv(t, { HOME: put(folder(), { ".gitagent/web-token.json": text }) });
  const warn = t.mock.method(console, "warn", () => {});
  assert.equal((await (await serveWeb(t)).api("GET", "files")).kind, "folder");
  assert.match(warn.mock.calls[0].arguments[0], /web-token\.json cannot be used.*is damaged/);
  assert.equal(read(process.env.HOME, ".gitagent/web-token.json"), text);
});

test("a malformed message is answered with its fault, and the server stays up", async (t) => {
  const { visit, port, headers } = await serveWeb(t);
  const chat = await visit();
  const faults = [
    ["{", /not JSON/],
    [Buffer.from([0xff, 0]), /not JSON/],
    ["null", /not a JSON object/],
    ['{"type":"constructor"}', /no known type/],
    ['{"type":"text","text":7}', /"text" must be text/],
    ['{"type":"text","text":" ","files":[]}', /is empty/],
    ['{"type":"text","text":"x","files":[".env"]}', /\.env is private/],
    ['{"type":"audio","audio":"<>"}', /"audio" must be base64/],
    ['{"type":"open","chat":"--help"}', /session/i],
  ];
  for (const [at, [sent, cause]] of faults.entries()) {
    chat.socket.send(sent);
    await until(() => chat.of("error").length > at);
    assert.match(chat.of("error")[at].message, cause);
  }
  t.mock.method(console, "warn", () => {});
  chat.socket.on("error", () => {}).send("x".repeat((4 << 20) + 1));
  assert.equal((await once(chat.socket, "close"))[0], 1009);
  const json = { ...headers, "content-type": "application/json" };
  const reply = await ask(port, "/api/files", { method: "PUT", headers: json, body: "{" });
  assert.deepEqual([reply.status, JSON.parse(reply.text).error], [400, "The message is not JSON."]);
});

test("the package reaches the core by its public entries alone, and writes no HTML", () => {
  const home = join(ROOT, "voice");
  const { dependencies } = JSON.parse(read(home, "package.json"));
  const under = (dir) =>
    readdirSync(dir, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? under(join(dir, entry.name)) : [join(dir, entry.name)],
    );
  const files = [...under(join(home, "server")), ...under(join(home, "web"))].filter((file) =>
    /\.[jt]s$/.test(file),
  );
  const declared = read(ROOT, "index.d.ts") + read(ROOT, "types/agent.d.ts");
  const sdkNames = declared.match(/(?<=^export (function|const) )\w+/gm);
  assert.ok(files.length > 40);
  for (const file of files) {
    const source = read(file, "");
    for (const [, name] of source.matchAll(/(?:from |import |import\()"([^"]+)"/g)) {
      const isOwn =
        name.startsWith(".") && !relative(home, join(dirname(file), name)).startsWith("..");
      const isKnown =
        /^node:|^@open-gitagent\/gitagent$/.test(name) || name.split("/")[0] in dependencies;
      assert.ok(isOwn || isKnown, `${file} imports ${name}`);
    }
    for (const [, name] of source.matchAll(/\bsdk\.(\w+)/g))
      assert.ok(sdkNames.includes(name), name);
    assert.equal(source.includes("createRequire"), /(core|assets)\.js$/.test(file), file);
    assert.equal(source.includes("child_process"), file.endsWith("desktop.js"), file);
    assert.doesNotMatch(source, /innerHTML|outerHTML|insertAdjacentHTML/i, file);
  }
  const loaded = read(home, "server/core.js").matchAll(/\bload(?:\.resolve)?\((.*?)\)/g);
  assert.deepEqual(
    [...loaded].map(([, name]) => name.replace(/\W+/g, " ").trim()),
    ["name package json", "name"],
  );
});

test("the package finds the core beside it, also under its alias", async () => {
  const { dependencies } = JSON.parse(read(ROOT, "voice/package.json"));
  const startBeside = (core) => {
    const modules = join(folder(), "node_modules");
    cpSync(join(ROOT, "voice"), join(modules, "@open-gitagent/voice"), { recursive: true });
    for (const name of [...Object.keys(dependencies), ...core]) {
      mkdirSync(dirname(join(modules, name)), { recursive: true });
      symlinkSync(
        core.includes(name) ? ROOT : join(ROOT, "node_modules", name),
        join(modules, name),
      );
    }
    const options = JSON.stringify({ agentDir: agent(), adapter: "gemini-live", port: 0 });
    const source = `import("@open-gitagent/voice").then((it) => it.startVoiceServer(${options})).then((stop) => stop())`;
    return launch(process.execPath, ["-e", source], { cwd: dirname(modules) });
  };
  for (const name of ["@open-gitagent/gitagent", "gitagent"]) {
    const { code, stderr } = await startBeside([name]);
    assert.equal(code, 0, stderr);
    assert.match(stderr, /web UI is at/);
  }
  assert.match((await startBeside([])).stderr, /needs version 3 of @open-gitagent\/gitagent/);
});
