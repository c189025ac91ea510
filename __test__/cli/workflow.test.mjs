import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { daysAhead, NEEDS_CLOCK } from "../support/clock.mjs";
import { guard, scriptTool, skill } from "../support/files.mjs";
import { agent, gitagent, list, put, read, until } from "../support/machine.mjs";
import { dialogue, refuse, say, serveModel, systemPrompt } from "../support/model.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const flow = (body, files) =>
  agent({ "workflows/w.yaml": `name: w\ndescription: A flow\n${body}`, ...skill("s"), ...files });
const shell = (id, command, more = "") =>
  `- {id: ${id}, tool: cli, inputs: {command: ${JSON.stringify(command)}}${more}}\n`;
/** An expression, kept out of JavaScript's own templates. */
const ref = (expression) => ["$", "{{ ", expression, " }}"].join("");

async function runFlow(t, cwd, script = [], ...flags) {
  const { model, requests } = await serveModel(t, script);
  return {
    ...(await gitagent(["workflow", "run", "w", "-m", model, "-d", cwd, ...flags])),
    requests,
  };
}

test("workflow list shows them, and an unknown one is named", async () => {
  const cwd = flow("steps: [{prompt: Go}]");
  assert.equal(
    (await gitagent(["workflow", "list"], { cwd })).stdout,
    "w  workflows/w.yaml  A flow\n",
  );
  assert.equal(
    JSON.parse((await gitagent(["workflow", "list", "--json"], { cwd })).stdout)[0].type,
    "flow",
  );
  assert.match((await gitagent(["workflow", "run", "nope"], { cwd })).stderr, /no workflow "nope"/);
});

test("a SkillFlow runs each prompt under its skill, with what came before", async (t) => {
  const cwd = flow("steps:\n- {skill: s, prompt: First}\n- {skill: s, prompt: Second}");
  const { code, stdout, requests } = await runFlow(t, cwd, [say("One"), say("Two")]);
  assert.deepEqual([code, stdout], [0, "Two\n"]);
  assert.match(
    dialogue(requests[1]).join(),
    /^user: <skill name="s".*Do the s thing.*Second\n\n<result step="step-1">\nOne\n<\/result>$/s,
  );
});

test("an OpenGAP workflow orders its steps and passes outputs on", async (t) => {
  const body = `inputs: [{name: topic}, {name: depth, type: number, default: 2}]
outputs: [{name: verdict, value: "${ref("steps.judge.outputs.verdict")}"}]
steps:
  judge: {agent: critic, action: Judge, inputs: {text: "${ref("steps.count.outputs.echoed")}"}, outputs: {verdict: string}, depends_on: count}
  find: {skill: s, action: "Find {{ topic }}", description: Thoroughly, outputs: [{name: n, type: integer}, items]}
  count:
    tool: t
    inputs: {n: "${ref("steps.find.outputs.n")}", deep: "${ref("inputs.depth")}", first: "is ${ref("steps.find.outputs.items[0]")}"}
    outputs: [echoed]
    depends_on: [find]
    conditions: ["${ref("steps.find.outputs.n > 0 && inputs.topic == 'bees'")}"]
  never: {action: Never, conditions: "steps.find.outputs.items.length > 5"}`;
  const cwd = flow(body, { ...scriptTool("t", "cat"), "agents/critic.md": "Be harsh." });
  const script = [say("Two of them"), say('{"n":2,"items":["a","b"]}'), say("Poor")];
  const { stdout, requests } = await runFlow(t, cwd, script, "-i", "topic=bees", "--json");
  const { steps, outputs } = JSON.parse(stdout);
  assert.deepEqual(
    steps.map(({ id, status }) => `${id} ${status}`),
    ["find done", "count done", "judge done", "never skipped"],
  );
  assert.deepEqual(
    [steps[1].outputs.echoed, outputs],
    [{ n: 2, deep: 2, first: "is a" }, { verdict: "Poor" }],
  );
  assert.match(dialogue(requests[0])[0], /Find bees\n\nThoroughly/);
  assert.match(
    systemPrompt(requests[2]) + dialogue(requests[2]),
    /Be harsh.*Judge\n\nInputs:.*"is a"/s,
  );

  for (const [flags, expected] of [
    [[], /"topic" is required\. Pass it with --input/],
    [["-i", "topic=a", "-i", "depth=deep"], /type number/],
    [["-i", "topik=a"], /no input "topik"/],
  ]) {
    const refused = await runFlow(t, cwd, [], ...flags);
    assert.equal(refused.code, 2);
    assert.match(refused.stderr, expected);
  }
});

