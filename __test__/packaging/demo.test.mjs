// The set-up behind `npm run demo`, against loopback servers and stand-in programs.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { convert } from "../../scripts/demo/convert.mjs";
import { download } from "../../scripts/demo/download.mjs";
import { Q8_0 } from "../../scripts/demo/encodings.mjs";
import { ensureLlamaServer } from "../../scripts/demo/llama.mjs";
import { startLocalModel } from "../../scripts/demo/local-model.mjs";
import { withLock } from "../../scripts/demo/lock.mjs";
import { ensureModel } from "../../scripts/demo/model.mjs";
import { findProgram } from "../../scripts/demo/programs.mjs";
import { progressOn } from "../../scripts/demo/progress.mjs";
import { startServer } from "../../scripts/demo/server.mjs";
import { showSession } from "../../scripts/demo/transcript.mjs";

/** @typedef {{ after: (cleanUp: () => void) => void }} Context */
/** @typedef {import("node:http").RequestListener} Handler */

const UNIX = { skip: process.platform === "win32" && "stand-in programs need a #! line" };
const CURL = { skip: !findProgram("curl", process.env.PATH) && "curl is not installed" };
const progress = progressOn({ write() {} });
const BODY = randomBytes(100_000);
const CHECKS = { size: BODY.length, sha256: createHash("sha256").update(BODY).digest("hex") };

/** @param {Context} t */
function tempDir(t) {
  const dir = mkdtempSync(join(tmpdir(), "gitagent demo "));
  t.after(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/**
 * @param {Context} t
 * @param {Handler} handler
 */
async function serve(t, handler) {
  /** @type {{ url?: string, range?: string }[]} */
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ url: request.url, range: request.headers.range });
    response.setHeader("connection", "close");
    handler(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, requests };
}

/** @type {Handler} */
function sendRange(request, response) {
  const from = Number(/\d+/.exec(request.headers.range ?? "0"));
  const range = `bytes ${from}-${BODY.length - 1}/${BODY.length}`;
  if (from > 0) response.writeHead(206, { "content-range": range });
  response.end(BODY.subarray(from));
}

/**
 * @param {string} dir
 * @param {string} name
 * @param {string} source
 */
function standIn(dir, name, source) {
  writeFileSync(join(dir, name), `#!${process.execPath}\n${source}`, { mode: 0o755 });
  return join(dir, name);
}

test("a download follows a redirect, reports progress and is not repeated", async (t) => {
  const { url, requests } = await serve(t, (request, response) => {
    if (request.url === "/") response.writeHead(302, { location: "/stored" }).end();
    else sendRange(request, response);
  });
  const path = join(tempDir(t), "file");
  let reported = 0;
  await download({ url, ...CHECKS }, path, { env: {}, onProgress: (f) => (reported = f) });
  await download({ url, ...CHECKS }, path, { env: {} });
  assert.deepEqual(readFileSync(path), BODY);
  assert.equal(reported, 1);
  assert.equal(requests.length, 2);
});

test("a cut download fails under a partial name, and the next run resumes it", async (t) => {
  let isUp = false;
  const { url, requests } = await serve(t, (request, response) => {
    if (isUp) sendRange(request, response);
    else if (request.headers.range) request.socket.destroy();
    else response.end(BODY.subarray(0, 30_000));
  });
  const dir = tempDir(t);
  const run = () => download({ url, ...CHECKS }, join(dir, "file"), { env: {} });
  await assert.rejects(run(), /Could not download .*\n.*resume/);
  assert.deepEqual(readdirSync(dir), ["file.part"]);

  isUp = true;
  await run();
  assert.equal(requests.at(-1)?.range, "bytes=30000-");
  assert.deepEqual(readFileSync(join(dir, "file")), BODY);
});

test("a download with the wrong checksum is deleted", async (t) => {
  const { url } = await serve(t, (_, response) => response.end(Buffer.alloc(BODY.length)));
  const dir = tempDir(t);
  await assert.rejects(download({ url, ...CHECKS }, join(dir, "file"), { env: {} }), /checksum/);
  assert.deepEqual(readdirSync(dir), []);
});

test("a download starts over if the server cannot resume", async (t) => {
  const { url } = await serve(t, (_, response) => response.end(BODY));
  const path = join(tempDir(t), "file");
  writeFileSync(`${path}.part`, BODY.subarray(0, 500));
  await download({ url, ...CHECKS }, path, { env: {} });
  assert.deepEqual(readFileSync(path), BODY);
});

