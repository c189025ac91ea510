// Follows docs/tutorial.md from an empty folder: it saves each file, runs each command, and expects
// the output that the page shows.

import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { test } from "node:test";
import { CLI, folder, launch, put } from "../support/machine.mjs";
import { blocksOf } from "../support/manual.mjs";
import { call, say, serveModel, systemPrompt } from "../support/model.mjs";

/** A model that knows only what the agent gives it, so a rule or a skill that is not loaded shows. */
function writer(request) {
  const system = systemPrompt(request);
  const prompt = request.messages.find(({ role }) => role === "user").content;
  const results = request.messages.filter(({ role }) => role === "tool").map((it) => it.content);
  if (prompt.startsWith("Remember")) {
    const entry = { content: "- We use British spelling.", message: "Remember the spelling" };
    return results.length ? say("Noted.") : call("memory", { action: "append", ...entry });
  }
  const [skill, changes, written] = results;
  if (!skill) return call("read", { path: system.match(/[^\s<>(`]*release-notes\/SKILL\.md/)[0] });
  if (!changes) {
    return prompt.includes("changes.txt")
      ? call("read", { path: "changes.txt" })
      : call("cli", { command: skill.match(/`(git log .*?)`/)[1].replace("<tag>", "v1.0") });
  }
  if (written) return say("I wrote the notes to RELEASE_NOTES.md.");
  const bullets = (pattern) => changes.match(pattern).map((line) => `- ${line}\n`);
  const news = system.includes("Never mention internal work") ? /Add .*/g : /(Add|Refactor) .*/g;
  const content = ["## New\n", ...bullets(news), "\n## Fixed\n", ...bullets(/Fix .*/g)].join("");
  return call("write", { path: "RELEASE_NOTES.md", content });
}

/** Without what differs from run to run: ids, dates and the scripted model's address. */
const steady = (text) =>
  text
    .replace(/\b[0-9a-f]{7,}(-[0-9a-f]+)*\b/g, "<id>")
    .replace(/\d{4}-\d\d-\d\d([ T][\d:]+)?/g, "<date>")
    .replace(/^Address of .*\n/gm, "")
    .replace(/ +$/gm, "");

test("the tutorial works as it is written", { skip: process.platform !== "linux" }, async (t) => {
  const { url } = await serveModel(t, writer);
  const programs = folder({ gitagent: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(join(programs, "gitagent"), 0o755);
  const home = folder({ ".gitconfig": "[user]\nname = You\nemail = you@example.com\n" });
  const PATH = programs + delimiter + process.env.PATH;
  const env = { HOME: home, PATH, GITAGENT_MODEL_BASE_URL: url };

  let cwd = home;
  const failed = [];
  for (const { place, language, file, text } of blocksOf("docs/tutorial.md")) {
    if (language !== "console") {
      put(cwd, { [language === "dotenv" ? ".env" : file]: text });
      continue;
    }
    let seen = "";
    for (const command of text.match(/(?<=^\$ ).*/gm)) {
      const { code, stdout } = await launch("sh", ["-c", `exec 2>&1; ${command}`], { cwd, env });
      seen += `$ ${command}\n${stdout.replaceAll(home, "/home/you")}`;
      if (code !== 0) failed.push([command, code]);
      cwd = resolve(cwd, command.match(/\bcd (\S+)$/)?.[1] ?? ".");
    }
    assert.equal(steady(seen), steady(text), `${place} now gives:\n${seen}`);
  }
  assert.deepEqual(failed, [["gitagent eval diff HEAD", 1]]);
});
