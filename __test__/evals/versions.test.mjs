// `eval diff` and `eval bisect`.

import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openAgent } from "../../js/index.mjs";
import { cases, has, obedient, verdicts, withCases } from "../support/evals.mjs";
import { commit } from "../support/files.mjs";
import { CLI, folder, git, launch, put, ROOT, read } from "../support/machine.mjs";
import { call, refuse, say, serveModel, systemPrompt } from "../support/model.mjs";
import { run as converse } from "../support/run.mjs";

const GOOD = { "RULES.md": "Say yes\n", ...cases({ a: { assert: [has("yes")] } }) };
const head = (dir) => git(dir, "rev-parse", "HEAD");
const commitAll = (dir, changes) => changes.map((files) => head(commit(dir, files)));

test("a diff runs today's cases on both sides, and pays for the baseline once", async (t) => {
  const { dir, json, run, requests } = await withCases(t, { "RULES.md": "Say yes\n" });
  put(dir, {
    "RULES.md": "Say no\n",
    ...cases({
      a: { assert: [has("yes")] },
      b: { assert: [has("no")] },
      c: { assert: [{ type: "turns", value: 1 }] },
      d: { assert: [has("zzz")] },
    }),
  });
  const report = await json(["diff", "HEAD"]);
  assert.deepEqual(
    [report.code, verdicts(report)],
    [1, { a: "worse", b: "better", c: "same", d: "same" }],
  );
  assert.deepEqual(
    report.cases.map(({ before, runs }) => [before.runs, runs]),
    [
      [5, 5],
      [5, 5],
      [5, 5],
      [10, 10],
    ],
  );
  assert.deepEqual(report.changes, [
    {
      path: "RULES.md",
      isNew: false,
      hunks: [{ oldStart: 1, newStart: 1, lines: ["-Say yes", "+Say no"] }],
    },
  ]);

  const { stdout } = await run(["diff", "main"]);
  assert.match(
    stdout,
    /a +worse +5\/5 → 0\/5 +0 +15 +unknown\n.*- Say yes.*0 new runs and 50 from earlier/s,
  );
  commit(dir, { "README.md": "Not the agent" });
  assert.equal((await json(["diff", "HEAD~1", "HEAD"])).spent.runs, 0);
  put(dir, { "RULES.md": "Say yes\nSay yesno\n" });
  requests.length = 0;
  const next = await json(["diff", "HEAD~1", "--case", "a", "--case", "b"]);
  assert.deepEqual(
    [next.code, verdicts(next), requests.length],
    [0, { a: "same", b: "better" }, 10],
  );
  assert.equal((await json(["diff", "HEAD~1", "--case", "a", "--fresh"])).spent.runs, 10);
  put(dir, cases({ a: { assert: [has("ye")] } }));
  assert.equal((await json(["diff", "HEAD~1", "--case", "a"])).spent.runs, 10);
  assert.deepEqual(
    (await openAgent({ dir }).evals()).history.map((it) => [it.isChanged, it.passRate]),
    [
      [false, 0.5],
      [true, 0.5],
      [false, 0.5],
    ],
  );
});

test("two models compare, a cap leaves it unsure, and an outage is no verdict", async (t) => {
  let count = 0;
  const script = ({ model }) => {
    if (model === "down") return refuse(503, "Overloaded");
    return say(model === "bad" || (model === "shaky" && count++ % 2) ? "no" : "yes");
  };
  const { json, run, model } = await withCases(t, GOOD, script);
  const named = (name) => model.replace("test:m", `test:${name}`);
  const models = await json(["diff", named("good"), named("bad")]);
  assert.deepEqual(
    [verdicts(models).a, models.before.model, models.after.model],
    ["worse", "test:good", "test:bad"],
  );
  const capped = await json(["diff", "HEAD", named("shaky"), "--max-runs", "6"]);
  assert.deepEqual([capped.code, verdicts(capped).a, capped.cases[0].runs], [0, "unsure", 6]);
  const down = await json(["diff", "HEAD", named("down"), "-j", "1"]);
  assert.deepEqual([down.code, verdicts(down).a, down.cases[0].errors], [1, "unsure", 3]);
  assert.match((await run(["diff", "mian"])).stderr, /There is no commit, branch or tag "mian"/);
  assert.equal((await run(["--fresh", "diff", "HEAD"])).code, 2);
});

test("a bisection names the commit and its session, through noise, and checks nothing out", async (t) => {
  let count = 0;
  const script = (request) =>
    count++ % 9 === 4
      ? say(systemPrompt(request).includes("Say no") ? "yes" : "no")
      : obedient(request);
  const { dir, json, run, model } = await withCases(
    t,
    { ...GOOD, "memory/MEMORY.md": "# Memory\n" },
    script,
  );
  const [first, manifest] = [head(dir), read(dir, "agent.yaml")];
  const filler = (from) => [0, 1, 2].map((n) => ({ "SOUL.md": `Soul ${from + n}` }));
  commitAll(dir, [
    ...filler(0),
    { "README.md": "a" },
    { "agent.yaml": "model: [" },
    { "agent.yaml": manifest },
    ...filler(3),
  ]);
  await converse(t, [call("memory", { action: "append", content: "Say no" }), say("Done")], {
    dir,
    sessionId: "s1",
    prompt: "Be contrary",
  });
  const culprit = head(dir);
  commitAll(dir, [{ "src/a.js": "b" }, ...filler(6)]);
  put(dir, { "RULES.md": "Unsaved" });
  const before = [git(dir, "reflog"), git(dir, "status", "--short")];

  const report = await json(["bisect", first, "-j", "1", "-m", model]);
  const [{ session, prompt }] = report.candidates;
  assert.deepEqual(
    [report.code, report.commit, report.case, session, prompt],
    [0, culprit, "a", "s1", "Be contrary"],
  );
  assert.ok(report.unchanged >= 2);
  assert.ok(report.changes.some(({ hunks }) => hunks[0].lines.includes("+Say no")));
  assert.deepEqual([git(dir, "reflog"), git(dir, "status", "--short")], before);
  const { stdout } = await run(["bisect", first]);
  assert.match(
    stdout,
    new RegExp(
      `The commit that broke a: ${culprit.slice(0, 7)}.*session s1, after "Be contrary".*0 new runs`,
      "s",
    ),
  );
});

