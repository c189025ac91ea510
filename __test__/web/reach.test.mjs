// The pages for everyone: in Firefox, by keyboard, on a phone, and behind an HTTPS proxy.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import {
  findProgram,
  launchBrowser,
  launchFirefox,
  openPage,
  sendMessage,
} from "../support/browser.mjs";
import { manifest, skill } from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  put,
  ROOT,
  read,
  setEnv,
  settles,
  until,
} from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { button, goTo, idle, openWeb, shows } from "../support/pages.mjs";
import { freePort } from "../support/servers.mjs";
import { start } from "../support/web.mjs";

const FILES = {
  ...manifest("permissions: { mode: default }"),
  ...skill("deploy"),
  "SOUL.md": "Be calm.\n",
  "memory/MEMORY.md": "# Memory\n- likes tea\n",
  "workflows/w.yaml":
    "name: w\ndescription: W\nsteps: [{skill: __approval_gate__, prompt: Go on?}, {prompt: Go}]\n",
  "workflows/broken.yaml": "[",
  "schedules/s.yaml": "id: s\nprompt: Go\ncron: 0 0 29 2 *\n",
};
const ANSWER = "All **well**\n\n```js\nlet a;\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |";
const script = () => [
  call("write", { path: "a.txt", content: "new\n" }),
  ...Array(3).fill(say(ANSWER)),
];

/** Tabs to a control and presses Enter on it, or types into it. */
async function byKeyboard(page, control, text) {
  await control.waitFor();
  for (
    let presses = 0;
    !(await control.evaluate((it) => it === document.activeElement));
    presses++
  ) {
    assert.ok(presses < 100, `Tab does not reach ${control}`);
    const isAhead = await control.evaluate(
      (it) => it.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING,
    );
    await page.keyboard.press(isAhead ? "Shift+Tab" : "Tab");
  }
  await (text ? page.keyboard.type(text) : page.keyboard.press("Enter"));
}

/** Goes through every page with no pointer, and calls `look` on each screen. */
async function mainPaths({ page, dir }, look) {
  const press = (name, scope = page) => byKeyboard(page, button(scope, name).first());
  const confirm = async (name) => {
    await page.getByRole("dialog").waitFor();
    await look();
    await press(name, page.getByRole("dialog"));
    await page.getByRole("dialog").waitFor({ state: "detached" });
  };
  const open = async (name) => {
    await look();
    if (await button(page, "Menu").isVisible()) await press("Menu");
    await byKeyboard(
      page,
      page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }),
    );
    await page.getByRole("heading", { name, level: 1 }).waitFor();
  };
  await shows(page, "What shall we work on?");
  await look();
  await byKeyboard(page, page.getByRole("textbox", { name: "Message" }), "Write it\n");
  await button(page, "Allow").waitFor();
  await look();
  await press("Allow");
  await shows(page, "All well");
  await idle(page);
  assert.equal(read(dir, "a.txt"), "new\n");
  await press("Rewind to before prompt 1");
  await shows(page, "1 message leaves");
  await confirm("Cancel");

  await open("Memory");
  await press("Forget: likes tea");
  await confirm("Forget");
  await open("Skills");
  await press("New skill");
  for (const label of ["Name", "When to use it", "Instructions"])
    await byKeyboard(page, page.getByLabel(label, { exact: true }), "typed");
  await confirm("Create");
  await open("Workflows");
  await press("Run");
  await press("Allow");
  await shows(page, "All well");
  await open("Schedules");
  await press("Run now");
  await shows(page, "All well");
  await open("Files");
  await byKeyboard(page, page.getByRole("link", { name: "SOUL.md" }));
  await byKeyboard(page, page.getByRole("textbox", { name: "Text of SOUL.md" }), "!");
  await press("Save");
  await until(() => git(dir, "log", "-1", "--format=%s") === "Edit SOUL.md");
  await open("History");
  await press("Revert");
  await shows(page, "Be calm.");
  await confirm("Revert");
  assert.equal(read(dir, "SOUL.md"), "Be calm.\n");
  await open("Settings");
  await shows(page, "Voice and looks");
  await look();
}

