// What a plain `git pull` makes of two clones' memories.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { commit } from "../support/files.mjs";
import { agent, folder, git, put, ROOT, read } from "../support/machine.mjs";
import { say } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { run, use } from "../support/run.mjs";

const PATH = "memory/MEMORY.md";
const SCRIPT = ".git/info/gitagent-merge.sh";
const BASE = "# Memory\n- Likes tea\n- Deploy on Friday\n";
const append = (content) => ["memory", { action: "append", content }];
const save = (content) => ["memory", { action: "save", content }];

function clone(origin) {
  const dir = folder();
  git(dir, "clone", "-q", "-c", "user.name=Other", "-c", "user.email=o@example.com", origin, ".");
  return dir;
}

/** A clone that has appended a line, whose origin has corrected the line above it. */
async function diverged(t, files = {}) {
  const origin = agent({ [PATH]: BASE });
  const dir = put(clone(origin), files);
  await use(t, origin, save(BASE.replace("Friday", "Monday")));
  await use(t, dir, append("- Has a cat"));
  return dir;
}
const MERGED = "# Memory\n- Likes tea\n- Deploy on Monday\n- Has a cat\n";

for (const mode of ["--no-rebase", "--rebase"]) {
  test(`git pull ${mode} revives no corrected line, also in a clone that has moved`, async (t) => {
    const dir = join(folder(), "moved here");
    renameSync(await diverged(t), dir);
    assert.ok(!(read(dir, ".git/config") + read(dir, SCRIPT)).includes(ROOT));
    git(dir, "pull", "-q", mode);
    assert.equal(read(dir, PATH), MERGED);
    assert.equal(git(dir, "status", "--porcelain"), "");
  });
}

test("the driver works in a linked worktree", async (t) => {
  const dir = await diverged(t);
  const linked = join(folder(), "linked");
  git(dir, "worktree", "add", "-q", "-b", "side", linked);
  git(linked, "pull", "-q", "--rebase", "origin", "main");
  assert.equal(read(linked, PATH), MERGED);
});

test("a union rule that Gitagent wrote gives way at the next start; the user's stays", async (t) => {
  const origin = agent({ [PATH]: BASE });
  const rules = `*.log merge=union\n"/${PATH}" merge=union\n`;
  const dir = put(clone(origin), { ".git/info/attributes": rules });
  commit(origin, { [PATH]: BASE.replace("Friday", "Monday") });
  commit(dir, { [PATH]: `${BASE}- Has a cat\n` });
  await run(t, [say("Done")], { dir });
  git(dir, "pull", "-q", "--no-rebase");
  assert.equal(read(dir, PATH), MERGED);
  assert.equal(git(dir, "check-attr", "merge", "a.log"), "a.log: merge: union");
});

test("a driver that is missing, empty or broken loses no line, and is repaired", async (t) => {
  for (const script of [null, "", "exit 1", "if ("]) {
    const dir = await diverged(t);
    const whole = read(dir, SCRIPT);
    if (script === null) rmSync(join(dir, SCRIPT));
    else put(dir, { [SCRIPT]: script });
    git(dir, "pull", "-q", "--no-rebase");
    for (const line of MERGED.split("\n")) assert.ok(read(dir, PATH).includes(line), line);
    await use(t, dir, append("- More"));
    assert.equal(read(dir, SCRIPT), whole);
  }
});

test("the user's own driver wins, also when it is chosen after ours", async (t) => {
  for (const file of [".gitattributes", ".git/info/attributes"]) {
    const dir = await diverged(t);
    const old = file === ".gitattributes" ? "" : read(dir, file);
    put(dir, { [file]: `${old}*.md merge=mine\n` });
    git(dir, "config", "merge.mine.driver", "{ echo %P; cat %B; } >%A");
    git(dir, "pull", "-q", "--no-rebase");
    assert.equal(read(dir, PATH), `${PATH}\n${BASE.replace("Friday", "Monday")}`);
  }
  const dir = await diverged(t, { ".git/info/exclude": ".gitattributes" });
  put(dir, { ".gitattributes": "*.md merge=text\n" });
  assert.throws(() => git(dir, "pull", "-q", "--no-rebase"));
  assert.match(read(dir, PATH), /<<<<<<<.*Has a cat.*=======.*Monday.*>>>>>>>/s);
});

