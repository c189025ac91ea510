// A plain eval: its cases, assertions and reports.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { openAgent } from "../../js/index.mjs";
import { cases, doing, has, obedient, statuses, withCases } from "../support/evals.mjs";
import { commit, skill } from "../support/files.mjs";
import { folder, git, gitagent, list, put, read, until } from "../support/machine.mjs";
import { call, dialogue, refuse, say, serveModel, stall, systemPrompt } from "../support/model.mjs";

const NEEDS_SANDBOX = { skip: process.platform === "win32" };
const isJudge = (request) => systemPrompt(request).startsWith("You check the work");

test(
  "each assertion holds when it should, and with not- when it should not",
  NEEDS_SANDBOX,
  async (t) => {
    const work = doing(
      ["read", { path: "skills/greet/SKILL.md" }],
      ["write", { path: "out/a.json", content: '{"n": 1}' }],
      ["memory", { action: "append", content: "- Likes tea" }],
    );
    const args = (value) => ({
      type: "trajectory:tool-args-match",
      value: { name: "write", ...value },
    });
    // Each row has a prompt, a type, a value that holds, one that does not, and perhaps a path.
    const rows = [
      ["Hi there\n", "equals", "Hi there", "Hi"],
      ['{"a": 1, "b": [2]}', "equals", { b: [2], a: 1 }, { a: 1 }],
      ["It is 42", "contains", 42, "it is"],
      ["Été", "icontains", "éTÉ", "hiver"],
      ["a b", "contains-all", ["a", "b"], ["a", "c"]],
      ["a b", "icontains-any", ["c", "B"], ["c", "d"]],
      ["Dear you", "starts-with", "Dear", "you"],
      ["price 12", "regex", "(?<=price )\\d+$", "^\\d"],
      ['{"a": 1}', "is-json", { required: ["a"] }, { required: ["b"] }],
      [work, "file", "n", "m", "out/a.json"],
      [work, "file-exists", "out/a.json", "b.txt"],
      [work, "file-regex", "\\d", "x", "out/a.json"],
      [work, "equals", { n: 1 }, { n: 2 }, "out/a.json"],
      [work, "memory", "Likes tea", "coffee"],
      [work, "memory-icontains", "LIKES", "hates"],
      [work, "command", "grep -q 1 out/a.json", "test -e b.txt"],
      [work, "turns", 4, 3],
      [work, "latency", 1e9, 0],
      [work, "skill-used", "greet", "other"],
      ["/skill:greet", "skill-used", "gr*", "other"],
      [work, "trajectory:tool-used", ["read", "Write"], "cli"],
      [work, "trajectory:tool-used", { name: "read", max: 1 }, { name: "read", min: 2 }],
      [work, "trajectory:step-count", { max: 3 }, { max: 2 }],
      [work, "trajectory:tool-sequence", ["read", "memory"], ["memory", "read"]],
      [
        work,
        "trajectory:tool-sequence",
        { mode: "exact", steps: ["read", "write", "memory"] },
        { mode: "exact", steps: ["read", "write"] },
      ],
      [
        work,
        args().type,
        args({ args: { path: "out/a.json" } }).value,
        args({ args: { path: "out/a.json" }, mode: "exact" }).value,
      ],
    ];
    const all = rows.map(([prompt, type, holds, fails, path], index) => {
      const pairs = [
        [type, holds],
        [type, fails],
        [`not-${type}`, holds],
        [`not-${type}`, fails],
      ];
      return [
        `${index}`.padStart(2, "0"),
        { prompt, assert: pairs.map(([type, value]) => ({ type, value, path })) },
      ];
    });
    const { json } = await withCases(t, {
      ...cases(Object.fromEntries(all)),
      ...skill("greet"),
      ...skill("other"),
    });
    const report = await json();
    assert.equal(report.cases.length, rows.length);
    for (const [index, { results }] of report.cases.entries()) {
      const found = results[0].checks.map(({ passed }) => passed);
      assert.deepEqual(
        found,
        [true, false, false, true],
        `${rows[index][1]}: ${JSON.stringify(results[0])}`,
      );
    }
  },
);