test("a download goes through the proxy, resuming or starting over", CURL, async (t) => {
  const origin = await serve(t, (_, response) => response.writeHead(403).end());
  /** @type {Handler[]} */
  const handlers = [sendRange, (_, response) => response.end(BODY)];
  for (const handler of handlers) {
    const proxy = await serve(t, handler);
    const path = join(tempDir(t), "file");
    writeFileSync(`${path}.part`, BODY.subarray(0, 500));
    const env = { PATH: process.env.PATH, http_proxy: proxy.url };
    await download({ url: `${origin.url}/file`, ...CHECKS }, path, { env });
    assert.deepEqual(proxy.requests[0], { url: `${origin.url}/file`, range: "bytes=500-" });
    assert.deepEqual(readFileSync(path), BODY);
  }
  assert.deepEqual(origin.requests, []);
});

test("the model is asked for at HF_ENDPOINT, and a refusal is reported", async (t) => {
  const { url, requests } = await serve(t, (_, response) => response.writeHead(404).end());
  const setup = { cacheDir: tempDir(t), env: { HF_ENDPOINT: `${url}/hub/` }, progress };
  await assert.rejects(ensureModel(setup), /config\.json: HTTP 404/);
  assert.match(requests[0]?.url ?? "", /^\/hub\/HuggingFaceTB\/.+\/resolve\/\w{40}\/config\.json$/);
});

/**
 * Writes a checkpoint with two heads of four rows. Every value in row r is r + 1.
 * @param {string} dir
 * @param {Record<string, number[]>} shapes
 */
function writeCheckpoint(dir, shapes) {
  /** @type {Record<string, unknown>} */
  const header = { __metadata__: { format: "pt" } };
  /** @type {number[]} */
  const values = [];
  for (const [name, shape] of Object.entries(shapes)) {
    const [columns, rows = 1] = [...shape].reverse();
    const start = values.length * 2;
    for (let row = 0; row < rows; row++) values.push(...Array(columns).fill(row + 1));
    header[name] = { dtype: "BF16", shape, data_offsets: [start, values.length * 2] };
  }
  const json = Buffer.from(JSON.stringify(header));
  const length = BigUint64Array.of(BigInt(json.length));
  const data = new Uint16Array(Float32Array.from(values).buffer).filter((_, i) => i % 2 === 1);
  const parts = [Buffer.from(length.buffer), json, Buffer.from(data.buffer)];
  writeFileSync(join(dir, "model.safetensors"), Buffer.concat(parts));
  const config = { hidden_size: 8, num_attention_heads: 2, rope_theta: 0.5 };
  writeFileSync(join(dir, "config.json"), JSON.stringify(config));
  const model = { vocab: { Ġa: 2, "<end>": 0, 7: 1 }, merges: ["Ġ a"] };
  const tokenizer = { model, added_tokens: [{ id: 0, special: true }] };
  writeFileSync(join(dir, "tokenizer.json"), JSON.stringify(tokenizer));
}

/** @param {Buffer} file */
function parseGguf(file) {
  let at = 0;
  const take = (/** @type {number} */ n) => {
    at += n;
    return file.subarray(at - n, at);
  };
  const u32 = () => take(4).readUInt32LE();
  const u64 = () => Number(take(8).readBigUInt64LE());
  const string = () => take(u64()).toString();
  const array = (type = u32()) => Array.from({ length: u64() }, readers[type]);
  const f32 = () => take(4).readFloatLE();
  /** @type {Record<number, () => unknown>} */
  const readers = { 4: u32, 5: u32, 6: f32, 7: () => take(1)[0], 8: string, 9: () => array() };

  assert.deepEqual([take(4).toString(), u32()], ["GGUF", 3]);
  const [tensorCount, keyCount] = [u64(), u64()];
  const entries = Array.from({ length: keyCount }, () => [string(), readers[u32()]()]);
  const tensors = Array.from({ length: tensorCount }, () => ({
    name: string(),
    dimensions: Array.from({ length: u32() }, u64),
    type: u32(),
    offset: u64(),
  }));
  const data = file.subarray(Math.ceil(at / 32) * 32);
  return { metadata: Object.fromEntries(entries), tensors, data };
}