/** Runs the driver's script as git does. */
function merge(base, ours, theirs) {
  const cwd = folder({ base, ours, theirs });
  const args = [join(ROOT, "src/git/merge-lines.sh"), "base", "ours", "theirs", PATH];
  const { status, stderr } = spawnSync("sh", args, { cwd, encoding: "utf8" });
  return { status, stderr, text: readFileSync(join(cwd, "ours"), "utf8") };
}

for (const [name, base, ours, theirs, expected] of [
  ["a file that both sides made", "", "# M\na\n", "# M\nb\n", "# M\na\nb\n"],
  ["a fact that both learned", "x\n", "x\na\nsame\n", "y\nsame\nb\n", "y\nsame\nb\na\n"],
  ["two corrections of one line", "a\nx\nb\n", "a\ny\nb\n", "a\nz\nb\n", "a\ny\nz\nb\n"],
  ["a line that one moved and one removed", "x\na\nb\n", "a\nb\nx\n", "a\nb\n", "a\nb\n"],
  ["different copies removed", "x\na\nb\nx\n", "a\nb\nx\n", "x\na\nb\n", "x\na\nb\n"],
  [
    "new sections with equal lines",
    "a\n",
    "a\n\n## Ada\n- tea\n",
    "a\nb\n\n## Bob\n- tea\n",
    "a\nb\n\n## Ada\n- tea\n\n## Bob\n- tea\n",
  ],
  ["a renamed heading", "## Old\na\n", "## New\na\n", "## Old\nb\na\n", "## New\nb\na\n"],
  [
    "two code blocks",
    "a\n",
    "a\n```\nx\nend\n```\n",
    "a\n```\ny\nend\n```\n",
    "a\n```\nx\nend\n```\n```\ny\nend\n```\n",
  ],
  ["lines that look like numbers", "a\n", "a\n1\n", "a\n1.0\n", "a\n1\n1.0\n"],
  ["a side saved with a BOM and CRLF", "é\nb", "é\nb\nc", "\ufeffé\r\n", "\ufeffé\r\nc\r\n"],
]) {
  test(`the driver merges ${name}`, () => {
    assert.deepEqual(merge(base, ours, theirs), { status: 10, stderr: "", text: expected });
  });
}

test("a file that is not text is a conflict, and stays whole", () => {
  const { status, text } = merge("a\0", "a\0b", "a\0c");
  assert.deepEqual([status, text], [11, "a\0b"]);
});

test("seeded edits: all new lines stay once and in order, and no removed line returns", () => {
  for (let seed = 0; seed < 80; seed++) {
    const { below, pick } = generator(seed);
    let made = 0;
    const fresh = () =>
      `${pick(["- ", "", "  - ", "## ", "@@ -1 +1 @@ ", "\\ ", "日本 "])}f${made++}`;
    const base = Array.from({ length: below(12) }, () => (below(5) ? fresh() : pick(["", "---"])));
    const edited = () => {
      const lines = [...base];
      for (let edits = below(6); edits > 0; edits--) {
        const at = below(lines.length + 1);
        pick([
          () => lines.push(fresh()),
          () => lines.splice(at, 0, fresh(), ...pick([[], [""], [fresh()]])),
          () => lines.splice(at, 1, fresh()),
          () => lines.splice(at, 1 + below(3)),
          () => lines.splice(below(lines.length), 0, ...lines.splice(at, 1)),
        ])();
      }
      return lines;
    };
    const sides = [edited(), edited()];
    const saved = (lines) => lines.join(pick(["\n", "\n", "\r\n"])) + pick(["", "\n"]);
    const { status, text } = merge(...[base, ...sides].map(saved));
    const facts = (lines) => lines.filter((line) => /f\d/.test(line));
    const merged = facts(text.split(/\r?\n/));
    const added = sides.map((side) => facts(side).filter((line) => !base.includes(line)));
    const kept = facts(base).filter((line) => sides.every((side) => side.includes(line)));
    assert.equal(status, 10, `seed ${seed}`);
    assert.deepEqual([...merged].sort(), [...kept, ...added.flat()].sort(), `seed ${seed}`);
    for (const lines of added) {
      const inOrder = merged.filter((line) => lines.includes(line));
      assert.deepEqual(inOrder, lines, `seed ${seed}`);
    }
  }
});
