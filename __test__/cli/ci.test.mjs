// What a script or a CI job needs: a result, and output of a given shape.

import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { query } from "@open-gitagent/gitagent";
import { agent, CLI, folder, gitagent, launch, ROOT, read } from "../support/machine.mjs";
import {
  call,
  chunk,
  refuse,
  say,
  serveModel,
  stall,
  systemPrompt,
  toolNames,
} from "../support/model.mjs";
import { start } from "../support/run.mjs";

const schema = { type: "object", properties: { ok: { type: "boolean" } }, required: ["ok"] };
const READ = call("read", { path: "agent.yaml" });

test("--output-schema prints the JSON alone, and --append-system-prompt reaches the model", async (t) => {
  const cwd = agent({ "s.json": `\ufeff${JSON.stringify(schema)}\r\n`, "bad.json": "{" });
  const chatty = { events: [chunk({ content: "Let me look" }), ...READ.events] };
  const { model, requests } = await serveModel(t, [
    chatty,
    say("No"),
    say('```json\n{"ok": true}\n```'),
  ]);
  const args = ["-m", model, "--append-system-prompt", "Be strict.", "Go", "--output-schema"];
  const { code, stdout } = await gitagent([...args, "s.json"], { cwd });
  assert.deepEqual([code, stdout], [0, '{"ok":true}\n']);
  assert.match(systemPrompt(requests[0]), /\n\nBe strict\.\n/);
  for (const file of ["bad.json", "absent.json"]) {
    const refused = await gitagent([...args, file], { cwd });
    assert.deepEqual([refused.code, refused.stderr.includes(file)], [2, true]);
  }
});

test("the result is in session_end, and result() waits for it", async (t) => {
  const outputFormat = { type: "json_schema", schema };
  const { q } = await start(t, [READ, say('{"ok":true}')], { outputFormat });
  const result = { result: '{"ok":true}', isError: false, turns: 2, costUsd: 0, costUnknown: true };
  assert.deepEqual(await q.result(), { ...result, structuredOutput: { ok: true } });
  assert.deepEqual(q.messages().at(-1).metadata, { sessionId: q.sessionId(), ...result });
});

test("a run that fails, is stopped or never starts has no result", async (t) => {
  const stopped = await start(t, [stall("Half")]);
  while ((await stopped.q.next()).value.type !== "delta");
  stopped.q.abort();
  const runs = [
    stopped.q,
    (await start(t, [refuse(400, "No")])).q,
    (await start(t, [READ], { maxTurns: 1 })).q,
    query({ prompt: "Go", dir: folder() }),
  ];
  for (const q of runs) {
    const { result, isError } = await q.result();
    assert.deepEqual([result, isError], ["", true]);
  }
});

test("the Action keeps its inputs and the answer as text", {
  skip: process.platform === "win32",
}, async (t) => {
  const [temp, cwd] = [folder(), agent({ "pr.diff": "+added" })];
  mkdirSync(join(temp, "gitagent/bin"), { recursive: true });
  symlinkSync(CLI, join(temp, "gitagent/bin/gitagent"));
  const answer = "Fine\nEOF\n::error::no";
  const { model, requests } = await serveModel(t, [say(answer), refuse(400, "No")]);
  const env = {
    RUNNER_TEMP: temp,
    GITHUB_OUTPUT: join(temp, "out"),
    INPUT_AGENT: ".",
    INPUT_PROMPT: '--yes "$(touch ran)"',
    INPUT_FILE: "pr.diff",
    INPUT_MODEL: model,
    INPUT_ALLOWED_TOOLS: "read",
    INPUT_OUTPUT_SCHEMA: "",
  };
  const act = () => launch("bash", [join(ROOT, "scripts/action.sh")], { cwd, env });
  assert.match((await act()).stdout, /^::stop-commands::(\S+)\n.*::error::no\n::\1::\n$/s);
  assert.equal(read(temp, "out").match(/\nresult<<(\S+)\n(.*)\n\1\n$/s)[2], answer);
  assert.equal(requests[0].messages.at(-1).content, '--yes "$(touch ran)"\n\n+added');
  assert.deepEqual(toolNames(requests[0]), ["read"]);
  assert.equal((await act()).code, 1);
});
