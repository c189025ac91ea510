// Every example of the manual: code compiles and runs, files load, and commands work. They meet
// only the scripted model and repositories on this machine.

import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import * as sdk from "@open-gitagent/gitagent";
import { commit, skill } from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  launch,
  needsNode20,
  put,
  ROOT,
  read,
  repository,
} from "../support/machine.mjs";
import { blocks, commandsIn, pages } from "../support/manual.mjs";
import { say, serveModel } from "../support/model.mjs";
import { prompts, run, use } from "../support/run.mjs";

const MODEL = "model: openai:gpt-4o\n";
/** The values that a fragment of code may leave to the reader. */
const GIVEN = {
  prompt: "Hello",
  dir: ".",
  id: "3f2a",
  url: "https://github.com/acme/app",
  token: "",
};
/** The files that a page's examples name and do not show. */
const UNSHOWN = {
  "docs/agent.md": { "knowledge/index.yaml": "", "knowledge/style.md": "", "docs/api.md": "" },
  "docs/plugins.md": {
    "plugins/crm/index.ts": "",
    "plugins/crm/prompt.md": "",
    "plugins/crm/hooks/guard.sh": "",
    ".env": "CRM_TOKEN=t",
  },
  "docs/sub-agents.md": { "team/auditor/SOUL.md": "Audit." },
  "docs/tools.md": { "tools/count.py": "" },
  "docs/workflows.md": { ...skill("search-issues"), "agents/writer.md": "Write." },
};

const written = (...languages) => blocks.filter(({ language }) => languages.includes(language));
const manifestKeys = Object.keys(JSON.parse(read(ROOT, "schema/agent.schema.json")).properties);
const isManifest = ({ text }) =>
  (text.match(/^\w+(?=:)/gm) ?? [""]).every((key) => manifestKeys.includes(key));
for (const block of written("yaml").filter(isManifest)) block.file ??= "agent.yaml";
for (const block of written("dotenv")) block.file ??= ".env";

const code = written("ts", "js");
const shell = written("sh", "console");
const files = blocks.filter(({ file }) => file);

const github = folder();
for (const [name, content] of Object.entries({
  app: { "agent.yaml": MODEL },
  "base-agent.git": { "agent.yaml": "name: base" },
  "reviewer.git": { "agent.yaml": MODEL },
  "skills.git": skill("packed"),
})) {
  const source = repository(content);
  git(source, "tag", "v1.2.0");
  git(source, "tag", "v2");
  git(source, "branch", "gitagent/session-1a2b3c4d");
  git(github, "clone", "-q", "--bare", source, `acme/${name}`);
}
const OFFLINE = {
  GIT_ALLOW_PROTOCOL: "file",
  GIT_CONFIG_COUNT: "1",
  GIT_CONFIG_KEY_0: `url.${pathToFileURL(github)}/.insteadOf`,
  GIT_CONFIG_VALUE_0: "https://github.com/",
  OTEL_SDK_DISABLED: "true",
};

/** An agent with the history, session, memory and parts that the examples speak of. */
async function wellUsedAgent(t) {
  const dir = agent({
    "agent.yaml": MODEL,
    "my-agent/agent.yaml": MODEL,
    "SOUL.md": "Be brief.",
    "memory/MEMORY.md": "# Memory\nIndents with tabs\nLikes green tea\n",
    "schedules/standup.yaml": 'id: standup\nprompt: Report\ncron: "0 9 * * *"',
    "workflows/release.yaml": "name: release\ninputs: [since]\nsteps: [{prompt: Draft}]",
  });
  for (const number of [1, 2, 3, 4, 5]) commit(dir, { "notes.txt": `${number}` });
  git(dir, "tag", "v1.0");
  git(dir, "tag", "v1.2.0");
  git(dir, "branch", "stricter-rules");
  git(dir, "remote", "add", "origin", repository({}));
  await run(t, [say("1"), say("2")], { dir, sessionId: "3f2a", prompt: prompts("One", "Two") });
  return dir;
}

let original;
/** A copy of that agent, with a model that answers anything. */
async function stage(t) {
  original ??= wellUsedAgent(t);
  const cwd = folder();
  cpSync(await original, cwd, { recursive: true });
  const { url, requests } = await serveModel(t, () => say("Done"));
  return { cwd, url, requests, env: { ...OFFLINE, GITAGENT_MODEL_BASE_URL: url } };
}

