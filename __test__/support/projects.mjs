// Projects that an agent from elsewhere works in.

import assert from "node:assert/strict";
import { folder, git, gitagent, repository } from "./machine.mjs";
import { calls, say, serveModel, systemPrompt } from "./model.mjs";

export const project = (files = {}) => repository({ "app.txt": "one\n", ...files });
export const newHome = () => ({ HOME: folder() });
export const remember = (content, layer) => ["memory", { action: "append", content, layer }];

/** Runs the command in `cwd`, with a model that makes these calls one by one. */
export async function work(t, { cwd, env, args = [] }, ...wanted) {
  const { model, requests } = await serveModel(t, [...wanted.map((it) => calls(it)), say("Done")]);
  const ended = await gitagent([...args, "-m", model, "Go"], { cwd, env });
  assert.equal(ended.code, 0, ended.stderr);
  const results = requests.slice(1).map(({ messages }) => messages.at(-1).content);
  return { ...ended, requests, results, prompt: systemPrompt(requests[0]) };
}

/** Checks that a project has its one commit, and no files but these changed ones. */
export function assertOnly(dir, ...changes) {
  const status = git(dir, "status", "--porcelain", "--ignored", "-uall");
  assert.deepEqual(status.split("\n").filter(Boolean), changes);
  assert.equal(git(dir, "log", "--all", "--reflog", "--format=%s"), "First");
}
