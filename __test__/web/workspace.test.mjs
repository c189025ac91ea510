// The web UI of an agent that works in another folder than its own.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { skill } from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  list,
  read,
  repository,
  until,
} from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { ask, serveWeb, signIn } from "../support/web.mjs";

const KEY = "sk-test-0123456789abcdef";
const names = ({ entries }) => entries.map(({ name }) => name);
const changes = (dir) => git(dir, "status", "--porcelain", "--ignored");

async function upload({ port, headers }, name, body) {
  const { text } = await ask(port, `/api/uploads?name=${name}`, { method: "POST", headers, body });
  return JSON.parse(text).path;
}

test("tools act in the workspace, memory stays with the agent, and the rest is in the state", async (t) => {
  const [dir, cwd, stateDir] = [agent(), repository({ "a.txt": "old\n" }), folder()];
  const uploaded = join(stateDir, "uploads/n.txt");
  const script = [
    call("read", { path: uploaded }),
    call("write", { path: "b.txt", content: "new\n" }),
    call("memory", { action: "append", content: "- tea" }),
    say("Done"),
  ];
  const web = await serveWeb(t, dir, script, { cwd, stateDir });
  const chat = await web.visit();
  const path = await upload(web, "n.txt", "From the page");
  chat.send({ type: "video_frame", frame: "/9j/", mimeType: "image/jpeg" });
  await chat.ask("Look", [path]);
  assert.equal(chat.all("prompt")[0].text, `Look\n\n[File saved to: ${uploaded}]`);
  const [reading, writing] = chat.all("tool");
  assert.match(reading.result, /From the page/);
  assert.deepEqual(writing.diff, [{ sign: "+", text: "new", number: 1 }]);
  assert.equal((await web.api("GET", "files", { path })).text, "From the page");
  const [{ file }] = (await web.api("GET", "memory/search", { text: "tea" })).entries;
  assert.match((await web.api("GET", "files", { path: file })).text, /- tea/);
  await web.stop();
  assert.deepEqual([changes(cwd), changes(dir)], ["?? b.txt", ""]);
  assert.equal(list(stateDir, "chat-history").length, 1);

  const again = await serveWeb(t, dir, [], { cwd, stateDir });
  assert.deepEqual(
    (await again.api("GET", "chats")).map(({ id }) => id),
    [chat.id],
  );
  assert.equal((await again.visit(chat.id)).all("reply").at(-1).text, "Done");
  const elsewhere = await serveWeb(t, dir, [], { cwd: folder(), stateDir });
  assert.deepEqual(await elsewhere.api("GET", "chats"), []);
});

test("skills, workflows, schedules and settings go to the agent, and run in the workspace", async (t) => {
  t.after(() => delete process.env.OTHER_API_KEY);
  const [dir, cwd] = [agent(skill("old")), repository({ "a.txt": "a" })];
  const script = ["flow", "job"].flatMap((path) => [
    call("write", { path, content: "x" }),
    say(path),
  ]);
  const { api } = await serveWeb(t, dir, script, { cwd });
  for (const [method, route, fields] of [
    ["POST", "skills", { name: "new", description: "New", instructions: "Do it" }],
    ["POST", "workflows", { name: "w", description: "W", steps: [{ prompt: "Go" }] }],
    ["POST", "schedules", { name: "s", prompt: "Go", cron: "0 0 29 2 *" }],
    ["PUT", "settings/key", { name: "OTHER_API_KEY", key: KEY }],
  ])
    assert.deepEqual(await api(method, route, fields), {});
  for (const route of ["skills", "workflows", "schedules"]) {
    const [{ file }] = await api("GET", route);
    assert.equal((await api("GET", "files", { path: file })).kind, "text", file);
  }
  await api("POST", "workflows/run", { name: "w" });
  await until(
    async () => (await api("GET", "workflows/runs", { name: "w", limit: 1 }))[0].answer === "flow",
  );
  await api("POST", "schedules/run", { id: "s" });
  await until(async () => (await api("GET", "schedules"))[0].lastAnswer === "job");
  await api("PUT", "settings/model", { model: "openai:gpt-4o" });
  assert.match(read(dir, "agent.yaml"), /openai:gpt-4o/);
  assert.deepEqual(
    [read(dir, ".env"), changes(cwd)],
    [`OTHER_API_KEY=${KEY}\n`, "?? flow\n?? job"],
  );
});

test("the files page shows the workspace, and neither folder's secrets nor the state", async (t) => {
  const cwd = folder({ ".env": `ITS_KEY=${KEY}`, "a.txt": KEY, "state/x": "private" });
  const { api } = await serveWeb(t, { ".env": "A=1" }, [], { cwd, stateDir: join(cwd, "state") });
  assert.deepEqual(names(await api("GET", "files")), ["a.txt"]);
  assert.deepEqual(names(await api("GET", "files", { path: "agent:" })), ["agent.yaml"]);
  assert.equal((await api("GET", "files", { path: "a.txt" })).text, "[masked:ITS_KEY]");
  for (const path of ["state/x", "agent:/.env", "agent:/../x", "uploads:/../x", "uploads://x"])
    assert.equal((await api("GET", "files", { path })).status, 403, path);
});

test("an agent that is given by URL chats, and is not edited", async (t) => {
  const cwd = folder();
  const options = { agentDir: undefined, agent: pathToFileURL(agent()).href, cwd };
  const web = await serveWeb(t, {}, [say("Hello")], options);
  const chat = await web.visit();
  await chat.ask("Hi", [await upload(web, "n.txt", "n")]);
  assert.equal(chat.all("reply")[0].text, "Hello");
  const { name, isTrusted } = await web.api("GET", "overview");
  assert.deepEqual([name, isTrusted, list(cwd)], ["helper", false, []]);
  const fields = { name: "new", description: "New", instructions: "Do it" };
  assert.match((await web.api("POST", "skills", fields)).error, /fetched from a URL/);
});

test("gitagent --voice passes the three folders on", async (t) => {
  const [dir, cwd, stateDir] = [agent(), folder({ "a.txt": "a" }), folder()];
  const { model } = await serveModel(t, [say("Hello")]);
  const flags = ["--agent", dir, "--state-dir", stateDir, "--port", "0", "-m", model];
  const running = gitagent(["--voice", ...flags], { cwd });
  t.after(() => running.child.kill("SIGKILL"));
  await until(() => /token=.*\n/.test(running.output.stderr) || running.child.exitCode !== null);
  const { api, visit } = await signIn(/http:\S+token=\w+/.exec(running.output.stderr)[0]);
  await (await visit()).ask("Hi");
  assert.deepEqual(names(await api("GET", "files")), ["a.txt"]);
  running.child.kill("SIGINT");
  assert.equal((await running).code, 0);
  assert.deepEqual([list(cwd), list(dir).includes(".gitagent")], [["a.txt"], false]);
  assert.equal(list(stateDir, "sessions").length, 1);
});