/** A subtest for each item, a few at a time. */
const each = (t, items, check) =>
  Promise.all(items.map((item) => t.test(item.place, (t) => check(t, item))));

/** A fragment gets its imports and values, on its first line. */
function whole({ text }) {
  if (/^import /m.test(text)) return text;
  const isFree = (name) =>
    new RegExp(`\\b${name}\\b`).test(text) && !new RegExp(`(const|let) ${name}\\b`).test(text);
  const values = Object.entries(GIVEN).filter(([name]) => isFree(name));
  const lines = values.map(([name, value]) => `const ${name} = ${JSON.stringify(value)};`);
  return `import { ${Object.keys(sdk).filter(isFree)} } from "gitagent"; ${lines.join(" ")} ${text}`;
}

test("each block has a check", () => {
  // `text` is what a program printed. The web UI's tests run nginx with its block.
  const covered = [...code, ...shell, ...files, ...written("json", "text", "nginx")];
  assert.deepEqual(
    blocks.filter((block) => !covered.includes(block)).map(({ place }) => place),
    [],
    "Give each its language, and name the file that it shows",
  );
  assert.ok([code, shell, files].every(({ length }) => length > 10));
  for (const { text } of written("json")) JSON.parse(text);
});

test("the API reference is up to date, and has every export", {
  skip: needsNode20("TypeScript's API"),
}, async () => {
  const script = join(ROOT, "scripts/api-reference.mjs");
  const { stderr, code } = await launch(process.execPath, [script, "--check"]);
  assert.deepEqual([stderr, code], ["", 0]);
  const headings = read(ROOT, "docs/api.md").match(/(?<=^### )\w+/gm);
  assert.deepEqual(
    Object.keys(sdk).filter((name) => !headings.includes(name)),
    [],
  );
});

test("links lead to a file and a heading, and the index has every page", () => {
  const prose = (page) => read(ROOT, page).replace(/^```[\s\S]*?^```/gm, "");
  const anchors = (page) =>
    (prose(page).match(/(?<=^#+ ).*/gm) ?? [])
      .map((heading) =>
        heading
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      )
      .map((anchor, index, all) => (all.indexOf(anchor) < index ? `${anchor}-1` : anchor));
  const links = (page) => new Set(prose(page).match(/(?<=\]\()(?!https?:)[^\s)]+(?=\))/g));
  const broken = [...pages, "CONTRIBUTING.md"].flatMap((page) =>
    [...links(page)].flatMap((link) => {
      const [path, anchor] = link.split("#");
      const target = path ? join(dirname(page), path) : page;
      const isGood =
        existsSync(join(ROOT, target)) && (!anchor || anchors(target).includes(anchor));
      return isGood ? [] : `${page}: ${link}`;
    }),
  );
  assert.deepEqual(broken, []);
  const listed = ["README.md", ...links("docs/README.md")].map((link) => `docs/${link}`);
  assert.deepEqual(
    pages.filter((page) => page.startsWith("docs/") && !listed.includes(page)),
    [],
  );
});

test("code compiles under --strict, and runs", { concurrency: 3 }, async (t) => {
  const stem = ({ place }) => place.replace(/\W/g, "_");
  const sources = code.map((block) => [`${stem(block)}.m${block.language}`, whole(block)]);
  const compilerOptions = {
    ...JSON.parse(read(ROOT, "__test__/types/tsconfig.json")).compilerOptions,
    noEmit: false,
    noUnusedLocals: false,
    checkJs: true,
    // Temporal's types need a newer Node's. Our own are checked by `sdk/types.test.mjs`.
    skipLibCheck: true,
    paths: { "@open-gitagent/gitagent": [join(ROOT, "index.d.ts")] },
    outDir: "out",
    typeRoots: [join(ROOT, "node_modules/@types")],
  };
  const project = folder({
    ...Object.fromEntries(sources),
    "tsconfig.json": JSON.stringify({ compilerOptions, files: sources.map(([name]) => name) }),
  });
  mkdirSync(join(project, "node_modules/@open-gitagent"), { recursive: true });
  for (const [name, target] of [
    ["gitagent", ROOT],
    ["@open-gitagent/gitagent", ROOT],
    ["@open-gitagent/voice", join(ROOT, "voice")],
    ["@open-gitagent/fleet", join(ROOT, "fleet")],
    ...["zod", "@temporalio"].map((name) => [name, join(ROOT, "node_modules", name)]),
  ]) {
    if (existsSync(target)) symlinkSync(target, join(project, "node_modules", name), "junction");
  }
  const compiled = await launch(join(ROOT, "node_modules/.bin/tsc"), ["-p", project]);
  assert.deepEqual([compiled.stdout + compiled.stderr, compiled.code], ["", 0]);

  const runs = code.filter(({ isRun }) => isRun);
  await each(t, runs, async (t, block) => {
    const { cwd, env, requests } = await stage(t);
    const main = `out/run-${stem(block)}.mjs`;
    put(project, {
      [main]: `import { createPluginApi, stopScheduler } from "gitagent";
        const { register } = await import("./${stem(block)}.mjs");
        await register?.(createPluginApi("example", ".", {}));
        stopScheduler();`,
    });
    const ended = await launch(process.execPath, [join(project, main)], { cwd, env });
    assert.deepEqual([ended.stderr, ended.code], ["", 0]);
    // A query that cannot start does not throw.
    const asksNow = /query\(|\.prompt\(/.test(block.text) && !block.text.includes("runPrompt");
    assert.equal(requests.length > 0, asksNow);
  });
});

test("files load with no warning", { concurrency: 3 }, async (t) => {
  // A page's files make one agent, and a second version of a file makes another.
  const agents = [];
  for (const { page, place, file, text } of files) {
    const found = agents.find((it) => it.page === page && !(file in it.shown));
    if (found) found.shown[file] = text;
    else agents.push({ page, place, shown: { [file]: text } });
  }
  await each(t, agents, async (t, { page, shown }) => {
    const manifest = shown["agent.yaml"] ?? "";
    assert.ok(!manifest || isManifest({ text: manifest }), "agent.yaml has an unknown key");
    const cwd = agent({
      ...UNSHOWN[page],
      ...shown,
      "agent.yaml": /^model:/m.test(manifest) ? manifest : manifest + MODEL,
    });
    if (manifest.includes("github.com")) await gitagent(["update"], { cwd, env: OFFLINE });
    const { stdout, stderr } = await gitagent(["validate"], { cwd });
    assert.equal(stdout + stderr, "No problems found.\n");
    if (shown["memory/.gitattributes"]) {
      assert.match(git(cwd, "check-attr", "merge", "memory/MEMORY.md"), /: text$/);
    }
    if (shown[".env"]) {
      const command = `printenv ${shown[".env"].match(/\w+(?==)/g).join(" ")}`;
      assert.equal(typeof (await use(t, cwd, ["cli", { command }]))[0], "string");
    }
  });
});

test("shell is well formed, and its commands work", { concurrency: 3 }, async (t) => {
  const notFolder = join(folder({ file: "" }), "file");
  await each(t, shell, async (t, { language, text, isRun }) => {
    const script = language === "console" ? text.match(/(?<=^\$ ).*\n/gm).join("") : text;
    const checked = await launch("bash", ["-n"], { input: script });
    assert.deepEqual([checked.stderr, checked.code], ["", 0]);
    const commands = commandsIn(script);
    if (commands.length === 0) return;
    const { cwd, env, url } = await stage(t);
    for (const args of commands) {
      const line = args.join(" ");
      const needsMore =
        /--voice|^-v\b|^schedule start/.test(line) ||
        (line.includes("--sandbox") && process.platform !== "linux");
      // With no folder to work in, a command that has passed the parser fails with 1.
      const isParsedOnly = !isRun || language === "console" || needsMore;
      const asks = /^(rewind|memory forget|sessions delete)/.test(line);
      const more = isParsedOnly ? ["--dir", notFolder] : asks ? ["--yes"] : [];
      const local = args.map((arg) => arg.replace(/@https?:.*/, `@${url}`));
      const ended = await gitagent([...local, ...more], { cwd, env });
      assert.equal(ended.code, isParsedOnly ? 1 : 0, `gitagent ${line}\n${ended.stderr}`);
    }
  });
});