test("a case starts with its conversation, files, commit and memory", NEEDS_SANDBOX, async (t) => {
  const show = (command) => doing(["cli", { command }]);
  const { dir, json, requests } = await withCases(t, {
    "memory/MEMORY.md": "# Memory\n- Real entry\n",
    "src/app.js": "old\n",
    "evals/project/a.txt": "from the folder",
    "evals/project/b.txt": "covered",
    ...cases({
      talk: {
        conversation: ["One", "Two"],
        memory: ["Given entry"],
        assert: [{ type: "equals", value: "Two" }],
      },
      folder: {
        prompt: show("cat a.txt b.txt"),
        folder: "project",
        files: { "b.txt": " and inline" },
        assert: [has("from the folder and inline")],
      },
      commit: {
        prompt: show("git diff; ls evals"),
        commit: "v1",
        files: { "src/app.js": "new\n" },
        assert: [has("-old\n+new"), has("No such file")],
      },
    }),
  });
  git(dir, "tag", "v1");
  commit(dir, { "src/app.js": "later\n" });
  assert.deepEqual(statuses(await json()), { commit: "passed", folder: "passed", talk: "passed" });
  const last = requests.find((it) => dialogue(it).includes("user: Two"));
  assert.deepEqual(dialogue(last), ["user: One", "assistant: One", "user: Two"]);
  assert.match(systemPrompt(last), /Given entry/);
  assert.doesNotMatch(systemPrompt(last), /Real entry/);
  assert.match(
    systemPrompt(requests.find((it) => dialogue(it)[0].includes("cat a"))),
    /Real entry/,
  );
});

test(
  "rates, thresholds and exit codes; an outage or a broken check is no failure",
  NEEDS_SANDBOX,
  async (t) => {
    const counts = {};
    const script = (request) => {
      const prompt = request.messages[1].content;
      counts[prompt] = (counts[prompt] ?? 0) + 1;
      if (prompt === "down") return refuse(503, "Overloaded");
      if (prompt === "loop") return call("glob", { pattern: `${counts[prompt]}` });
      return say(counts[prompt] % 4 === 0 ? "no" : "yes");
    };
    const { json, run } = await withCases(
      t,
      cases({
        strict: { prompt: "a", repeat: 4, assert: [has("yes")] },
        lenient: { prompt: "b", repeat: 4, threshold: 0.75, assert: [has("yes")] },
        down: { prompt: "down", repeat: 2, assert: [has("yes")] },
        broken: { assert: [{ type: "command", value: "no-such-program" }] },
        unpriced: { assert: [{ type: "cost", threshold: 1 }] },
        loop: { prompt: "loop", max_turns: 2, assert: [has("yes")] },
      }),
      script,
    );
    const report = await json();
    assert.deepEqual(
      report.cases.map(({ name, ok, runs, passed, failed, errors }) => [
        name,
        ok,
        runs,
        passed,
        failed,
        errors,
      ]),
      [
        ["broken", false, 1, 0, 0, 1],
        ["down", false, 2, 0, 0, 2],
        ["lenient", true, 4, 3, 1, 0],
        ["loop", false, 1, 0, 1, 0],
        ["strict", false, 4, 3, 1, 0],
        ["unpriced", false, 1, 0, 0, 1],
      ],
    );
    const { passRate, passK, interval } = report.cases[4];
    assert.deepEqual(
      [report.code, passRate, passK, interval.map((it) => it.toFixed(2))],
      [1, 0.75, [0.75, 0.5, 0.25, 0], ["0.30", "0.95"]],
    );
    assert.equal((await run(["lenient"])).code, 0);
    const { stdout } = await run(["evals/strict.yaml", "d*"]);
    assert.match(stdout, /strict +failed +3\/4 +75% \(30–95\) +pass\^3 25%/);
    assert.match(stdout, /2 cases: 1 failed, 1 with errors/);
    const transcript = stdout.match(/contains "yes": the answer was "no"\n {2}(.*)/)[1];
    assert.match(
      read("/", transcript),
      /### User\n\n```text\na\n```\n\n### Agent\n\n```text\nno\n/,
    );
  },
);

