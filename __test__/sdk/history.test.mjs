// The agent's own history, through `openAgent()`.

import assert from "node:assert/strict";
import { chmodSync, existsSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openAgent } from "@open-gitagent/gitagent";
import { commit } from "../support/files.mjs";
import { agent, folder, git, MANIFEST, put, read, repository } from "../support/machine.mjs";

const head = (dir) => git(dir, "rev-parse", "HEAD");
const lines = (...changed) =>
  Array.from({ length: 9 }, (_, at) => `${changed[at] ?? at}\r\n`).join("");

test("an agent in a subfolder lists and commits only its own files", async () => {
  const root = repository({ "bot/agent.yaml": MANIFEST, "SOUL.md": "Another's" });
  const dir = join(root, "bot");
  commit(root, { "bot/skills/a [b]/SKILL.md": "One\n", "bot/work.txt": "x", "SOUL.md": "Changed" });
  commit(root, { "bot/work.txt": "y" });
  const handle = openAgent({ dir });
  assert.deepEqual(
    (await handle.history()).map((it) => it.paths),
    [["skills/a [b]/SKILL.md"], ["agent.yaml"]],
  );
  put(root, {
    "bot/SOUL.md": "Mine\n",
    "bot/skills/.env": "A=1",
    "bot/work.txt": "z",
    "RULES.md": "x",
  });
  assert.deepEqual(await handle.changes(), [
    { path: "SOUL.md", isNew: true, hunks: [{ oldStart: 1, newStart: 1, lines: ["+Mine"] }] },
  ]);
  assert.deepEqual(
    await handle.commit(["SOUL.md", "skills", "work.txt", "../RULES.md"], "--amend\nIt"),
    ["SOUL.md"],
  );
  assert.equal((await handle.history({ limit: 1 }))[0].subject, "--amend It");
  for (const name of ["HEAD", "--output=x", head(root).slice(0, 7)])
    await assert.rejects(handle.revert(name), { kind: "not_found" });
  assert.deepEqual(await openAgent({ dir: folder({ "agent.yaml": MANIFEST }) }).history(), []);
});

test("a revert keeps later changes, line ends and modes, or changes nothing", async () => {
  const dir = agent({ "RULES.md": lines(), "tools/a.sh": "true" });
  git(dir, "config", "core.autocrlf", "true");
  chmodSync(join(dir, "tools/a.sh"), 0o755);
  git(dir, "add", "--renormalize", ".");
  commit(dir, {});
  rmSync(join(dir, "tools/a.sh"));
  commit(dir, { "RULES.md": lines("first"), "skills/a/SKILL.md": "A" });
  const [handle, wanted] = [openAgent({ dir }), head(dir)];
  commit(dir, { "RULES.md": lines("again") });
  await assert.rejects(handle.revert(wanted), /RULES.md was changed again in the same place/);
  assert.equal(git(dir, "status", "--porcelain"), "");

  const later = (first) => lines(first, 1, 2, 3, 4, 5, 6, 7, "last");
  put(dir, { "RULES.md": later("first") });
  await assert.rejects(handle.revert(wanted), /not committed/);
  commit(dir, {});
  await handle.revert(wanted);
  assert.deepEqual([read(dir, "RULES.md"), existsSync(join(dir, "skills/a"))], [later(0), false]);
  assert.equal(statSync(join(dir, "tools/a.sh")).mode & 0o100, 0o100);
  await assert.rejects(handle.revert(wanted), /taken back already/);
  await assert.rejects(handle.revert((await handle.history()).at(-1).commit), { kind: "conflict" });
});

test("a secret is neither committed nor shown, and a link is not followed", async () => {
  const key = "sk-test-0123456789abcdef";
  const dir = put(agent(), { ".env": `MY_API_KEY=${key}`, "SOUL.md": key });
  symlinkSync(join(folder({ private: "private" }), "private"), join(dir, "RULES.md"));
  const handle = openAgent({ dir });
  await assert.rejects(handle.commit(["SOUL.md"], "Add"), /SOUL.md holds/);
  assert.deepEqual(
    (await handle.changes()).map((it) => it.hunks?.[0].lines),
    [undefined, ["+[masked:MY_API_KEY]"]],
  );
});
