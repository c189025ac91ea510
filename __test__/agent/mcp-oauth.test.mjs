// Sign-ins to remote MCP servers: the commands, the stored tokens and who gets them.

import assert from "node:assert/strict";
import { chmodSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { openAgent } from "@open-gitagent/gitagent";
import { guarded, signIn } from "../fixtures/mcp/guarded.mjs";
import { allGone, ask, declaring, fixture, pids } from "../fixtures/mcp/support.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  list,
  MANIFEST,
  put,
  read,
  repository,
  setEnv,
  until,
} from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { collect, gate, journal, run, start } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const RUN_LOGIN = "Run `gitagent mcp login s`";
const NEEDS_SIGN_IN = `MCP server "s" is skipped: it needs a sign-in (HTTP 401). ${RUN_LOGIN}`;
const signIns = () => join(process.env.HOME, ".gitagent/mcp-sign-ins");
const stored = () =>
  existsSync(signIns()) ? list(signIns()).filter((name) => name.endsWith(".json")) : [];

/** A server, and an agent in a home of its own that declares it as `s`. */
async function stage(t, plan, entry = ({ url }) => ({ url })) {
  setEnv(t, { HOME: folder() });
  const server = await guarded(t, plan);
  return { server, dir: declaring({ s: entry(server) }) };
}

async function signedIn(t, ...how) {
  const staged = await stage(t, ...how);
  await signIn({ dir: staged.dir });
  staged.server.seen.length = 0;
  return staged;
}

async function startLogin(t, dir, env) {
  const login = gitagent(["mcp", "login", "s", "--dir", dir], { env });
  t.after(() => login.child.kill("SIGKILL"));
  const address = () => /^(http\S+)\n/m.exec(login.output.stderr)?.[1];
  await until(address);
  return { login, url: address() };
}

test("login opens the browser, list shows the server, and logout ends it", async (t) => {
  const { server, dir } = await stage(t);
  const mcp = (...args) => gitagent(["mcp", ...args, "--dir", dir]);
  assert.deepEqual((await ask(t, { dir })).warnings, [NEEDS_SIGN_IN]);
  assert.match((await mcp("list")).stdout, /^s +http:\S+ +needs sign-in .*gitagent mcp login s/);

  const desk = folder({ browser: '#!/bin/sh\necho "$1" > "$0.tmp"; mv "$0.tmp" "$0.url"\n' });
  chmodSync(join(desk, "browser"), 0o755);
  const { login, url } = await startLogin(t, dir, { BROWSER: join(desk, "browser") });
  await until(() => existsSync(join(desk, "browser.url")));
  assert.equal(read(desk, "browser.url"), `${url}\n`);
  const callback = new URL(url).searchParams.get("redirect_uri");
  assert.equal((await fetch(`${callback}?code=x&state=other`)).status, 404);
  assert.match(await (await fetch(url)).text(), /^Gitagent is signed in/);
  const { code, stdout } = await login;
  assert.deepEqual([code, stdout], [0, "Signed in to s.\n"]);

  assert.equal(statSync(signIns()).mode & 0o777, 0o700);
  assert.equal(statSync(join(signIns(), stored()[0])).mode & 0o777, 0o600);
  assert.equal(git(dir, "status", "--porcelain"), "");
  assert.deepEqual((await ask(t, { dir }, ["s__act"])).answers, ["done"]);
  assert.deepEqual(JSON.parse((await mcp("list", "--json")).stdout), [
    {
      name: "s",
      target: server.url,
      state: "connected",
      problem: null,
      protocol: "2025-06-18",
      canSignIn: true,
      isSignedIn: true,
      tools: ["s__act"],
      prompts: [{ name: "s__plan", description: "Plans <b>the</b> day", arguments: [] }],
    },
  ]);

  assert.equal((await mcp("logout", "s")).stdout, "Signed out of s.\n");
  assert.deepEqual([stored(), (await mcp("logout", "s")).code], [[], 1]);
  assert.deepEqual((await ask(t, { dir })).warnings, [NEEDS_SIGN_IN]);
});

test("a browser on another machine's last address can be pasted", NEEDS_TERMINAL, async (t) => {
  const { dir } = await stage(t);
  const terminal = inTerminal(t, ["mcp", "login", "s", "--dir", dir]);
  await terminal.when("Trust it? [y/N]", "y\r");
  await terminal.when("paste the address that it ends at.");
  const url = /^http\S+/m.exec(terminal.text())[0];
  terminal.type("oops\r");
  await terminal.when("That is not the address at which this sign-in ended.");
  terminal.type(`${(await fetch(url, { redirect: "manual" })).headers.get("location")}\r`);
  await terminal.when("Signed in to s.");
  assert.equal((await terminal.ended).code, 0);
});