test("the converter renames, aligns and quantizes tensors, and pairs rotary rows", (t) => {
  const dir = tempDir(t);
  writeCheckpoint(dir, {
    "model.layers.0.self_attn.k_proj.weight": [8, 32],
    "model.layers.0.self_attn.v_proj.weight": [4, 32],
    "model.norm.weight": [8],
  });
  convert(dir, join(dir, "out.gguf"));
  const { metadata, tensors, data } = parseGguf(readFileSync(join(dir, "out.gguf")));

  assert.equal(metadata["llama.embedding_length"], 8);
  assert.equal(metadata["llama.rope.freq_base"], 0.5);
  assert.deepEqual(metadata["tokenizer.ggml.tokens"], ["<end>", "7", "Ġa"]);
  assert.deepEqual(metadata["tokenizer.ggml.token_type"], [3, 1, 1]);
  assert.deepEqual(tensors, [
    { name: "blk.0.attn_k.weight", dimensions: [32, 8], type: 8, offset: 0 },
    { name: "blk.0.attn_v.weight", dimensions: [32, 4], type: 8, offset: 288 },
    { name: "output_norm.weight", dimensions: [8], type: 0, offset: 448 },
  ]);
  const rows = (/** @type {number[]} */ values) =>
    Buffer.concat(values.map((value) => Q8_0.encode(new Float32Array(32).fill(value))));
  assert.deepEqual(data.subarray(0, 272), rows([1, 3, 2, 4, 5, 7, 6, 8]));
  assert.deepEqual(data.subarray(288, 424), rows([1, 2, 3, 4]));
  assert.deepEqual(data.subarray(448), Buffer.from(new Float32Array(8).fill(1).buffer));
});

test("a Q8_0 block is a float16 scale and signed bytes", () => {
  const start = (/** @type {number[]} */ ...values) => {
    const row = new Float32Array(32);
    row.set(values);
    return Buffer.from(Q8_0.encode(row)).toString("hex", 0, 5);
  };
  assert.equal(start(-190.5, 3, 4), "003e810203");
  assert.equal(start(127 * 2 ** -24), "01007f0000");
  assert.equal(start(0), "0000000000");
});

test("a checkpoint that cannot be converted leaves no model behind", (t) => {
  const dir = tempDir(t);
  const run = () => convert(dir, join(dir, "out.gguf"));
  writeCheckpoint(dir, { "model.vision.weight": [8] });
  assert.throws(run, /model\.vision\.weight is not part of/);

  writeCheckpoint(dir, { "model.embed_tokens.weight": [3, 32] });
  const weights = join(dir, "model.safetensors");
  writeFileSync(weights, readFileSync(weights).subarray(0, -1));
  assert.throws(run, /ends before byte/);
  assert.deepEqual(readdirSync(dir).sort(), ["config.json", "model.safetensors", "tokenizer.json"]);
});

test("with no llama.cpp or installer, it says what to install before downloading", async (t) => {
  const { url, requests } = await serve(t, sendRange);
  const env = { PATH: tempDir(t), HF_ENDPOINT: url };
  await assert.rejects(
    startLocalModel({ cacheDir: tempDir(t), env, progress }),
    /needs llama\.cpp.*brew install llama\.cpp.*micromamba, mamba or conda/s,
  );
  assert.deepEqual(requests, []);
});

test("llama.cpp comes from PATH, else from a finished conda-forge install", UNIX, async (t) => {
  const bin = tempDir(t);
  const installer = `
    const fs = require("node:fs");
    const args = process.argv.slice(2);
    const bin = args[args.indexOf("--prefix") + 1] + "/bin";
    fs.mkdirSync(bin, { recursive: true });
    fs.writeFileSync(bin + "/llama-server", args.join(" "), { mode: 0o755 });`;
  const setup = { cacheDir: tempDir(t), env: { PATH: bin }, progress };
  standIn(bin, "conda", `${installer} console.error("disk full"); process.exitCode = 1;`);
  await assert.rejects(ensureLlamaServer(setup), /could not install llama\.cpp:\ndisk full/);
  await assert.rejects(ensureLlamaServer({ ...setup, env: {} }), /needs llama\.cpp/);

  standIn(bin, "conda", installer);
  const installed = await ensureLlamaServer(setup);
  assert.match(readFileSync(installed, "utf8"), /--override-channels --channel conda-forge llama/);
  assert.equal(await ensureLlamaServer({ ...setup, env: {} }), installed);

  standIn(bin, "llama-server", "");
  assert.equal(dirname(await ensureLlamaServer(setup)), bin);
});

