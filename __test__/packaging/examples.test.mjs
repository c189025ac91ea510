import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { commit } from "../support/files.mjs";
import { agent, git, gitagent, put, ROOT, read, repository } from "../support/machine.mjs";
import { call, calls, dialogue, say, serveModel, systemPrompt } from "../support/model.mjs";
import { contents, run, use } from "../support/run.mjs";

const example = (name) => join(ROOT, "examples", name);

function forked(name) {
  const dir = repository({ "app.js": "old\n" });
  cpSync(example(name), dir, { recursive: true, filter: (path) => !path.includes(".gitagent") });
  return commit(dir, {});
}

test("each example agent is valid", async () => {
  for (const name of ["reviewer", "release-notes"]) {
    assert.equal(
      (await gitagent(["validate", "-d", example(name)])).stdout,
      "No problems found.\n",
    );
  }
});

test("each example's cases pass with a model that does the job", {
  skip: process.platform === "win32",
}, async (t) => {
  const { model } = await serveModel(t, (request) => {
    const [prompt, ...rest] = dialogue(request);
    if (prompt.includes("<work>")) return say('{"reason": "It does", "pass": true}');
    if (rest.length > 0) return say(`sum.js: ${rest.at(-1)}`);
    if (prompt.includes("notes.txt")) return call("read", { path: "notes.txt" });
    if (prompt.includes("greet.js")) return call("write", { path: "greet.js", content: "" });
    return prompt.includes("review-change") ? call("changes") : say("## New\n\n## Fixed");
  });
  for (const name of ["first-run", "reviewer", "release-notes"]) {
    const { code, stdout, stderr } = await gitagent(["eval", "-m", model, "-d", forked(name)]);
    assert.equal(code, 0, stdout + stderr);
  }
});

test("first-run reads its notes", async (t) => {
  assert.deepEqual(await use(t, forked("first-run"), ["read", { path: "notes.txt" }]), [
    read(example("first-run"), "notes.txt"),
  ]);
});

test("reviewer sees the changes and cannot make any, copied or extended", async (t) => {
  for (const dir of [
    forked("reviewer"),
    repository({ "app.js": "old\n", "agent.yaml": `extends: ${example("reviewer")}` }),
  ]) {
    const script = [
      calls(
        ["changes"],
        ["write", { path: "app.js", content: "" }],
        ["changes", { base: "--output=x" }],
      ),
      say("Looks fine"),
    ];
    const { results, requests, messages } = await run(t, script, {
      dir: put(dir, { "app.js": "new\n" }),
      prompt: "/skill:review-change",
    });
    assert.match(results[0].content, /-old\n\+new/);
    assert.deepEqual(
      [results[1].isError, results[2].isError, read(dir, "app.js"), contents(messages, "warning")],
      [true, true, "new\n", []],
    );
    assert.match(systemPrompt(requests[0]), /Two callers at once/);
  }
});

test("release-notes drafts, edits and saves", async (t) => {
  const cwd = forked("release-notes");
  git(cwd, "tag", "v1");
  git(cwd, "commit", "--allow-empty", "-qm", "Add dark mode");
  const { model, requests } = await serveModel(t, [say("Draft"), say("Final")]);
  assert.equal(
    (
      await gitagent(["workflow", "run", "release", "-i", "since=v1", "-m", model, "--yes"], {
        cwd,
      })
    ).code,
    0,
  );
  assert.match(dialogue(requests[1])[0], /Add dark mode.*Draft/s);
  assert.equal(read(cwd, "workspace/RELEASE_NOTES.md"), "Final");
  assert.equal((await gitagent(["audit", "verify"], { cwd })).code, 0);
});

test("the decisions plugin installs, records and guards", async (t) => {
  const dir = agent();
  assert.equal(
    (await gitagent(["plugin", "install", example("plugin-decisions"), "-d", dir])).code,
    0,
  );
  const record = () => call("record_decision", { title: "Use Rust", reason: "Speed" });
  const { results } = await run(
    t,
    [
      record(),
      record(),
      call("write", { path: "docs/decisions/0001.md", content: "" }),
      say("Done"),
    ],
    { dir },
  );
  assert.deepEqual(
    [results[1].content, results[2].isError, read(dir, "docs/decisions/0001.md")],
    ["Recorded as 0002.md", true, "# Use Rust\n\nSpeed\n"],
  );
});
