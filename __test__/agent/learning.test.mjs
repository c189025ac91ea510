import assert from "node:assert/strict";
import { utimesSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { manifest, opening, skill } from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  list,
  MANIFEST,
  put,
  read,
  setEnv,
} from "../support/machine.mjs";
import { say, toolNames } from "../support/model.mjs";
import { run, use } from "../support/run.mjs";

const TASKS = ".gitagent/learning/tasks.json";
const tracker = (action, more) => ["task_tracker", { action, ...more }];
const learner = (action, more) => ["skill_learner", { action, ...more }];
const stored = (dir) => JSON.parse(read(dir, TASKS)).tasks;

/** Begins a task, takes its steps and ends it. */
async function finish(t, dir, objective, steps, ending) {
  const [begun] = await use(t, dir, tracker("begin", { objective }));
  const task_id = begun.match(/^Task started: (\S+)/)[1];
  const results = await use(
    t,
    dir,
    ...steps.map((step) => tracker("update", { task_id, step })),
    tracker("end", { task_id, ...ending }),
  );
  return { task_id, begun, ended: results.at(-1) };
}

test("a task is begun, resumed, stepped, listed and ended", async (t) => {
  const dir = agent();
  const [first, , again, missing] = await use(
    t,
    dir,
    tracker("begin", { objective: "One" }),
    tracker("begin", { objective: "Two" }),
    tracker("begin", { objective: "One" }),
    tracker("begin"),
  );
  const [task_id, other] = stored(dir).map(({ id }) => id);
  assert.equal(first, `Task started: ${task_id}\nObjective: One\n\nNo matching skills found.`);
  assert.equal(again, `Resuming task ${task_id} (attempt #2)\nObjective: One`);
  assert.deepEqual(missing, { error: "objective is required for begin action" });

  const step = (step) => tracker("update", { task_id, step });
  const results = await use(
    t,
    dir,
    step("a"),
    step("b"),
    step("c"),
    tracker("list"),
    tracker("end", { task_id, outcome: "partial" }),
    step("d"),
    tracker("end", { task_id: "x", outcome: "success" }),
  );
  assert.deepEqual(results.slice(2, 4), [
    "Step 3 recorded: c",
    `Active tasks:\n- ${task_id}: "One" (3 steps, attempt #2)\n- ${other}: "Two" (0 steps, attempt #1)`,
  ]);
  assert.ok(results[4].startsWith(`Task ${task_id} partial. Reason: not specified.\n`));
  assert.deepEqual(results.slice(5), [
    { error: `Task ${task_id} is not active (status: failed)` },
    { error: "Task not found: x" },
  ]);
  assert.deepEqual(Object.keys(stored(dir)[0]), [
    "id",
    "objective",
    "steps",
    "attempts",
    "status",
    "started_at",
    "outcome",
    "ended_at",
  ]);
  const { stdout } = await gitagent(["-m", "test:m@http://127.0.0.1:1"], {
    cwd: dir,
    input: "/tasks\n",
  });
  assert.equal(stdout, `${other.slice(0, 8)}  Two (0 steps, attempt #1)\n`);
});

test("sessions that track at once lose nothing, and a torn store is set aside", async (t) => {
  const dir = put(agent(), {
    [TASKS]: '{"tasks":[{"id":"old","status":"active","mine":1}],"extra":true}',
  });
  await Promise.all(
    Array.from({ length: 12 }, (_, n) =>
      use(t, dir, tracker("update", { task_id: "old", step: `s${n}` })),
    ),
  );
  assert.deepEqual(
    [stored(dir)[0].steps.length, stored(dir)[0].mine, JSON.parse(read(dir, TASKS)).extra],
    [12, 1, true],
  );

  put(dir, { [TASKS]: '{"tasks":[{"id":"ol' });
  await use(t, dir, tracker("begin", { objective: "New" }));
  const aside = list(dir, ".gitagent/learning").find((name) => name.includes("damaged"));
  assert.deepEqual(
    [read(dir, `.gitagent/learning/${aside}`), stored(dir).length],
    ['{"tasks":[{"id":"ol', 1],
  );
});