/** Fails on what axe-core rates as serious, and on a page that scrolls sideways. */
async function audit(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  await page.locator(".is-paused, .loading").first().waitFor({ state: "detached" });
  const { violations } = await page.evaluate(() =>
    window.axe.run({ resultTypes: ["violations"], preload: false }),
  );
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  assert.deepEqual(
    serious.flatMap(({ nodes }) => nodes.map((it) => `${it.html} ${it.failureSummary}`)),
    [],
  );
  const overflows = () =>
    [...document.querySelectorAll("html, .page, dialog")].some(
      (it) => it.scrollWidth > it.clientWidth,
    );
  assert.equal(await page.evaluate(overflows), false, page.url());
}

for (const [name, context] of Object.entries({
  "a light desktop": {},
  "a dark phone": { viewport: { width: 375, height: 700 }, colorScheme: "dark" },
})) {
  test(`on ${name} the main paths work by keyboard, with no serious fault of accessibility`, async (t) => {
    const web = await openWeb(t, FILES, script(), { context });
    await mainPaths(web, () => audit(web.page));
  });
}

test("in Firefox the main paths work by keyboard", {
  skip: !findProgram("firefox-esr", "firefox") && "no Firefox",
}, async (t) => {
  await mainPaths(await openWeb(t, FILES, script(), { launch: launchFirefox }), () => {});
});

test("a shared screen reaches the model, and its still goes when the sharing ends", async (t) => {
  const { page, dir, requests } = await openWeb(t, {}, [say("Seen")], {
    launch: (t) => launchBrowser(t, { sharesScreen: true }),
  });
  const hasStill = () =>
    git(dir, "status", "--porcelain", "--ignored", "-uall").includes(".latest-screen.jpg");
  await button(page, "Share the screen").click();
  await until(hasStill);
  await sendMessage(page, "What is this?");
  await shows(page, "Seen");
  assert.match(requests[0].raw, /data:image\/jpeg;base64,\/9j\//);
  await button(page, "Share the screen").click();
  await until(() => !hasStill());
});

async function serveNginx(t, upstream) {
  const port = await freePort();
  const dir = folder();
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=agent.localhost -keyout key -out cert";
  execFileSync("openssl", request.split(" "), { cwd: dir, stdio: "pipe" });
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (it) => `${it}_temp_path ${dir};`,
  );
  // The location is the one in the web UI's README.
  const [location] = /^location \/ \{[\s\S]*?^\}/m.exec(read(ROOT, "voice/README.md"));
  put(dir, {
    conf: `daemon off; master_process off; pid ${dir}/pid; events {}
      http { access_log off; ${temporary.join(" ")}
        server { listen 127.0.0.1:${port} ssl; ssl_certificate cert; ssl_certificate_key key; ${location.replace("3333", upstream)} } }`,
  });
  const nginx = spawn(findProgram("nginx"), ["-p", dir, "-c", join(dir, "conf"), "-e", "stderr"], {
    stdio: "ignore",
  });
  t.after(() => nginx.kill());
  await until(() => {
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect").then(
      () => socket.destroy(),
      () => false,
    );
  });
  return `https://agent.localhost:${port}`;
}

test("behind nginx a browser signs in over HTTPS, reaches the page it asked for, and chats", {
  skip: !findProgram("nginx") && "no nginx",
}, async (t) => {
  setEnv(t, { GITAGENT_PASSWORD: "open sesame", GITAGENT_ALLOWED_HOSTS: "agent.localhost" });
  const { model } = await serveModel(t, [say("Through")]);
  const dir = agent();
  const address = await serveNginx(t, (await start(t, { agentDir: dir, model })).port);
  const page = await openPage(await launchBrowser(t), `${address}/#/skills`, {
    ignoreHTTPSErrors: true,
  });
  for (const [name, password, outcome] of [
    ['"><b>', "wrong", "password is wrong"],
    ["admin", "open sesame", "No skills yet"],
  ]) {
    await page.getByLabel("User name").fill(name);
    await page.getByLabel("Password").fill(password);
    await button(page, "Sign in").click();
    await shows(page, outcome);
    if (password === "wrong") await settles(() => page.getByLabel("User name").inputValue(), name);
  }
  assert.deepEqual(
    (await page.context().cookies()).map(({ secure }) => secure),
    [true],
  );
  await goTo(page, "chat");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "a.bin", mimeType: "text/plain", buffer: Buffer.alloc(2 << 20) });
  await sendMessage(page, "Hi");
  await shows(page, "Through");
  assert.deepEqual([read(dir, "workspace/uploads/a.bin").length, page.problems], [2 << 20, []]);
});
