// Images are made to fit, and one that cannot be sent costs no other.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { agent } from "../support/machine.mjs";
import { call, calls, refuse, say, serveModel } from "../support/model.mjs";
import { png, sizesSent } from "../support/png.mjs";
import { contents, journal, run } from "../support/run.mjs";
import { gemini } from "../support/wires.mjs";

const image = (bytes, mimeType = "image/png") => ({ data: bytes.toString("base64"), mimeType });
const reading = (path) => call("read", { path });
async function* showing(...images) {
  yield { type: "user", content: "Look", images };
}

/** Gives `turns` in order, except where `judge` returns a refusal. */
const strict = (judge, turns) => (request) => judge(request) || turns.shift();

test("an image that is too large is scaled down, wherever it came from", async (t) => {
  const tall = png(90, 9000);
  const shot = tool("shot", "", {}, () => ({ text: "Taken", images: [image(png(4000, 40))] }));
  const dir = agent({ "tall.png": tall, "heavy.png": png(30, 20, { padding: 4_000_000 }) });
  const script = [reading("tall.png"), call("shot"), reading("heavy.png"), say("Done")];
  const prompt = showing(image(png(10, 2500)), image(png(2000, 5), "image/jpeg"));
  const { requests, messages } = await run(t, script, { dir, tools: [shot], prompt });
  assert.deepEqual(sizesSent(requests[3]), ["8x2000", "2000x5", "20x2000", "2000x20", "30x20"]);
  assert.ok(requests[3].raw.length < 100_000);
  assert.match(requests[3].raw, /An image of 90x9000 pixels is shown at 20x2000/);
  assert.deepEqual(contents(messages, "warning"), []);
  assert.deepEqual(journal(dir).find(({ type }) => type === "result").images, [image(tall)]);

  const resumed = await run(t, [say("Again")], { dir, continue: true });
  assert.deepEqual(sizesSent(resumed.requests[0]), sizesSent(requests[3]));
});

test("Gemini, which takes no GIF, gets a PNG of it", async (t) => {
  const data = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==";
  const { model, requests } = await serveModel(t, [gemini({ text: "Done" })], "google:m");
  await run(t, [], { model, prompt: showing({ data, mimeType: "image/gif" }) });
  const { inlineData } = requests[0].contents[0].parts[1];
  assert.deepEqual([inlineData.mimeType, inlineData.data.slice(0, 5)], ["image/png", "iVBOR"]);
});

test("an image that claims a huge size is left out undecoded, with the reason", async (t) => {
  const prompt = showing(image(png(60_000, 60_000, { rows: 1 })), image(png(3, 3)));
  const { requests, messages } = await run(t, [say("Done")], { prompt });
  assert.deepEqual(sizesSent(requests[0]), ["3x3"]);
  assert.match(requests[0].raw, /An image was left out: it is too large.*limit/);
  assert.match(contents(messages, "warning").join(), /too large and could not be scaled down/);
});

test("an image that the server refuses is left out alone, with the reason", async (t) => {
  const dir = agent({ "a.png": png(1, 1), "bad.png": png(13, 13), "c.png": png(3, 3) });
  const together = calls(...["a.png", "bad.png", "c.png"].map((path) => ["read", { path }]));
  const turns = [reading("bad.png"), reading("bad.png"), together, reading("c.png"), say("Done")];
  const judge = (request) =>
    sizesSent(request).includes("13x13") && refuse(400, "Could not process image");
  const { requests, messages } = await run(t, strict(judge, turns), { dir });
  const last = requests.at(-1);
  assert.deepEqual(sizesSent(last), ["1x1", "3x3", "3x3"]);
  assert.equal(last.raw.match(/the server refused it \(Could not process image\)/g).length, 3);
  assert.deepEqual(contents(messages, "warning"), [
    "test:m refused an image, so it is left out: Could not process image",
  ]);
});

test("past a limit on bytes or on their number, the oldest images go and the window stays", async (t) => {
  const sides = [1, 2, 3, 4, 5, 6, 7, 8];
  const files = sides.map((side) => [`${side}.png`, png(side, side, { padding: 150_000 })]);
  const tooLarge = {
    status: 413,
    body: { error: { type: "request_too_large", message: "Request exceeds the maximum size" } },
  };
  for (const judge of [
    (request) => request.raw.length > 1_550_000 && tooLarge,
    (request) => sizesSent(request).length > 7 && refuse(400, "Too many images: at most 7"),
  ]) {
    const dir = agent({
      ...Object.fromEntries(files),
      "text.txt": "A line of text.\n".repeat(900),
    });
    const texts = Array.from({ length: 6 }, () => reading("text.txt"));
    const turns = [...files.map(([path]) => reading(path)), ...texts, say("Done")];
    const { requests, messages } = await run(t, strict(judge, turns), { dir });
    assert.deepEqual(
      sizesSent(requests.at(-1)),
      sides.slice(2).map((side) => `${side}x${side}`),
    );
    assert.equal(requests.length, 16);
    assert.deepEqual(contents(messages, "compacted"), []);
    assert.match(contents(messages, "warning").join(), /the oldest are left out/);
  }
});

test("no image is given up when that does not help", async (t) => {
  const complaint = refuse(400, "Your image of this API is wrong");
  async function* prompt() {
    yield* showing(image(png(3, 3)));
    yield { type: "user", content: "Again" };
  }
  const { requests } = await run(t, [complaint, complaint, say("Done")], { prompt: prompt() });
  assert.deepEqual(requests.map(sizesSent), [["3x3"], [], ["3x3"]]);
});