test("a Markdown workflow is one prompt, and a step is never an empty one", async (t) => {
  const prose = await runFlow(
    t,
    agent({ "workflows/w.md": "---\ndescription: D\n---\nKeep {{ this }}." }),
    [say("Done")],
  );
  assert.deepEqual(dialogue(prose.requests[0]), [
    "user: Follow this workflow.\n\nKeep {{ this }}.",
  ]);
  assert.match(
    dialogue((await runFlow(t, flow("steps: [{id: tidy}]"), [say("Done")])).requests[0])[0],
    /"tidy"/,
  );
});

test("a value written into a command stays text, and a tool step passes the guards", async (t) => {
  const value = `a'b"c $(touch pwned) \`touch pwned\`; touch pwned\\ ${ref("inputs.x")}`;
  const cwd = flow(
    `steps:\n${shell("a", `printf '%s|' ${ref("x")} "in ${ref("x")}" 'in ${ref("x")}'`)}`,
  );
  assert.equal(
    (await runFlow(t, cwd, [], "-i", `x=${value}`)).stdout,
    `${value}|in ${value}|in ${value}|\n`,
  );
  assert.equal(list(cwd).includes("pwned"), false);
  assert.match(
    (await runFlow(t, put(cwd, guard("exit 1")), [], "-i", "x=1")).stderr,
    /step "a": Tool "cli" blocked by hook/,
  );
});

test("a value arrives whole after a comment with a quote in it, and inside a substitution", async (t) => {
  const [x, n] = [ref("x"), ref("n")];
  const command = `# Don't "split it
printf '%s|' ${x} "$(printf '[%s]' ${x} "${x}") ${x}" a#'${x}' "$((${n} + 1))"`;
  const cwd = flow(`steps:\n${shell("a", command)}`);
  assert.equal(
    (await runFlow(t, cwd, [], "-i", "x=a  *", "-i", "n=2")).stdout,
    "a  *|[a  *][a  *] a  *|a#a  *|3|\n",
  );
});

test("what cannot be followed is refused before any step runs", async (t) => {
  const first = `steps:\n${shell("a", "touch ran")}`;
  const cases = [
    ["- {id: b, on_success: a}", /step "b" has the key `on_success`/],
    ["- {id: b, parallel: [a]}", /`parallel`/],
    ["- {id: b, then: a}", /`then`/],
    ["- {id: b, conditions: [{if: x}]}", /`conditions`/],
    ["- {id: b, depends_on: c}", /depends on "c"/],
    ["- {id: b, depends_on: c}\n- {id: c, depends_on: b}", /cycle among the steps b, c/],
    ["- {id: a}", /two steps/],
  ];
  for (const [more, expected] of cases) {
    const cwd = flow(first + more);
    const { code, stderr } = await runFlow(t, cwd);
    assert.match(stderr, expected);
    assert.deepEqual([code, list(cwd).includes("ran")], [1, false]);
  }
  assert.match(
    (await runFlow(t, flow(`steps: [{id: b, prompt: "${ref("steps.c.outputs.y")}"}]`))).stderr,
    /step "b": .*there is no steps\.c\.outputs\.y/,
  );
});

test("a failed step is retried, skipped or stops the run, as the file says", async (t) => {
  const flaky = "echo >> tries; [ $(wc -l < tries) -ge 3 ]";
  const outcome = async (policy, retry = "") => {
    const cwd = flow(
      `error_handling: {on_step_failure: ${policy}}\nsteps:\n${shell("a", flaky, retry)}${shell("b", "echo end")}`,
    );
    const { code, stdout } = await runFlow(t, cwd);
    return [code, stdout, read(cwd, "tries").length];
  };
  assert.deepEqual(await outcome("abort"), [1, "", 1]);
  assert.deepEqual(await outcome("skip"), [0, "end\n", 1]);
  assert.deepEqual(await outcome("escalate"), [1, "", 1]);
  assert.deepEqual(await outcome("retry", ", retry: {backoff: none}"), [0, "end\n", 3]);
  assert.deepEqual(await outcome("abort", ", retry: {max_attempts: 2, backoff: 1ms}"), [1, "", 2]);
});

