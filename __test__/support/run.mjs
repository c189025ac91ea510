// Whole queries against a scripted model.

import assert from "node:assert/strict";
import { query } from "@open-gitagent/gitagent";
import { agent, list, read } from "./machine.mjs";
import { calls, say, serveModel } from "./model.mjs";

export async function collect(messages) {
  const all = [];
  for await (const message of messages) all.push(message);
  return all;
}

/** The kinds of the messages, without deltas: `["session_start", "assistant:stop", …]`. */
export const outline = (messages) =>
  messages
    .filter(({ type }) => type !== "delta")
    .map(
      ({ type, subtype, stopReason }) => subtype ?? (stopReason ? `${type}:${stopReason}` : type),
    );

export const contents = (messages, kind) =>
  messages.filter(({ type, subtype }) => (subtype ?? type) === kind).map(({ content }) => content);

/** Starts a query, in a new agent unless `options.dir` is given. */
export async function start(t, script, options = {}) {
  const server = await serveModel(t, script);
  const dir = options.dir ?? agent();
  return { ...server, dir, q: query({ prompt: "Go", model: server.model, dir, ...options }) };
}

/** Runs a query to its end, and checks that it used the whole script and no more. */
export async function run(t, script, options) {
  const started = await start(t, script, options);
  const messages = await collect(started.q);
  if (Array.isArray(script)) {
    assert.equal(
      started.requests.length,
      script.length,
      contents(messages, "error").join("\n") || undefined,
    );
  }
  const results = messages
    .filter(({ type }) => type === "tool_use")
    .map((use) =>
      messages.find((it) => it.type === "tool_result" && it.toolCallId === use.toolCallId),
    );
  return { ...started, messages, results };
}

/** Runs a query on `model` at the scripted server, and checks that it used the whole script. */
export async function runOn(t, model, script, options) {
  const server = await serveModel(t, script, model);
  const { messages } = await run(t, [], { model: server.model, ...options });
  assert.equal(server.requests.length, script.length, contents(messages, "error").join());
  return { requests: server.requests, messages, warnings: contents(messages, "warning") };
}

/** Makes these `[name, args]` calls in one reply. An error's text comes back as `{ error }`. */
export async function use(t, dir, ...wanted) {
  const { results } = await run(t, [calls(...wanted), say("Done")], { dir });
  return results.map(({ content, isError }) => (isError ? { error: content } : content));
}

/** The entries of an agent's only journal. */
export function journal(dir) {
  const files = list(dir, ".gitagent/sessions");
  assert.equal(files.length, 1);
  return read(dir, `.gitagent/sessions/${files[0]}`)
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
}

export async function* prompts(...texts) {
  for (const content of texts) yield { type: "user", content };
}

/** A promise with its `resolve`. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}
