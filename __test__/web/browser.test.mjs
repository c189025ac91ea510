// The web UI in Chromium.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { launchBrowser, openPage, sendMessage } from "../support/browser.mjs";
import { manifest, skill } from "../support/files.mjs";
import { folder, read, setEnv, settles, until } from "../support/machine.mjs";
import { call, dialogue, say, stall } from "../support/model.mjs";
import { button, shows, submit } from "../support/pages.mjs";
import { listen } from "../support/servers.mjs";
import { ADAPTERS, pitchOf, serveSpeech, tone } from "../support/speech.mjs";
import { serveWeb, start } from "../support/web.mjs";

const [SPOKEN_HERTZ, ANSWER_HERTZ] = [440, 880];

/** Bursts of a tone, which noise suppression lets through as it does speech. */
function microphoneFile() {
  const sound = Buffer.concat([tone(SPOKEN_HERTZ, 0.3, 48_000), Buffer.alloc(19_200)]);
  const head = Buffer.from(
    "RIFF....WAVEfmt \x10\0\0\0\x01\0\x01\0........\x02\0\x10\0data....",
    "latin1",
  );
  for (const [at, value] of [
    [4, 36 + sound.length],
    [24, 48_000],
    [28, 96_000],
    [40, sound.length],
  ])
    head.writeUInt32LE(value, at);
  return join(folder({ "voice.wav": Buffer.concat([head, sound]) }), "voice.wav");
}

const pages = [];
let closeBrowser;
const browser = await launchBrowser(
  {
    after: (close) => {
      closeBrowser = close;
    },
  },
  { microphone: microphoneFile() },
);

async function visit(t, url, options) {
  const page = await openPage(browser, url, options);
  pages.push(page);
  t.after(() => page.context().close());
  return page;
}

/** Another site, on a port of its own. */
async function serveOther(t) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.writeHead(200, { "content-type": "text/html" }).end("<title>Other</title>");
  });
  const port = await listen(t, server);
  return { url: `http://localhost:${port}/`, requests };
}

test("a chat by keyboard, through a reload, an approval, a diff and a stop", async (t) => {
  const files = { ...manifest("compliance: {human_in_the_loop: true}"), "a.txt": "old\n" };
  const script = [
    call("write", { path: "a.txt", content: "new\n" }),
    say("It is **done**."),
    stall("Half"),
  ];
  const { url, port, dir, requests } = await serveWeb(t, files, script);
  const page = await visit(t, url);
  await shows(page, "What shall we work on?");
  assert.equal(page.url(), `http://localhost:${port}/`);
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "n.txt", mimeType: "text/plain", buffer: Buffer.from("n") });
  await page.keyboard.type("Change it");
  await page.keyboard.press("Enter");
  await button(page, "Allow").waitFor();
  await page.reload();
  await page.getByRole("region", { name: "Allow write?" }).getByText("-old").waitFor();
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await page.locator(".reply strong", { hasText: "done" }).waitFor();
  assert.deepEqual([read(dir, "a.txt"), read(dir, "workspace/uploads/n.txt")], ["new\n", "n"]);
  await settles(() => page.locator(".tool .diff > div").allTextContents(), ["1-old", "1+new"]);

  await sendMessage(page, "More");
  await shows(page, "Half");
  await page.keyboard.press("Escape");
  await Promise.all([requests[2].closed, shows(page, "Stopped.")]);
  await button(page, "New chat").click();
  await shows(page, "What shall we work on?");
  await page.getByRole("navigation", { name: "Past chats" }).getByText("Change it").click();
  await shows(page, "Half");
});

test("a model's and a file's text stays text, and fetches nothing", async (t) => {
  const other = await serveOther(t);
  const markup = `<img src="${other.url}a" onerror="document.title='ran'"><script>document.title='ran'</script>`;
  const text = `${markup}\n\n![x](${other.url}b) [y](javascript:document.title='ran') \`<b>\` End`;
  const { url } = await serveWeb(t, { "a.html": markup }, [
    call("read", { path: "a.html" }),
    say(text),
  ]);
  const page = await visit(t, url);
  await sendMessage(page, markup);
  await shows(page, "End");
  await page.locator(".tool-head").click();
  await page.locator(".tool .result").waitFor();
  await settles(() => page.getByRole("log").getByText(markup).count(), 3);
  await settles(() => page.locator(".rows :is(img, script, [href^=javascript])").count(), 0);
  await page.goto(new URL("/#/files/a.html", url).href);
  await settles(() => page.getByRole("textbox", { name: "Text of a.html" }).inputValue(), markup);
  assert.deepEqual(other.requests, []);
});