test("begin matches skills in any script, best first", async (t) => {
  const dir = agent({
    ...skill("aa", "Deploy the docs site somewhere nice"),
    ...skill("deploy", "Deploy the site"),
    ...skill("ru", "Отправить отчёт"),
    ...skill("zz", "Unrelated"),
  });
  const [english, russian] = await use(
    t,
    dir,
    tracker("begin", { objective: "Deploy the site!" }),
    tracker("begin", { objective: "Отправить отчёт" }),
  );
  assert.deepEqual(english.match(/^- \S+/gm), ["- deploy", "- aa"]);
  assert.match(russian, /follow it:\n- ru \(skills\/ru\/SKILL\.md\): Отправить отчёт \[local\]$/);
});

test("the marketplace is asked only with a key, and its failure adds nothing", async (t) => {
  const asked = [];
  const proxy = createServer().on(
    "connect",
    (request, socket) => asked.push(request.url) && socket.end("HTTP/1.1 403 No\r\n\r\n"),
  );
  await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
  t.after(() => proxy.close());
  setEnv(t, { HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}` });
  await use(t, agent(), tracker("begin", { objective: "A" }));
  assert.deepEqual(asked, []);
  const [result] = await use(
    t,
    put(agent(), { ".env": "SKILLSMP_API_KEY=k" }),
    tracker("begin", { objective: "A" }),
  );
  assert.deepEqual(asked, ["api.skillsmp.com:443"]);
  assert.match(result, /No matching skills found\.$/);
});

test("outcomes move confidence, keep the rest of the file, and are committed", async (t) => {
  const path = "skills/s/SKILL.md";
  const dir = agent({
    [path]:
      "\ufeff---\r\n# Mine\r\nname: s  # short\r\ndescription: Use when: asked\r\n---\r\nBody\r\n",
  });
  const lines = [];
  for (const outcome of ["failure", "success", "partial", "failure", "failure"]) {
    lines.push(
      (
        await finish(t, dir, "Task", [], { outcome, skill_used: "s", failure_reason: "Too: slow" })
      ).ended.split("\n")[1],
    );
  }
  assert.deepEqual(
    lines,
    ["1 → 0.8", "0.8 → 0.82", "0.82 → 0.77", "0.77 → 0.57", "0.57 → 0.37"].map(
      (change) => `Skill "s" confidence: ${change}`,
    ),
  );
  assert.match(
    read(dir, path),
    /^\ufeff---\r\n# Mine\r\nname: s {2}# short\r\n.*\r\n---\r\nBody\r\n$/s,
  );
  assert.deepEqual(
    [git(dir, "rev-list", "--count", "HEAD"), git(dir, "status", "--porcelain")],
    ["6", ""],
  );
  const record = "s: confidence=0.37, usage=5, success_ratio=1/5";
  assert.deepEqual(await use(t, dir, learner("status"), learner("review")), [
    `Skills:\n  ${record}`,
    `Flagged skills (confidence < 0.4):\n  ${record}${"\n    - Too: slow".repeat(4)}`,
  ]);
  assert.equal(
    (await gitagent(["-m", "test:m@http://127.0.0.1:1"], { cwd: dir, input: "/learned\n" })).stdout,
    `${record}\n`,
  );
  assert.match(
    (await finish(t, dir, "Task", [], { outcome: "success", skill_used: "../gone" })).ended,
    /\nCould not update skill "\.\.\/gone" stats/,
  );
});

test("gains stop at 0.96", async (t) => {
  const dir = agent(skill("s", "D", "confidence: 0.95\n"));
  for (const change of ["0.95 → 0.96", "0.96 → 0.96"])
    assert.ok(
      (await finish(t, dir, "Task", [], { outcome: "success", skill_used: "s" })).ended.includes(
        change,
      ),
    );
});

test("evaluate runs its four checks", async (t) => {
  const dir = agent(skill("known", "Rotate the signing keys"));
  const judge = async (objective, steps, more) => {
    const { task_id } = await finish(t, dir, objective, steps, { outcome: "success" });
    const [text] = await use(t, dir, learner("evaluate", { task_id, ...more }));
    return [text.match(/IS worthy|NOT worthy/)[0], ...text.match(/PASS|FAIL/g)].join();
  };
  assert.equal(
    await judge("Publish", ["Open /etc/hosts", "Call UserAccountService", "Done"]),
    "IS worthy,PASS,PASS,PASS,FAIL",
  );
  assert.equal(
    await judge("Rotate the signing keys", ["a", "b"]),
    "NOT worthy,FAIL,PASS,FAIL,PASS",
  );
  assert.equal(
    await judge("Tiny", ["a"], { override_heuristic: true }),
    "IS worthy,FAIL,FAIL,PASS,PASS",
  );
});

test("a successful task becomes a skill, which can be updated and deleted", async (t) => {
  const dir = put(
    agent({ ...manifest("skills: [other]"), ...skill("other"), "memory/MEMORY.md": "x" }),
    { mine: "untracked" },
  );
  const failed = await finish(t, dir, "Ship", [], {
    outcome: "failure",
    failure_reason: "No tests",
  });
  const { task_id, begun } = await finish(t, dir, "Ship", ["Test", "Tag"], { outcome: "success" });
  assert.match(begun, /\nAttempt #2.*\n- No tests/);
  const learn = (skill_name, more) =>
    learner("crystallize", { task_id, skill_name, skill_description: 'Ship: "it"\n---', ...more });
  const results = await use(
    t,
    dir,
    learn("ship"),
    learn("ship"),
    learn("other"),
    learn("../memory"),
    learn("x", { task_id: failed.task_id }),
    learner("evaluate", { task_id: failed.task_id }),
  );
  assert.equal(results[0], 'Skill "ship" crystallized and committed.\nPath: skills/ship/SKILL.md');
  for (const [at, start] of [
    [1, 'Skill "ship" already exists'],
    [2, 'Skill "other" already exists'],
    [3, "skill_name must be kebab-case"],
    [4, "Cannot crystallize failed task."],
  ]) {
    assert.ok(results[at].error.startsWith(start), start);
  }
  assert.ok(results[5].startsWith(`Task ${failed.task_id} did not succeed`));
  const text = read(dir, "skills/ship/SKILL.md");
  assert.match(
    text,
    /\nconfidence: 1\n.*## Steps\n\n1\. Test\n2\. Tag\n\n## What Worked\n.*#2.*## What Did NOT Work\n\n- No tests\n$/s,
  );
  assert.ok(
    (await opening(t, dir)).prompt.includes(
      '- ship (skills/ship/SKILL.md, confidence 1): Ship: "it" ---',
    ),
  );

  assert.deepEqual(
    await use(t, dir, learner("update", { skill_name: "ship", instructions: "New" })),
    ['Skill "ship" updated and committed.'],
  );
  assert.equal(
    read(dir, "skills/ship/SKILL.md"),
    `${text.slice(0, text.indexOf("## Steps"))}New\n`,
  );
  put(dir, { "skills/ship/notes.md": "never committed" });
  const remove = (skill_name) => learner("delete", { skill_name });
  const [deleted, gone, escaping] = await use(
    t,
    dir,
    remove("ship"),
    remove("ship"),
    remove("../memory"),
  );
  assert.deepEqual(
    [deleted, gone.error, Boolean(escaping.error)],
    ['Skill "ship" deleted.', "Skill not found: ship", true],
  );
  assert.equal(
    git(dir, "log", "--format=%s"),
    "Delete skill: ship\nUpdate skill: ship\nLearn skill: ship\nFirst",
  );
  assert.equal(git(dir, "status", "--porcelain"), "?? mine");
  const [place] = list(dir, ".gitagent/trash");
  assert.equal(read(dir, `.gitagent/trash/${place}/skills/ship/notes.md`), "never committed");
});

test("a commit that fails is not reported as made", async (t) => {
  const dir = folder({ "agent.yaml": MANIFEST });
  const { task_id } = await finish(t, dir, "Ship", [], { outcome: "success" });
  const [result] = await use(
    t,
    dir,
    learner("crystallize", { task_id, skill_name: "123", skill_description: "D" }),
  );
  assert.match(result, /^Skill "123" crystallized but git commit failed: not a git repository/);
});

test("capture_photo keeps a fresh frame", async (t) => {
  const dir = agent({ ".gitignore": ".latest-*" });
  const capture = ["capture_photo", { reason: "$(touch x) Cake & candles!" }];
  assert.match((await use(t, dir, capture))[0], /^No camera frame available\./);
  utimesSync(
    join(put(dir, { "memory/.latest-frame.jpg": "JPEG" }), "memory/.latest-frame.jpg"),
    1,
    1,
  );
  assert.match((await use(t, dir, capture))[0], /^No recent camera frame/);

  const soon = Date.now() / 1000 + 600;
  utimesSync(join(dir, "memory/.latest-frame.jpg"), soon, soon);
  const [result] = await use(t, dir, capture, capture);
  const [, file] = result.match(
    /^Photo saved to memory\/photos\/(\d{4}-\d\d-\d\d_\d{6}_touch-x-cake-candles\.jpg) and committed: "Capture moment: \$\(touch x\) Cake & candles!"$/,
  );
  assert.equal(git(dir, "show", `HEAD:memory/photos/${file}`), "JPEG");
  assert.ok(
    read(dir, "memory/photos/INDEX.md").includes(
      `** — $(touch x) Cake & candles! → [\`${file}\`](${file})\n`,
    ),
  );
  assert.deepEqual([list(dir, "memory/photos").length, git(dir, "status", "--porcelain")], [3, ""]);
});