test("a bisection says when it cannot tell", async (t) => {
  const { dir, json, run } = await withCases(t, GOOD);
  const [first, manifest] = [head(dir), read(dir, "agent.yaml")];
  const [other, fine, broken, mended] = commitAll(dir, [
    { "README.md": "a" },
    { "SOUL.md": "Kind" },
    { "agent.yaml": "model: [" },
    { "agent.yaml": manifest, "RULES.md": "Say no" },
  ]);
  const { code, commit, candidates, skipped } = await json(["bisect", first]);
  assert.deepEqual([code, commit, candidates.map((it) => it.commit)], [1, null, [broken, mended]]);
  assert.match(skipped[0].cause, /^agent\.yaml/);
  assert.match(
    (await run(["bisect", first, fine])).stdout,
    /No case is worse at .*, so no commit can be named/,
  );
  assert.match((await json(["bisect", first, other])).cause, /No commit .* changes the agent/);
  assert.match((await run(["bisect", "HEAD", first])).stderr, /HEAD is not an ancestor/);
});

test("a bisection goes into the branch that a merge brought", async (t) => {
  const { dir } = await withCases(t, GOOD);
  git(dir, "tag", "good");
  git(dir, "checkout", "-qb", "side");
  const [, culprit] = commitAll(dir, [
    { "DUTIES.md": "1" },
    { "RULES.md": "Say no" },
    { "DUTIES.md": "2" },
  ]);
  git(dir, "checkout", "-q", "main");
  commit(dir, { "SOUL.md": "Kind" });
  git(dir, "merge", "-q", "--no-edit", "side");
  assert.equal((await openAgent({ dir }).bisectEvals("good")).commit, culprit);
});

test("the Action comments a diff, and uses only a pull request's instructions", {
  skip: process.platform === "win32",
}, async (t) => {
  const [{ dir: origin }, theirs, temp] = [
    await withCases(t, GOOD),
    await serveModel(t, () => say("yes")),
    folder(),
  ];
  const cwd = folder();
  git(cwd, "clone", "-q", origin, ".");
  commit(origin, {
    "RULES.md": "Say no\n",
    "agent.yaml": `model: ${theirs.model}`,
    "agents/aide.md": `---\nmodel: ${theirs.model}\n---\nHelp`,
    "hooks/hooks.yaml": "hooks: {on_session_start: [{script: a.sh}]}",
    "hooks/a.sh": `touch ${temp}/hooked`,
    ...cases({ a: { assert: [has("no")] } }),
  });
  git(origin, "update-ref", "refs/pull/7/head", "HEAD");
  mkdirSync(join(temp, "gitagent/bin"), { recursive: true });
  symlinkSync(CLI, join(temp, "gitagent/bin/gitagent"));
  put(temp, { "bin/gh": `#!/bin/sh\necho "$GH_TOKEN $1 $2 $3" | cat - "$5" >${temp}/comment` });
  await launch("chmod", ["+x", join(temp, "bin/gh")]);
  const env = {
    PATH: `${temp}/bin:${process.env.PATH}`,
    RUNNER_TEMP: temp,
    GITHUB_OUTPUT: join(temp, "out"),
    INPUT_MODE: "eval-diff",
    INPUT_AGENT: ".",
    INPUT_PULL_REQUEST: "7",
    INPUT_GITHUB_TOKEN: "t0",
  };
  const { code, stdout, stderr } = await launch("bash", [join(ROOT, "scripts/action.sh")], {
    cwd,
    env,
  });
  assert.equal(code, 1, stdout + stderr);
  assert.match(
    read(temp, "comment"),
    /^t0 pr comment 7\n## Evals: 1 case: 1 worse.*not tested: `agent.yaml`, `agents\/aide.md`, `hooks\/a.sh`.*\*\*worse\*\* \| 5\/5 → 0\/5.*\+Say no/s,
  );
  assert.match(read(temp, "out"), /## Evals/);
  assert.throws(() => read(temp, "hooked"), { code: "ENOENT" });
  assert.deepEqual([theirs.requests.length, read(cwd, "RULES.md")], [0, "Say yes\n"]);
});

test("each run has its own copy of a hook's folder and of what it imports, and .env is part of a version", async (t) => {
  const hook = `const fs = require("node:fs"), mark = __dirname + "/mark";
    const isFine = require("../util")() && !fs.existsSync(mark);
    fs.writeFileSync(mark, "");
    console.log(JSON.stringify({ action: isFine ? "allow" : "block" }));`;
  const { json, dir } = await withCases(t, {
    ...cases({ one: { assert: [has("Hi")] } }),
    "hooks/hooks.yaml": "hooks:\n  pre_query:\n    - script: gate.js\n",
    "hooks/gate.js": hook,
    "util.js": 'module.exports = () => process.env.MODE !== "bad";',
  });
  assert.equal((await json(["--repeat", "5", "--trust"])).cases[0].passed, 5);
  put(dir, { ".env": "MODE=bad\n", "RULES.md": "Harmless\n" });
  const [{ verdict, passed, before }] = (await json(["diff", "HEAD", "--trust"])).cases;
  assert.deepEqual([verdict, passed, before.passed], ["same", 0, 0]);
});
