import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { discoverSkills } from "@open-gitagent/gitagent";
import { info, manifest, opening, skill } from "../support/files.mjs";
import { agent, folder, gitagent, put } from "../support/machine.mjs";
import { call, dialogue, say, serveModel, systemPrompt } from "../support/model.mjs";
import { contents, outline, run } from "../support/run.mjs";

const names = async (files) => (await info(agent(files))).skills.map(({ name }) => name);

test("only names, descriptions and paths enter the prompt", async (t) => {
  const { prompt, warnings } = await opening(t, {
    ...skill("b", "Second", "confidence: 0.5\n"),
    ...skill("a", "First"),
  });
  assert.ok(
    prompt.includes(
      "- a (skills/a/SKILL.md): First\n- b (skills/b/SKILL.md, confidence 0.5): Second",
    ),
  );
  assert.doesNotMatch(prompt, /Do the a thing/);
  assert.deepEqual(warnings, []);
  assert.doesNotMatch(
    (await opening(t, skill("a"), { disallowedTools: ["read"] })).prompt,
    /Skills/,
  );
});

const FORMS = [
  [
    "a colon in its description",
    "---\nname: s\ndescription: Use when: asked\n---\n",
    "Use when: asked",
  ],
  [
    "a description that starts with a quote",
    '---\nname: s\ndescription: "Quick" fixes: all\n---\n',
    '"Quick" fixes: all',
  ],
  ["a BOM and CRLF", "\ufeff---\r\nname: s\r\ndescription: Plain\r\n---\r\nBody\r\n", "Plain"],
  [
    "a folded description",
    "---\nname: s\ndescription: >\n  One\n  two\n\n  three\n---\n",
    "One two three",
  ],
  [
    "foreign tools and extra keys",
    "---\nname: s\ndescription: D\nallowed-tools: Bash Read\nmetadata: {n: 1, l: [a]}\nx: y\n---",
    "D",
  ],
  ["allowed-tools as a list", "---\nName: s\nDescription: D\nallowed-tools: [Bash]\n---  \n", "D"],
  [
    "no frontmatter",
    "# Sort mail\n\nSorts the inbox.\nMore.",
    "Sorts the inbox.",
    /skills\/s\/SKILL\.md: lacks a `name`/,
  ],
  [
    "a heading above the block",
    "# Title\n\n---\nname: s\ndescription: D\n---\n",
    "D",
    /skills\/s\/SKILL\.md:3: a heading/,
  ],
];
for (const [form, text, description, warning] of FORMS) {
  test(`a skill with ${form} loads`, async () => {
    const { skills, warnings } = await info(agent({ "skills/s/SKILL.md": text }));
    assert.deepEqual(
      skills.map((it) => [it.name, it.description]),
      [["s", description]],
    );
    assert.match(warnings.join("\n"), warning ?? /^$/);
  });
}

test("a broken skill is a warning, and what is no skill is ignored", async (t) => {
  const files = {
    ...skill("good"),
    "skills/bad/SKILL.md": "---\nname: bad\ndescription: [\n---\n",
    "skills/README.md": "x",
    "skills/tests/a.py": "",
  };
  const { prompt, warnings } = await opening(t, files);
  assert.match(prompt, /- good /);
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /^skills\/bad\/SKILL\.md:\d: /);
});

test("other tools' folders load after skills/, and a folder may be a link", async () => {
  const at = (folder, name) => ({
    [`${folder}/${name}/skill.md`]: `---\nname: ${name}\ndescription: ${folder}\n---\n`,
  });
  const dir = agent({
    ...at("skills", "a"),
    ...at(".agents/skills", "a"),
    ...at(".agents/skills", "b"),
    ...at(".claude/skills", "b"),
    ...at(".claude/skills", "c"),
    ...at(".github/skills", "c"),
    ...at(".github/skills", "d"),
  });
  symlinkSync(join(folder(skill("e")), "skills/e"), join(dir, "skills/e"));
  assert.deepEqual(
    (await info(dir)).skills.map(({ description }) => description),
    ["skills", ".agents/skills", ".claude/skills", ".github/skills", "About e"],
  );
});