// Is loading at the first request. /v1/hold stays open for as long as the process lives.
const SERVER = `
  const option = (name) => process.argv[process.argv.indexOf(name) + 1];
  let requests = 0;
  require("node:http").createServer((request, response) => {
    response.writeHead(requests++ ? 200 : 503);
    if (request.url === "/v1/hold") response.flushHeaders();
    else response.end(JSON.stringify({ pid: process.pid, requests, env: process.env }));
  }).listen(option("--port"), option("--host"));`;

test("the server is ready on return, and gone after stop()", UNIX, async (t) => {
  const program = standIn(tempDir(t), "llama-server", SERVER);
  const { baseUrl, stop } = await startServer(program, "m.gguf", { LLAMA_API_KEY: "k", A: "1" });
  t.after(stop);
  const { pid, requests, env } = JSON.parse(await (await fetch(baseUrl)).text());
  assert.match(baseUrl, /^http:\/\/127\.0\.0\.1:\d+\/v1$/);
  assert.equal(requests, 3);
  assert.deepEqual([env.LLAMA_API_KEY, env.A], [undefined, "1"]);
  await stop();
  assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });
});

test("a server that fails to start is reported in its own words", UNIX, async (t) => {
  const program = standIn(tempDir(t), "llama-server", `console.error("unknown flag --jinja")`);
  await assert.rejects(startServer(program, "m.gguf", {}), /starting:\nunknown flag --jinja/);
});

for (const signal of /** @type {const} */ (["SIGINT", "SIGKILL"])) {
  test(`the server ends when its owner gets ${signal}`, { ...UNIX, timeout: 30_000 }, async (t) => {
    const program = standIn(tempDir(t), "llama-server", SERVER);
    const module = new URL("../../scripts/demo/server.mjs", import.meta.url).href;
    const source = `const { startServer } = await import(process.argv[1]);
      console.log((await startServer(process.argv[2], "m.gguf", {})).baseUrl);`;
    const owner = spawn(process.execPath, ["--input-type=module", "-e", source, module, program]);
    t.after(() => owner.kill());
    const [baseUrl] = await once(owner.stdout, "data");
    const held = await fetch(`${String(baseUrl).trim()}/hold`);
    owner.kill(signal);
    await assert.rejects(held.text(), /terminated/);
  });
}

test("set-up waits for a living run, but not for one that was killed", async (t) => {
  const lock = join(tempDir(t), "lock");
  /** @type {string[]} */
  const events = [];
  const onWait = () => {
    events.push("waited");
    rmSync(lock);
  };
  const gone = spawn(process.execPath, ["-e", ""]);
  await once(gone, "exit");
  for (const pid of [gone.pid, process.pid]) {
    writeFileSync(lock, String(pid));
    await withLock(lock, onWait, async () => events.push("worked"));
  }
  assert.deepEqual(events, ["worked", "waited", "worked"]);
  assert.deepEqual(readdirSync(dirname(lock)), []);
});

test("progress in a log is a line for each quarter", () => {
  let log = "";
  const { step, advance } = progressOn({ write: (text) => (log += text) });
  step("Downloading");
  for (let done = 0; done <= 1000; done++) advance(done / 1000);
  assert.equal(log, "Downloading\n   25%\n   50%\n   75%\n  100%\n");
});

test("the demo passes only on a tool call that worked and then an answer", async () => {
  const call = /** @type {const} */ ({ type: "tool_use", toolName: "read", args: { path: "a" } });
  const result = /** @type {const} */ ({ type: "tool_result", content: "x\ny\n", isError: false });
  const answer = /** @type {const} */ ({ type: "assistant", content: "Two lines." });
  const error = /** @type {const} */ ({ type: "system", subtype: "error", content: "400 full" });
  /** @param {import("../../scripts/demo/transcript.mjs").Message[]} messages */
  const show = async (...messages) => {
    /** @type {string[]} */
    const lines = [];
    await showSession(messages, (line) => lines.push(line));
    return lines;
  };
  assert.deepEqual(await show(call, result, answer), [
    'Tool call   read {"path":"a"}',
    "Result      x\n            y",
    "Agent       Two lines.",
  ]);
  await assert.rejects(show(answer), /no tool call/);
  await assert.rejects(show(call, { ...result, isError: true }, answer), /no tool call/);
  await assert.rejects(show(answer, call, result), /no answer/);
  await assert.rejects(show(call, result, error), /400 full/);
});
