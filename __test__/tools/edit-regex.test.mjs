// `edit` with `regex` means what it does in JavaScript, and a runaway pattern is really stopped.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { agent, read } from "../support/machine.mjs";
import { call } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { collect, start, use } from "../support/run.mjs";

const ATOMS = ["a", "B", "é", ".", "\\w", "\\s", "[^a]", "(a)", "(b|)", "(?<n>\\w)", "(?:(a)|b)"];
const ASSERTIONS = ["^", "$", "\\b", "(?=a)", "(?<!b)", "\\1"];
const QUANTIFIERS = ["", "", "*", "+", "?", "*?", "{2}"];
const FLAGS = ["", "", "g", "i", "m", "s", "u", "y", "im"];
const REPLACEMENTS = [
  "x",
  "$1",
  "$2",
  "$01",
  "$10",
  "$0",
  "$<n>",
  "$<",
  "$&",
  "$$",
  "$`",
  "$'",
  "$",
];

const edit = (path, old_string, new_string, flags) => [
  "edit",
  { path, old_string, new_string, flags, regex: true, replace_all: true },
];

function randomCase(random) {
  const some = (most, make) => Array.from({ length: 1 + random.below(most) }, make).join("");
  const term = () =>
    random() < 0.25 ? random.pick(ASSERTIONS) : random.pick(ATOMS) + random.pick(QUANTIFIERS);
  return {
    text: some(20, () => random.pick([..."aaabbAé \n"])),
    pattern: some(2, term),
    flags: random.pick(FLAGS),
    replacement: `<${some(3, () => random.pick(REPLACEMENTS))}`,
  };
}

/** What `edit` should leave in the file, and how its result should start. */
function expected(path, { text, pattern, flags, replacement }) {
  let regex;
  try {
    regex = new RegExp(pattern, `${flags.replace("g", "")}g`);
  } catch {
    return [text, "Invalid regex: "];
  }
  const count = [...text.matchAll(regex)].length;
  if (count === 0) return [text, "Regex pattern not found"];
  return [text.replace(regex, replacement), `Edited ${path} — ${count} replacement`];
}

test("edit replaces as String.prototype.replace does", async (t) => {
  const random = generator(1);
  const cases = Array.from({ length: 80 }, (_, at) => [`f${at}`, randomCase(random)]);
  const dir = agent(Object.fromEntries(cases.map(([path, { text }]) => [path, text])));
  const edits = cases.map(([path, it]) => edit(path, it.pattern, it.replacement, it.flags));
  const results = await use(t, dir, ...edits);
  for (const [at, [path, given]] of cases.entries()) {
    const [text, opening] = expected(path, given);
    const result = (results[at].error ?? results[at]).slice(0, opening.length);
    assert.deepEqual({ given, text: read(dir, path), result }, { given, text, result: opening });
  }
  assert.ok(results.filter((result) => !result.error).length >= cases.length / 2);
});

const RUNAWAY = { f: `${"a".repeat(60)}!` };

/** Waits until this process has been busy, or idle, for a quarter of a second. */
async function untilCpu(state) {
  for (let attempt = 0; attempt < 12; attempt++) {
    const before = process.cpuUsage();
    await sleep(250);
    if (process.cpuUsage(before).user > 15_000 === (state === "busy")) return;
  }
  assert.fail(`The process did not become ${state}`);
}

test("a runaway pattern stops using the CPU at its time limit", async (t) => {
  const [{ error }] = await use(t, agent(RUNAWAY), edit("f", "(a+)+$", "b"));
  assert.match(error, /more than 5 seconds/);
  await untilCpu("idle");
});

test("a runaway pattern stops using the CPU when the query is aborted", async (t) => {
  const { q } = await start(t, [call(...edit("f", "(a+)+$", "b"))], { dir: agent(RUNAWAY) });
  while ((await q.next()).value.type !== "tool_use");
  await untilCpu("busy");
  await untilCpu("busy");
  q.abort();
  await collect(q);
  await untilCpu("idle");
});