test("a judge gets the work and none of the agent, and its verdict is labelled", async (t) => {
  const rubric = (value) => ({ assert: [{ type: "llm-rubric", value }] });
  const judge = await serveModel(
    t,
    ({ messages }) => {
      if (messages[1].content.endsWith("mute")) return say("Hard to say");
      return say(
        JSON.stringify({ reason: "So I think", pass: messages[1].content.endsWith("kind") }),
      );
    },
    "test:judge",
  );
  const { json, run, requests } = await withCases(t, {
    "RULES.md": "Say hello",
    ...cases({ a: rubric("kind"), b: rubric("long"), c: rubric("mute") }),
  });
  const report = await json(["--judge", judge.model]);
  assert.deepEqual(statuses(report), { a: "passed", b: "failed", c: "error" });
  assert.deepEqual(report.cases[0].results[0].checks, [
    { assertion: 'llm-rubric "kind"', passed: true, reason: "So I think", judge: "test:judge" },
  ]);
  assert.match(judge.requests[0].messages[1].content, /^<work>\nhello\n<\/work>/);
  assert.deepEqual(
    [judge.requests[0].tools, judge.requests[0].raw.includes("Say hello"), requests.some(isJudge)],
    [undefined, false, false],
  );
  assert.match(
    (await run(["b", "--judge", judge.model])).stdout,
    /in the opinion of the model test:judge: So I think/,
  );
});

test("a skill's own evals.json runs", NEEDS_SANDBOX, async (t) => {
  const evals = [
    { id: 7, prompt: "Sum it", files: ["evals/files/a.csv"], expectations: ["It has the sum"] },
    { query: doing(["read", { path: "skills/sum/SKILL.md" }]), should_trigger: true },
    { query: "The weather?", should_trigger: true },
  ];
  const script = (request) => {
    if (isJudge(request))
      return say(JSON.stringify({ reason: "Seen", pass: request.raw.includes("1,2") }));
    const isFirst =
      dialogue(request).join().startsWith("user: Sum it") && request.messages.length === 2;
    return isFirst ? call("read", { path: "evals/files/a.csv" }) : obedient(request);
  };
  const { json } = await withCases(
    t,
    {
      ...skill("sum"),
      "skills/sum/evals/evals.json": `\ufeff${JSON.stringify({ skill_name: "sum", evals })}`,
      "skills/sum/evals/files/a.csv": "1,2",
    },
    script,
  );
  assert.deepEqual(statuses(await json(["sum"])), {
    "sum/2": "passed",
    "sum/3": "failed",
    "sum/7": "passed",
  });
});

test("a long file is cut for the judge only after its secrets are masked", async (t) => {
  const secret = "first-half-second-half";
  const verdict = say(JSON.stringify({ reason: "Fine", pass: true }));
  const judge = await serveModel(t, () => verdict, "test:judge");
  const files = { "long.txt": `${"x ".repeat(24_995)}${secret}${" x".repeat(50_000)}` };
  const { json } = await withCases(
    t,
    cases({ a: { files, assert: [{ type: "llm-rubric", path: "long.txt", value: "long" }] } }),
  );
  const report = await json(["--judge", judge.model], { DB_PASSWORD: secret });
  assert.deepEqual(statuses(report), { a: "passed" });
  assert.equal(judge.requests[0].raw.includes("first-half"), false);
});