test("a message past a limit stays a draft, and a very long reply stays plain", async (t) => {
  const { url, requests } = await serveWeb(t, {}, [say(`**Bold** ${"word ".repeat(20_000)}`)]);
  const page = await visit(t, url);
  await sendMessage(page, "Go");
  await page.locator(".reply .verbatim", { hasText: "**Bold**" }).waitFor();

  const long = "word ".repeat(100_001);
  const box = page.getByRole("textbox", { name: "Message" });
  await box.fill(long);
  await box.press("Enter");
  await shows(page, "A message may have 500,000 characters");
  await settles(() => box.inputValue(), long);
  const file = { name: "n.txt", mimeType: "text/plain", buffer: Buffer.from("n") };
  await page.locator("input[type=file]").setInputFiles(Array(101).fill(file));
  await box.fill("Many");
  await box.press("Enter");
  await shows(page, "A message may have 100 files");
  assert.equal(requests.length, 1);
});

test("a page from another origin gets nothing, in a browser that is signed in", async (t) => {
  const { url, dir } = await serveWeb(t);
  const { origin } = new URL(url);
  const page = await visit(t, url);
  await shows(page, "What shall we work on?");
  await page.goto((await serveOther(t)).url);
  const outcomes = await page.evaluate(async (origin) => {
    const options = { credentials: "include" };
    const settle = (promise) =>
      promise.then(
        () => "got",
        () => "refused",
      );
    const load = (target) =>
      new Promise((onload, onerror) => Object.assign(target, { onload, onopen: onload, onerror }));
    const script = Object.assign(document.createElement("script"), { src: `${origin}/main.js` });
    return Promise.all(
      [
        fetch(`${origin}/`, options),
        fetch(`${origin}/api/files`, options),
        fetch(`${origin}/api/uploads?name=a`, {
          ...options,
          method: "POST",
          mode: "no-cors",
          body: "a",
        }),
        load(new WebSocket(`${origin.replace("http", "ws")}/socket`, ["gitagent", "none"])),
        load(document.head.appendChild(script)),
      ].map(settle),
    );
  }, origin);
  assert.deepEqual(outcomes, Array(5).fill("refused"));
  assert.ok(!existsSync(join(dir, "workspace")));
  await page.goto(origin);
  await shows(page, "What shall we work on?");

  const stranger = await visit(t);
  assert.equal((await stranger.goto(origin)).status(), 401);
  await shows(stranger, "Open the launch link");
});

test("the password form signs a browser in", async (t) => {
  const { dir } = await serveWeb(t);
  setEnv(t, { GITAGENT_PASSWORD: "open sesame" });
  const page = await visit(t, (await start(t, { agentDir: dir })).url);
  for (const [password, outcome] of [
    ["wrong", "password is wrong"],
    ["open sesame", "Helps out"],
  ]) {
    await page.getByLabel("User name").fill("admin");
    await page.getByLabel("Password").fill(password);
    await button(page, "Sign in").click();
    await shows(page, outcome);
  }
});

for (const adapter of ADAPTERS) {
  test(`${adapter}: speech goes from the microphone to the agent, and back to the speaker`, async (t) => {
    const service = await serveSpeech(t, adapter);
    const { url, requests } = await serveWeb(t, {}, [say("Three files")], service.options);
    const page = await visit(t, undefined, { permissions: ["microphone", "camera"] });
    // Records what reaches the speaker.
    await page.addInitScript(() => {
      const { connect } = AudioNode.prototype;
      AudioNode.prototype.connect = function (target) {
        if (this instanceof AudioBufferSourceNode && target instanceof AudioDestinationNode) {
          window.tap ??= new AnalyserNode(this.context, { fftSize: 4096 });
          connect.call(this, window.tap);
        }
        return connect.call(this, target);
      };
      window.played = () => {
        const samples = new Float32Array(4096);
        window.tap?.getFloatTimeDomainData(samples);
        return [...samples].map((sample) => sample * 0x8000);
      };
    });
    await page.goto(url);
    await button(page, "Camera").click();
    await button(page, "Talk").click();
    const line = await service.line(1);
    await until(() => line.audio.length >= 40);
    const heard = new Int16Array(Uint8Array.from(Buffer.concat(line.audio.slice(-40))).buffer);
    assert.equal(pitchOf(heard, line.rate), SPOKEN_HERTZ);

    line.hears("How many files");
    line.delegates("Count the files");
    await until(() => line.reports.length > 0);
    assert.deepEqual(
      [dialogue(requests[0]), line.reports[0].text],
      [["user: Count the files"], "Three files"],
    );
    line.says("There are three", tone(ANSWER_HERTZ, 90, 24_000));
    const played = await page.waitForFunction(() =>
      [played()].find((it) => it.slice(0, 20).some(Boolean) && it.slice(-20).some(Boolean)),
    );
    assert.equal(
      pitchOf(await played.jsonValue(), await page.evaluate(() => tap.context.sampleRate)),
      ANSWER_HERTZ,
    );
    await Promise.all([shows(page, "How many files"), shows(page, "There are three")]);
    await until(() => line.frames.length > 0 || void line.bargeIn());
    line.bargeIn();
    await page.waitForFunction(() => !played().some(Boolean));
    assert.ok(line.frames[0].startsWith("/9j/"));

    await button(page, "Mute").click();
    await until(() => line.audio.slice(-20).every((piece) => !piece.some(Boolean)));
    await Promise.all([once(line.socket, "close"), button(page, "End call").click()]);
  });
}

