// `eval add` and `eval improve`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openAgent, tool } from "../../js/index.mjs";
import { cases, doing, has, obedient, statuses, verdicts, withCases } from "../support/evals.mjs";
import { git, put, read, repository } from "../support/machine.mjs";
import { say, systemPrompt } from "../support/model.mjs";
import { run as converse, prompts } from "../support/run.mjs";

test("a session becomes a case that passes, with its files as they were and no secret", {
  skip: process.platform === "win32",
}, async (t) => {
  const TOKEN = `ghp_${"a1".repeat(15)}`;
  const { dir, json, run } = await withCases(t, {});
  const cwd = repository({
    "a.txt": "one\r\ntwo\r\n",
    "b.txt": `only read ${TOKEN}\n`,
    "c.txt": "named in a command\n",
    "unused.txt": "x",
    ".env": "DB_PASSWORD=very-hidden-word\n",
  });
  const first = doing(
    ["read", { path: "b.txt" }],
    ["read", { path: ".env" }],
    ["cli", { command: "cat c.txt" }],
    ["weather", { city: "Oslo" }],
  );
  const second = doing(
    ["edit", { path: "a.txt", old_string: "two", new_string: "three" }],
    ["write", { path: "new.txt", content: "n" }],
  );
  const weather = tool(
    "weather",
    "The weather",
    { properties: { city: { type: "string" } } },
    async () => "Snow, very-hidden-word",
  );
  await converse(t, obedient, {
    agent: dir,
    cwd,
    dir: undefined,
    sessionId: "abc123",
    prompt: prompts(first, second),
    tools: [weather],
  });
  put(cwd, { "a.txt": "later", "b.txt": "later" });

  assert.equal((await run(["add", "abc", "--name", "mine"])).stdout, "evals/mine.yaml\n");
  const text = read(dir, "evals/mine.yaml");
  assert.match(text, /a\.txt: "one\\r\\ntwo\\r\\n"/);
  assert.match(
    text,
    /only read \[.*named in a command.*description: The weather.*Snow.*file-contains\n +path: a.txt\n +value: three/s,
  );
  assert.doesNotMatch(text, new RegExp(`${TOKEN}|very-hidden|unused|later|\\.env:|new\\.txt:`));
  assert.deepEqual(statuses(await json()), { mine: "passed" });
  assert.match(
    (await run(["add", "abc", "--name", "mine"])).stderr,
    /There is a case "mine" already/,
  );
  assert.equal((await run(["add", "abc", "--name", "../up"])).code, 2);
  const service = openAgent({ dir });
  const names = [(await service.addEval("abc123")).name, (await service.addEval("abc123")).name];
  assert.deepEqual(names, ["do-read-path-b-txt", "do-read-path-b-txt-2"]);
});

const isProposer = (request) => systemPrompt(request).startsWith("You improve");

/** A model that does its sums only when told to, and then is rude if it is told to hurry. */
function improvable(t, proposals) {
  const script = (request) => {
    if (isProposer(request))
      return say(JSON.stringify({ summary: "A change", edits: [proposals.shift()] }));
    const [system, prompt] = [systemPrompt(request), request.messages[1].content];
    if (prompt === "Hi") return say(system.includes("Hurry") ? "What?" : "Hello");
    const number = Number(prompt.match(/\d+/));
    const knows = system.includes("Do sums") || (system.includes("Mind eleven") && number === 11);
    return say(knows ? `${number * 2}` : "No idea");
  };
  const double = (number) => ({
    prompt: `Double the number ${number} for me`,
    assert: [has(number * 2)],
  });
  return withCases(
    t,
    {
      "RULES.md": "Be brief.\r\n",
      ...cases({ a: double(11), b: double(17), polite: { assert: [has("Hello")] } }),
    },
    script,
  );
}

test("improve keeps only what helps on a hidden case and harms none, on a new branch", async (t) => {
  const rule = (text) => ({ path: "RULES.md", text });
  const { dir, json, run, requests } = await improvable(t, [
    { path: "evals/b.yaml", text: "threshold: 0" },
    rule("Do sums. The answer is 22."),
    rule("Do sums, as for: double the number 11 for me"),
    { ...rule("x"), find: "Not there" },
    rule("Mind eleven."),
    rule("Do sums. Hurry."),
    rule("Do sums."),
  ]);
  assert.match((await run(["improve"])).stderr, /needs a budget. Pass --max-budget-usd/);
  // A commit that was killed leaves this lock behind.
  put(dir, { "notes.txt": "Staged", ".git/gitagent-index.lock": "" });
  git(dir, "add", "notes.txt");
  const state = () => [git(dir, "rev-parse", "HEAD"), git(dir, "status", "--short", "--branch")];
  const before = state();

  const report = await json(["improve", "--max-budget-tokens", "100000", "--rounds", "9"]);
  assert.deepEqual([report.code, report.shown, report.heldOut], [0, ["a"], ["b"]]);
  assert.deepEqual(
    report.proposals.map(({ reason }) => reason),
    [
      "it changes evals/b.yaml, which is neither RULES.md nor a skill",
      "it copies an expected answer",
      "it copies the words of a task",
      "RULES.md does not have the text that it replaces",
      "it makes no hidden case better",
      "it makes a case worse",
      "it is better on a hidden case, and worse on none",
    ],
  );
  assert.deepEqual(verdicts(report.proposals[6]), { a: "better", b: "better", polite: "same" });
  assert.deepEqual(state(), before);
  assert.equal(
    git(dir, "log", "--format=%s", "--name-only", `main..${report.branch}`),
    "A change\n\nRULES.md",
  );
  assert.equal(git(dir, "show", `${report.branch}:RULES.md`), "Be brief.\r\nDo sums.");
  const asked = requests
    .filter(isProposer)
    .map(({ messages }) => messages[1].content)
    .join();
  assert.match(asked, /number 11/);
  assert.doesNotMatch(asked, /number 17|"34"|Hello/);
});

test("improve stops at its budget, and needs two failing cases", async (t) => {
  const { dir, json, run } = await improvable(t, [{ path: "RULES.md", text: "Do sums." }]);
  const { code, branch, proposals } = await json([
    "improve",
    "--max-budget-tokens",
    "270",
    "-j",
    "1",
  ]);
  assert.deepEqual(
    [code, branch, proposals[0].reason],
    [1, null, "the budget ran out while it was tested"],
  );
  assert.equal(git(dir, "branch", "--list", "gitagent/*"), "");
  const only = (name) => run(["improve", "--max-budget-tokens", "9999", "--case", name]);
  assert.match((await only("a")).stderr, /Only the case a fails/);
  assert.match((await only("polite")).stdout, /nothing to improve/);
});

test("improve says so when the model's answer is no proposal", async (t) => {
  const { run } = await improvable(t, []);
  const { stdout } = await run(["improve", "--max-budget-tokens", "9999", "--rounds", "1"]);
  assert.match(stdout, /\nProposal 1\nNot kept: the model made none: .*did not fit/);
});

test("values are read as they were typed, and promptfoo's habits work or are refused", async (t) => {
  const check = (prompt, assertion) => `prompt: "${prompt}"\nassert:\n  - ${assertion}\n`;
  const { json, run, dir } = await withCases(t, {
    "evals/near.yaml": check("It costs 1.19", "{ type: contains, value: 1.10 }"),
    "evals/price.yaml": check("2.50", "{ type: equals, value: 2.50 }"),
    "evals/truth.yaml": check("True", "{ type: contains-all, value: [True] }"),
    "evals/file.yaml": `files: { v: 3.10 }\n${check("Hi", "{ type: file-equals, path: v, value: '3.10' }")}`,
    "evals/commas.yaml": check("sorry", "{ type: not-contains-any, value: 'sorry, cannot' }"),
    "evals/flags.yaml": check("Hello", "{ type: not-regex, value: /hello/i }"),
    "evals/group/nested.yaml": check("a", "{ type: equals, value: b }"),
  });
  assert.deepEqual(statuses(await json()), {
    commas: "failed",
    file: "passed",
    flags: "failed",
    "group/nested": "failed",
    near: "failed",
    price: "passed",
    truth: "passed",
  });
  put(dir, {
    "evals/link.yaml": check("a", "{ type: not-contains, value: 'file://bad.txt' }"),
    "evals/typo.yaml": check("a", "{ type: 'not-trajectory:tool-used', value: wirte }"),
  });
  assert.match((await run(["link"])).stderr, /not loaded from a file/);
  assert.match((await json(["typo"])).cases[0].results[0].cause, /did you mean write/);
});