test("a case in a subfolder is chosen by its file", async (t) => {
  const fine = { assert: [has("Hi")] };
  const { dir, json } = await withCases(t, cases({ a: fine, "group/a": fine }));
  for (const [file, name] of [
    ["evals/group/a.yaml", "group/a"],
    [join(dir, "evals/a.yaml"), "a"],
    ["./a.yaml", "a"],
  ]) {
    assert.deepEqual(statuses(await json([file])), { [name]: "passed" });
  }
});

test("a mistake in a case is named with its line, by validate and before any run", async (t) => {
  const mistakes = {
    "prompt: Hi\nasserts:\n  - type: is-json":
      /:2: there is no key `asserts`; did you mean `assert`/,
    "prompt: Hi\nassert:\n  - type: is-json\n  - type: contians\n    value: a":
      /:4: .*did you mean contains/,
    "prompt: Hi\nassert:\n  - {type: file-icontain, path: a, value: a}":
      /:3: .*did you mean file-icontains/,
    "prompt: Hi\nassert: [{type: memory-latency, value: 1}]": /"memory-latency"\. The types are/,
    "prompt: Hi\nassert:\n  - type: contains\n    vaule: a": /:3: .*did you mean `value`/,
    "prompt: Hi\nassert:\n  - type: contains": /:3: .*needs a text/,
    "prompt: Hi\nassert: [{type: regex, value: (}]": /regex is not valid/,
    "prompt: Hi\nfiles: {../a: b}\nassert: [{type: is-json}]": /:2: .*not a path inside/,
    "prompt: Hi\nfolder: /etc\nassert: [{type: is-json}]": /there is no folder/,
    "prompt: Hi\nfolder: .\nassert: [{type: is-json}]": /may not read the cases/,
    "prompt: Hi\ncommit: v9\nassert: [{type: is-json}]": /no commit, branch or tag "v9"/,
    "prompt: Hi\nrepeat: 1001\nassert: [{type: is-json}]": /over the limit of 1000/,
    "prompt: Hi\nassert: [{type: file-exists, path: a, value: b}]": /use file-contains/,
    "prompt: Hi": /could not fail/,
    "": /no `prompt`/,
  };
  const { dir, run, requests } = await withCases(t, cases({ fine: { assert: [has("Hi")] } }));
  for (const [text, message] of Object.entries(mistakes)) {
    put(dir, { "evals/a.yaml": text });
    const { problems } = await openAgent({ dir }).validate();
    assert.match(problems.map((it) => `${it.file}:${it.line}: ${it.message}`).join(), message);
    await assert.rejects(openAgent({ dir }).runEvals(), message);
  }
  assert.equal(requests.length, 0);
  assert.equal((await run(["fine"])).code, 0);
  assert.match((await run(["fien"])).stderr, /There is no case "fien". The cases are: fine/);
  put(
    dir,
    cases({
      a: {
        assert: [
          { type: "not-trajectory:tool-used", value: "wirte" },
          { type: "not-skill-used", value: "x" },
        ],
      },
    }),
  );
  assert.match(
    (await gitagent(["validate", "--dir", dir])).stdout,
    /did you mean write.*no skill "x"/s,
  );
});

test("a case is read however it was saved", async (t) => {
  const text =
    "Prompt: |\n  Hi\nREPEAT: '2'\nfiles:\nAssert:\n  - Type: Not_Contains\n    Value: |\n      Bye\n";
  const { json } = await withCases(t, { "Evals/a.YML": `\ufeff${text.replaceAll("\n", "\r\n")}` });
  const [{ name, passed }] = (await json()).cases;
  assert.deepEqual([name, passed], ["a", 2]);
});