test("a terminal's login ends by itself once the browser is back", NEEDS_TERMINAL, async (t) => {
  const { dir } = await stage(t);
  const terminal = inTerminal(t, ["mcp", "login", "s", "--dir", dir, "--trust"]);
  await terminal.when("paste the address that it ends at.");
  await fetch(/^http\S+/m.exec(terminal.text())[0]);
  assert.equal((await terminal.ended).code, 0);
});

test("a login that is refused, stopped or misdirected keeps the earlier one", async (t) => {
  const { server, dir } = await signedIn(t);
  const { login } = await startLogin(t, dir);
  login.child.kill("SIGINT");
  assert.equal((await login).code, 130);
  const pasting = openAgent({ dir }).mcpLogin("s", { onUrl: () => "http://127.0.0.1/?code=x" });
  await assert.rejects(pasting, /not the address at which this sign-in ended/);
  server.denies = true;
  await assert.rejects(signIn({ dir }), { kind: "auth", message: /access_denied/ });
  for (const page of ["javascript:alert(1)", "file:///etc/hosts"]) {
    server.metadata = { authorization_endpoint: page };
    const opening = openAgent({ dir }).mcpLogin("s", { onUrl: () => assert.fail("It was opened") });
    await assert.rejects(opening, (error) => !error.message.includes("It was opened"));
  }
  assert.deepEqual((await ask(t, { dir }, ["s__act"])).answers, ["done"]);
});

test("login says why a server takes none", async (t) => {
  const { url, origin } = await guarded(t, { metadata: { registration_endpoint: undefined } });
  setEnv(t, { HTTP_PROXY: origin });
  const dir = declaring({
    local: fixture(),
    keyed: { url, headers: { authorization: "Bearer x" } },
    closed: { url },
    plain: { url: "http://mcp.invalid/mcp" },
    off: { url, disabled: true },
    bad: { url, timeoutMs: "soon" },
  });
  for (const [name, message] of Object.entries({
    local: /it is a program on this machine/,
    keyed: /has an Authorization header/,
    closed: /set `oauth.clientId`/,
    plain: /a sign-in needs https/,
    off: /its entry is disabled$/,
    bad: /"bad": `timeoutMs` must be a number/,
    absent: /no MCP server "absent". Its trusted ones are: local, keyed, closed, plain\. .*--dir/,
  }))
    await assert.rejects(signIn({ dir }, name), message);
  const slip = declaring({ s: { url, oauth: { client_id: "x" } } });
  assert.match((await ask(t, { dir: slip })).warnings[0], /`oauth` has `client_id`, and its keys/);
});