test("capture_photo is offered from the first prompt with a camera on", async (t) => {
  const [dir, FRAME] = [agent(), "memory/.latest-frame.jpg"];
  async function* prompt() {
    for (const time of [1, Date.now() / 1000 + 600, 1]) {
      utimesSync(join(put(dir, { [FRAME]: "JPEG" }), FRAME), time, time);
      yield { type: "user", content: "Go" };
    }
  }
  const { requests } = await run(t, [say("A"), say("B"), say("C")], { dir, prompt: prompt() });
  const offered = requests.map((request) => toolNames(request).includes("capture_photo"));
  assert.deepEqual(offered, [false, true, true]);
});

test("a task whose steps are routine makes no skill", async (t) => {
  const dir = agent();
  const routine = [
    "Read src/sum.js",
    "Fixed the off-by-one in the loop",
    "Ran the tests, which pass.",
  ];
  const teaching = [
    ["Ran the tests with `make check-fast`"],
    ["Restart the worker before the migration"],
    ["Checked the staging proxy's certificate expiry"],
  ];
  for (const [n, steps] of [[], ["ran the tests"], routine, ...teaching].entries()) {
    const { task_id, ended } = await finish(t, dir, `Mend ${n}`, steps, { outcome: "success" });
    const keep = {
      task_id,
      skill_name: `skill-${n}`,
      skill_description: "Fix the bug and run the tests",
    };
    const [verdict] = await use(t, dir, learner("evaluate", { task_id }));
    const [kept] = await use(t, dir, learner("crystallize", keep));
    if (teaching.includes(steps)) continue;
    assert.match(ended, /nothing to evaluate or keep/);
    assert.match(verdict, /^Task is NOT worthy.*teach nothing/s);
    assert.match(kept.error, /^No skill was made/);
  }
  assert.deepEqual(list(dir, "skills"), ["skill-3", "skill-4", "skill-5"]);
});