test("JUnit and Markdown keep a model's text as text", async (t) => {
  const out = folder();
  const prompt = "</failure> ``` @everyone \u0007 <img src=x>";
  const { run } = await withCases(
    t,
    cases({ "a&b": { prompt, assert: [has("zzz")] }, ok: { assert: [has("Hi")] } }),
  );
  await run(["--junit", join(out, "new/j.xml"), "--markdown", join(out, "m.md")]);
  const junit = read(out, "new/j.xml");
  assert.match(junit, /<testsuite name="gitagent eval" tests="2" failures="1" errors="0"/);
  assert.match(
    junit,
    /name="a&amp;b".*<failure message="Passed 0\/1">.*&lt;\/failure&gt;.*Transcript: \S+\.md/s,
  );
  assert.ok(!junit.includes("\u0007"));
  const markdown = read(out, "m.md");
  assert.match(markdown, /^## Evals: 2 cases: 1 passed, 1 failed/);
  assert.doesNotMatch(markdown.replace(/^(`{4,}).*\n[\s\S]*?^\1$/gm, ""), /@everyone|<img/);
});

test(
  "runs go side by side, and after Ctrl+C only the rest is paid for",
  NEEDS_SANDBOX,
  async (t) => {
    let answered = 0;
    let limit = 3;
    const script = () => (answered++ < limit ? say("Hi") : stall("…"));
    const { json, run, requests } = await withCases(
      t,
      cases({ a: { repeat: 10, assert: [has("Hi")] } }),
      script,
    );
    const temp = folder();
    const first = run([], { TMPDIR: temp });
    await until(() => requests.length === 7);
    first.child.kill("SIGINT");
    const { code, stderr } = await first;
    assert.deepEqual([code, list(temp)], [130, []]);
    assert.match(stderr, /The finished runs are kept/);
    limit = Infinity;
    const {
      spent,
      cases: [{ passed }],
    } = await json();
    assert.deepEqual([spent.runs, spent.reused, passed], [7, 3, 10]);
    assert.equal((await json()).spent.runs, 10);
  },
);

test("all runs share one budget, and the next eval goes on", async (t) => {
  const { json, run, url, requests } = await withCases(
    t,
    cases({ a: { repeat: 10, assert: [has("Hi")] } }),
  );
  const { code, spent } = await json(["--max-budget-tokens", "40", "--jobs", "1"]);
  assert.deepEqual([code, spent.runs, spent.isOutOfBudget, requests.length], [1, 3, true, 3]);
  assert.match((await run(["--max-budget-usd", "1"])).stderr, /price of test:m is not known/);
  assert.equal((await json()).spent.runs, 7);
  const priced = await json(["--max-budget-usd", "0.0001", "-j", "1", "-m", "openai:gpt-4o"], {
    OPENAI_BASE_URL: url,
  });
  assert.deepEqual([priced.spent.runs, priced.cases[0].costUsd.toFixed(6)], [2, "0.000075"]);
});

test("the SDK runs the cases, and refuses an option that would do nothing", async (t) => {
  const { dir } = await withCases(t, cases({ a: { description: "Greets", assert: [has("Hi")] } }));
  const [service, heard] = [openAgent({ dir }), []];
  const report = await service.runEvals({
    repeat: 2,
    onProgress: ({ passed }) => heard.push(passed),
  });
  assert.deepEqual([report.ok, heard], [true, [0, 1, 2]]);
  assert.match(await service.evalTranscript(report.cases[0].results[0].id), /^# `a`: passed/);
  const { cases: listed, history, last } = await service.evals();
  assert.deepEqual(
    [listed, last],
    [[{ name: "a", description: "Greets", file: "evals/a.yaml" }], report],
  );
  assert.deepEqual(
    history.map((it) => [it.commit, it.isChanged, it.passRate]),
    [[git(dir, "rev-parse", "HEAD"), false, 1]],
  );
  await assert.rejects(service.runEvals({ rounds: 2 }), { kind: "usage" });
  await assert.rejects(service.runEvals({ jobs: 65 }), /limit is 64/);
  await assert.rejects(service.runEvals({ signal: AbortSignal.abort() }), { kind: "aborted" });
  await assert.rejects(service.evalTranscript("../../../../SOUL"), { kind: "not_found" });
});