for (const [signal, code] of [
  ["SIGKILL", null],
  ["SIGINT", 130],
]) {
  test(`after ${signal} a run goes on from the step that it was in`, async (t) => {
    const cwd = flow(
      `steps:\n${shell("a", "echo >> first; echo kept")}${shell("b", `[ -e began ] || { touch began; sleep 300; }; echo ${ref("steps.a.output")}`)}`,
    );
    const args = ["workflow", "run", "w", "-m", "openai:gpt-4o"];
    const running = gitagent(args, { cwd });
    await until(() => existsSync(join(cwd, "began")));
    assert.match((await gitagent(args, { cwd })).stderr, /already running/);
    running.child.kill(signal);
    assert.equal((await running).code, code);
    assert.deepEqual([(await runFlow(t, cwd)).stdout, read(cwd, "first")], ["kept\n", "\n"]);
    await runFlow(t, cwd);
    assert.equal(read(cwd, "first"), "\n\n");
  });
}

test("--restart, or a change to a finished step, runs it again", async (t) => {
  const steps = (word) => `steps:\n${shell("a", `echo ${word} >> log`)}- {prompt: Go}`;
  const cwd = flow(steps("x"));
  for (const flags of [[], [], ["--restart"]]) await runFlow(t, cwd, [refuse(400, "No")], ...flags);
  await runFlow(t, put(cwd, { "workflows/w.yaml": `name: w\n${steps("y")}` }), [say("Done")]);
  assert.equal(read(cwd, "log"), "x\nx\ny\n");
});

const GATED = `error_handling: {on_step_failure: skip}\nsteps:\n${shell("a", "echo >> log")}- {skill: __approval_gate__, prompt: Ship it?, channel: telegram}\n${shell("b", "echo shipped", ", compliance: {requires_approval: true}")}`;

test("with nobody to ask, a gate stops the run until --yes", async (t) => {
  const cwd = flow(GATED);
  const refused = await runFlow(t, cwd);
  assert.match(refused.stderr, /Ship it\?.*nobody to ask/s);
  assert.deepEqual(
    [refused.code, (await runFlow(t, cwd, [], "--yes")).stdout, read(cwd, "log")],
    [1, "shipped\n", "\n"],
  );
});

test("--relay puts gates and approvals to the calling program", async () => {
  const cwd = put(flow(GATED), { "agent.yaml": "compliance: {human_in_the_loop: true}" });
  const args = ["workflow", "run", "w", "-m", "openai:gpt-4o", "--relay"];
  const { code, stderr } = await gitagent(args, { cwd, input: "y\ny\nn\n" });
  const questions = stderr.match(/^\{.*/gm).map((line) => JSON.parse(line));
  assert.deepEqual(
    questions.map(({ type, tool }) => [type, tool]),
    [
      ["question", "cli"],
      ["question", undefined],
      ["question", undefined],
    ],
  );
  assert.match(questions[1].text, /Ship it\?/);
  assert.match(stderr, /step "b": it was not approved/);
  assert.deepEqual([code, read(cwd, "log")], [1, "\n"]);
});

test("a terminal asks at each gate", NEEDS_TERMINAL, async (t) => {
  const terminal = inTerminal(t, ["workflow", "run", "w", "-m", "openai:gpt-4o"], {
    cwd: flow(GATED),
  });
  await terminal.when("Approve? [y/N]", "y\r");
  await terminal.when("echo shipped");
  await terminal.when("Approve? [y/N]", "n\r");
  assert.equal((await terminal.ended).code, 1);
  assert.match(terminal.text(), /step "b": it was not approved/);
});

test(
  "a failed run resumes by itself only within a day, and says when its steps ran",
  NEEDS_CLOCK,
  async () => {
    const cwd = flow(`steps:\n${shell("fetch", "echo x >> fetched")}${shell("send", "false")}`);
    const attempt = async (days, ...flags) => {
      const args = ["workflow", "run", "w", "-m", "test:m@http://127.0.0.1:9/v1", ...flags];
      const { stderr } = await gitagent(args, { cwd, env: daysAhead(days) });
      return `${read(cwd, "fetched").length / 2} ${stderr}`;
    };
    await attempt(0);
    assert.match(
      await attempt(0.9),
      /^1 Going on after step "fetch", which finished on 2\d{3}-\d\d-\d\d .*--restart starts over/,
    );
    assert.match(await attempt(90, "--resume"), /^1 Going on after step "fetch"/);
    assert.match(
      await attempt(90),
      /^2 Starting over, since the last run's steps are from 2\d{3}-.*--resume would use them/,
    );

    // As it was stored before it had a date of its own.
    const [name] = list(cwd, ".gitagent/workflows").filter((it) => it.endsWith(".json"));
    const { version, steps } = JSON.parse(read(cwd, `.gitagent/workflows/${name}`));
    put(cwd, { [`.gitagent/workflows/${name}`]: JSON.stringify({ version, steps }) });
    assert.match(await attempt(0), /^2 Going on/);
    assert.match(await attempt(2), /^3 Starting over/);
  },
);