test("tokens are masked, in a result and in their file, in any agent's session", async (t) => {
  const { server, dir } = await signedIn(t);
  const own = await ask(t, { dir }, ["s__act", { echo: true }]);
  assert.match(own.answers[0], /^\[masked:MCP_SIGN_IN/);
  const command = `cat "${signIns()}"/*.json`;
  const other = await run(t, [call("cli", { command }), say("Done")], { dir: agent() });
  assert.match(other.results[0].content, /"refreshToken": "\[masked:MCP_SIGN_IN/);
  const all = JSON.stringify([own.requests, other.requests, journal(dir), journal(other.dir)]);
  assert.ok(server.issued.every((token) => !all.includes(token)));
});

test("the sandbox cannot read a sign-in", { skip: process.platform !== "linux" }, async (t) => {
  const { dir } = await signedIn(t);
  const path = join(signIns(), stored()[0]);
  const sandbox = { provider: "local", network: true };
  const options = { dir, sandbox, replaceBuiltinTools: false };
  const wanted = [["cli", { command: `cat ${path}` }], ["read", { path }], ["s__act"]];
  const [printed, opened, called] = (await ask(t, options, ...wanted)).answers;
  assert.match(JSON.stringify(printed), /No such file/);
  assert.match(opened.error, /the sandbox hides/);
  assert.equal(called, "done");
});

test("a token goes to no other URL, agent or project", async (t) => {
  const { server, dir } = await signedIn(t);
  const entry = { url: server.url };
  const elsewhere = { dir, mcpServers: { s: { url: `${server.origin}/other` } } };
  const cwd = repository({ ".mcp.json": JSON.stringify({ mcpServers: { s: entry } }) });
  put(dir, { "agent.yaml": MANIFEST });
  const project = { agent: dir, dir: undefined, cwd, trust: true };
  for (const options of [elsewhere, { dir: declaring({ s: entry }) }, project])
    assert.deepEqual((await ask(t, options)).warnings, [NEEDS_SIGN_IN]);
  assert.deepEqual([...new Set(server.seen)], [undefined]);

  await signIn(project);
  assert.deepEqual((await ask(t, project, ["s__act"])).answers, ["done"]);
  assert.equal(await openAgent(project).mcpLogout("s"), true);
  assert.deepEqual(stored(), []);
});

test("a sub-agent that is a folder has sign-ins of its own", async (t) => {
  const { server } = await stage(t);
  const manifest = `name: clerk\nmcp_servers: ${JSON.stringify({ s: { url: server.url } })}`;
  const dir = agent({ "agents/clerk/agent.yaml": manifest });
  await signIn({ dir: join(dir, "agents/clerk") });
  const delegating = call("delegate", { agent: "clerk", task: "Act" });
  await run(t, [delegating, call("s__act"), say("Acted"), say("Done")], { dir });
  assert.equal(server.calls, 1);
});

test("a session with a user gets the sign-in only if the entry shares it", async (t) => {
  const { server, dir } = await signedIn(t);
  const { warnings } = await ask(t, { dir, user: "ann" });
  assert.match(warnings.join(), /a session with a user gets none unless .* shared: true/);
  assert.deepEqual([...new Set(server.seen)], [undefined]);
  await assert.rejects(signIn({ dir, user: "ann" }), /belongs to the agent/);
  const mcpServers = { s: { url: server.url, oauth: { shared: true } } };
  assert.deepEqual((await ask(t, { dir, user: "ann", mcpServers }, ["s__act"])).answers, ["done"]);
});

test("list and login start and contact nothing in a folder that is not trusted", async (t) => {
  const { server } = await stage(t);
  const cwd = declaring({ s: { url: server.url }, local: fixture({ stubborn: true }) });
  const listed = await gitagent(["mcp", "list", "--json"], { cwd });
  assert.equal(listed.stdout, "[]\n");
  assert.match(listed.stderr, /is not trusted, so these are left out: MCP server s, .*--trust/);
  const login = await gitagent(["mcp", "login", "s"], { cwd });
  assert.equal(login.code, 1);
  assert.match(login.stderr, /"s": the folder that declares it is not trusted/);
  assert.deepEqual([server.seen, pids(cwd)], [[], []]);
  const trusted = await gitagent(["mcp", "list", "--trust"], { cwd });
  assert.match(trusted.stdout, /^local .* connected +1 tool, 0 prompts, MCP 2024-11-05$/m);
  await allGone(cwd);
});

for (const [type, path] of [
  ["http", "mcp"],
  ["sse", "sse"],
]) {
  test(`on ${type} an expired token is refreshed, and a revoked one names the command`, async (t) => {
    const { server, dir } = await signedIn(t, {}, (it) => ({ type, url: `${it.origin}/${path}` }));
    const after = (change) => async () => {
      await change();
      return call("s__act");
    };
    const again = after(() => signIn({ dir }));
    const script = [after(server.expire), after(server.revoke), again, say("Done")];
    const { results } = await run(t, script, { dir });
    assert.deepEqual(
      results.map(({ content }) => content),
      [
        "done",
        `MCP server "s" failed: its sign-in has expired or was revoked. ${RUN_LOGIN}`,
        "done",
      ],
    );
    assert.equal(server.calls, 2);
    assert.equal(server.refreshes()[0].resource, server.origin);
  });
}

test("a token that is about to expire is replaced before it is sent", async (t) => {
  const { server, dir } = await signedIn(t, { life: 0 });
  server.life = 3600;
  assert.deepEqual((await ask(t, { dir }, ["s__act"])).answers, ["done"]);
  assert.deepEqual([...new Set(server.seen)], [`Bearer ${server.issued[2]}`]);
});

test("processes that are refused at once make one refresh between them", async (t) => {
  const { server, dir } = await signedIn(t);
  const [all, refused] = [gate(), new Set()];
  server.beforeRefresh = () => all;
  server.onRefusal = (process) => refused.add(process).size === 3 && all.open();
  server.expire();
  const headers = { "x-process": `\${NUMBER}` };
  put(dir, { "agent.yaml": `mcp_servers: ${JSON.stringify({ s: { url: server.url, headers } })}` });
  const lists = ["1", "2", "3"].map((NUMBER) =>
    gitagent(["mcp", "list", "--dir", dir], { env: { NUMBER } }),
  );
  for (const { stdout } of await Promise.all(lists)) assert.match(stdout, / signed in /);
  assert.equal(server.refreshes().length, 1);
});

test("an abort or an outage during a refresh does not lose the sign-in", async (t) => {
  const { server, dir } = await signedIn(t);
  server.expire();
  server.isDown = true;
  assert.match((await ask(t, { dir })).warnings.join(), /could not be refreshed.*mcp login s/);
  server.isDown = false;
  const [reached, released] = [gate(), gate()];
  server.beforeRefresh = () => reached.open() ?? released;
  const { q } = await start(t, [], { dir });
  const ended = collect(q);
  await reached;
  q.abort();
  released.open();
  await ended;
  assert.deepEqual((await ask(t, { dir }, ["s__act"])).answers, ["done"]);
});

for (const [args, signal] of [
  [["mcp", "list"]],
  [["mcp", "list"], "SIGINT"],
  [["Hello"], "SIGINT"],
  [["Hello"], "SIGTERM"],
  [[], "SIGTERM"],
]) {
  test(`[${args}] that ends by ${signal ?? "timeoutMs"} first saves a refresh`, async (t) => {
    const { server, dir } = await signedIn(t);
    const declare = (s) => put(dir, { "agent.yaml": `mcp_servers: ${JSON.stringify({ s })}` });
    declare({ url: server.url, timeoutMs: signal ? 60_000 : 2000 });
    server.expire();
    const model = args[0] === "mcp" ? [] : ["--model", (await serveModel(t, [])).model];
    const leaving = gitagent([...args, ...model, "--dir", dir]);
    // The pause only gives a command that does not wait the time to leave.
    server.beforeRefresh = () => {
      if (signal) leaving.child.kill(signal);
      return Promise.race([leaving, pause(signal ? 1000 : 3000)]);
    };
    await leaving;
    server.beforeRefresh = undefined;
    declare({ url: server.url });
    assert.deepEqual((await ask(t, { dir }, ["s__act"])).answers, ["done"]);
    assert.equal(server.refreshes().length, 1);
  });
}

test("a client that the server has forgotten needs a new login", async (t) => {
  const { server, dir } = await signedIn(t);
  server.expire();
  server.hasLostClient = true;
  assert.deepEqual((await ask(t, { dir })).warnings, [
    `MCP server "s" is skipped: its sign-in has expired or was revoked. ${RUN_LOGIN}`,
  ]);
});

test("list shows a bad entry, and a URL's path without what may be a key", async (t) => {
  const { origin } = await guarded(t);
  setEnv(t, { PART: "hidden" });
  const url = `${origin.replace("//", "//ann:word@")}/v1/\${PART}/mcp?key=hidden`;
  const dir = declaring({ s: { url }, bad: { url: "ftp://x" }, off: { url, disabled: true } });
  const statuses = await openAgent({ dir }).mcpServers();
  assert.deepEqual(
    statuses.map(({ name, target, state }) => [name, target, state]),
    [
      ["s", `${origin}/v1/\${PART}/mcp`, "failed"],
      ["bad", "", "failed"],
    ],
  );
  assert.match(statuses[1].problem, /`url` must be an http/);
});

test("a scope that a call lacks is added at the next login", async (t) => {
  const { server, dir } = await signedIn(t);
  const write = () => ask(t, { dir }, ["s__act", { needs: "write" }]);
  const error = `MCP server "s" failed: its sign-in lacks the scope write. ${RUN_LOGIN}`;
  assert.deepEqual((await write()).answers, [{ error }]);
  await signIn({ dir });
  assert.deepEqual((await write()).answers, ["done"]);
  assert.deepEqual(
    server.asked.map(({ scope }) => scope),
    ["read", "read write"],
  );
});

test("a damaged sign-in counts as none, and a newer one is left alone", async (t) => {
  const { dir } = await signedIn(t);
  const [file] = stored();
  assert.equal(JSON.parse(read(signIns(), file)).version, 1);
  put(signIns(), { [file]: '{"version": 2}' });
  assert.match((await ask(t, { dir })).warnings.join(), /written by a newer Gitagent/);
  await assert.rejects(signIn({ dir }), /written by a newer Gitagent/);
  put(signIns(), { [file]: "{" });
  assert.deepEqual((await ask(t, { dir })).warnings, [NEEDS_SIGN_IN]);
  await signIn({ dir });
  assert.deepEqual((await ask(t, { dir }, ["s__act"])).answers, ["done"]);
});