test("a refused microphone is named, and a call and a chat outlast a restart", async (t) => {
  const service = await serveSpeech(t, "gemini-live");
  const first = await serveWeb(t, {}, [say("Hello")], service.options);
  const page = await visit(t, first.url, { permissions: [] });
  await button(page, "Talk").click();
  await page.getByRole("alert").getByText("Access to the microphone was refused").waitFor();
  for (const name of ["Skills", "Chat"])
    await page.getByRole("link", { name, exact: true }).click();
  await page.getByRole("alert").waitFor({ state: "detached" });
  await sendMessage(page, "Hi");
  await shows(page, "Hello");

  await page.context().grantPermissions(["microphone"]);
  await button(page, "Talk").click();
  await shows(page, "Listening");
  await first.stop();
  await shows(page, "The server cannot be reached");
  const second = await serveWeb(t, first.dir, [say("Back")], {
    ...service.options,
    port: first.port,
  });
  const line = await service.line(2);
  await until(() => line.audio.length > 0);
  await sendMessage(page, "Again");
  await shows(page, "Back");
  assert.deepEqual(dialogue(second.requests[0]), ["user: Hi", "assistant: Hello", "user: Again"]);
});

test("every page does its job at phone width", async (t) => {
  t.after(() => delete process.env.GEMINI_API_KEY);
  const files = { ...skill("deploy"), "memory/MEMORY.md": "# Memory\n- likes tea\n" };
  const { url, dir } = await serveWeb(t, files, () => say("All well"));
  const page = await visit(t, url, { viewport: { width: 375, height: 700 } });
  const open = async (name) => {
    const overflows = () =>
      [...document.querySelectorAll("html, .page")].some((it) => it.scrollWidth > it.clientWidth);
    assert.equal(await page.evaluate(overflows), false);
    await button(page, "Menu").click();
    await page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();
  };

  await open("Memory");
  await page.getByRole("link", { name: "Why: likes tea" }).click();
  await shows(page, "memory/MEMORY.md, line 2");
  await button(page, "Forget").click();
  await submit(page, "Forget");
  assert.doesNotMatch(read(dir, "memory/MEMORY.md"), /tea/);

  await open("Workflows");
  await button(page, "New workflow").click();
  await page.getByLabel("Ask me before step 1").check();
  await submit(page, "Create", { Name: "check", Description: "Checks", "Step 1": "Check it" });
  await button(page, "Run").click();
  await button(page, "Allow").click();
  await shows(page, "All well");

  await open("Schedules");
  await button(page, "New schedule").click();
  await submit(page, "Create", { Name: "daily", Prompt: "Report" });
  await button(page, "Run now").click();
  await shows(page, "All well");

  await open("Files");
  await button(page, "New file").click();
  await submit(page, "Create", { Name: "notes/to do #1.md" });
  await page.getByRole("textbox", { name: "Text of notes/to do #1.md" }).fill("Milk");
  await page.keyboard.press("Control+s");
  await until(() => read(dir, "notes/to do #1.md") === "Milk");
  await page.keyboard.type(" and tea");
  await button(page, "Delete").click();
  await submit(page, "Delete");
  const mayLeave = () => dispatchEvent(new Event("beforeunload", { cancelable: true }));
  await settles(() => page.evaluate(mayLeave), true);

  await open("Settings");
  await button(page, "Add GEMINI_API_KEY").click();
  await submit(page, "Save", { Key: "my-key-0123456789" });
  await button(page, "Replace GEMINI_API_KEY").waitFor();
  assert.equal(read(dir, ".env"), "GEMINI_API_KEY=my-key-0123456789\n");

  await open("Skills");
  await button(page, "Use in chat").click();
  await settles(
    () => page.getByRole("textbox", { name: "Message" }).inputValue(),
    "/skill:deploy ",
  );
});

test("no page has thrown, or broken its content security policy", (t) => {
  // Node 18 runs a file's own after hook only once nothing keeps the process alive.
  t.after(closeBrowser);
  assert.deepEqual(
    pages.flatMap((page) => page.problems),
    [],
  );
});