test("skills: selects in each spelling, and spares what was learned", async () => {
  const files = { ...skill("a"), ...skill("b"), ...skill("c", "C", "learned_from: task:1\n") };
  for (const item of [
    "a",
    "{name: a, path: skills/a}",
    "{name: Other, source: ./skills/a/}",
    "{name: a}",
    "skills/a/SKILL.md",
  ]) {
    assert.deepEqual(await names({ ...files, ...manifest(`skills: [${item}]`) }), ["a", "c"], item);
  }
  assert.deepEqual(await names({ ...files, ...manifest("skills: []") }), ["a", "b", "c"]);
  const dir = agent({ ...files, ...manifest("skills:\n  - gone\n") });
  assert.deepEqual((await info(dir)).warnings, [
    'agent.yaml:5: `skills` names "gone", which does not exist',
  ]);
  assert.deepEqual((await discoverSkills(dir))[0], {
    name: "a",
    description: "About a",
    directory: join(dir, "skills/a"),
    filePath: join(dir, "skills/a/SKILL.md"),
  });
  assert.deepEqual(await discoverSkills(join(dir, "nowhere")), []);
});

test("/skill: sends the body as it is on disk now, everywhere", async (t) => {
  const dir = agent({
    "skills/sort_mail/SKILL.md": "# Sort\n---\nname: sort_mail\ndescription: D\n---\n\nSort it.\n",
  });
  const expected = new RegExp(
    `^user: <skill name="sort_mail" location="${dir}/skills/sort_mail">\n.*relative.*\n\nSort it\\.\n</skill>\n\nFollow.*\n\nmy inbox$`,
  );
  async function* prompt() {
    yield { type: "user", content: "/skill:sort_mail my inbox" };
    put(dir, skill("new"));
    yield { type: "user", content: "/skill:new" };
  }
  const { requests } = await run(t, [say("A"), say("B")], { dir, prompt: prompt() });
  assert.match(dialogue(requests[1])[0], expected);
  assert.match(dialogue(requests[1])[2], /Do the new thing/);

  const server = await serveModel(t, () => say("Done"));
  await gitagent(["-m", server.model, "-p", "/skill:sort_mail my inbox"], { cwd: dir });
  const repl = await gitagent(["-m", server.model], {
    cwd: dir,
    input: "/skills\n/skill:nope\n/skill:sort_mail my inbox\n",
  });
  for (const request of server.requests) assert.match(dialogue(request)[0], expected);
  assert.deepEqual(
    [server.requests.length, repl.stdout],
    [2, "new: About new\nsort_mail: D\nDone\n"],
  );

  const { messages } = await run(t, [], { dir, prompt: "/skill:../nope hi" });
  assert.deepEqual(
    [outline(messages), contents(messages, "error")],
    [["error"], ["Unknown skill: ../nope"]],
  );
});

test("past 100 skills, the model searches them", async (t) => {
  const many = (count) =>
    Object.assign(
      {},
      ...Array.from({ length: count }, (_, n) => skill(`s${n}`, `Handles case ${n}`)),
    );
  assert.equal((await opening(t, many(100))).tools.includes("skill_search"), false);
  const dir = agent({ ...many(100), ...skill("invoices", "Handles billing") });
  const { requests, results } = await run(
    t,
    [call("skill_search", { query: "handles Invoice" }), say("Done")],
    { dir },
  );
  assert.match(systemPrompt(requests[0]), /101 skills.*`skill_search`/);
  assert.doesNotMatch(systemPrompt(requests[0]), /Handles/);
  const lines = results[0].content.split("\n");
  assert.deepEqual(
    [lines[0], lines.length],
    ["- invoices (skills/invoices/SKILL.md): Handles billing", 10],
  );
});
