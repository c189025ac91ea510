// Agents with cases, and a model that does what its prompt says.

import { agent, gitagent } from "./machine.mjs";
import { call, say, serveModel, systemPrompt } from "./model.mjs";

/** JSON is YAML. A case has the prompt "Hi" unless it says otherwise. */
export const cases = (all) =>
  Object.fromEntries(
    Object.entries(all).map(([name, it]) => [
      `evals/${name}.yaml`,
      JSON.stringify({ ...(!it.conversation && { prompt: "Hi" }), ...it }),
    ]),
  );

export const has = (value) => ({ type: "contains", value });

/** A prompt for which {@link obedient} makes these calls, each `[name, args]`. */
export const doing = (...calls) => `do ${JSON.stringify(calls)}`;

/**
 * Makes the calls of a prompt from {@link doing}, and answers with their results. It answers any
 * other prompt with the last word in the agent's instructions that follows "Say ", or with itself.
 */
export function obedient(request) {
  const at = request.messages.findLastIndex(({ role }) => role === "user");
  const { content } = request.messages[at];
  const said = [...(systemPrompt(request) ?? "").matchAll(/^Say (\w+)/gm)].at(-1)?.[1];
  if (!content.startsWith("do [")) return say(said ?? content);
  const results = request.messages.slice(at).filter(({ role }) => role === "tool");
  const next = JSON.parse(content.slice(3))[results.length];
  return next ? call(...next) : say(results.map((it) => it.content).join("\n"));
}

/** `run` gives the command's ending, and `json` its report. */
export async function withCases(t, files, script = obedient) {
  const server = await serveModel(t, script);
  const dir = agent({ "agent.yaml": `name: helper\nmodel: ${server.model}\n`, ...files });
  const run = (args = [], env = {}) =>
    gitagent(["eval", ...args, "--dir", dir], { env: { GITAGENT_MAX_RETRIES: "0", ...env } });
  async function json(args = [], env = {}) {
    const { stdout, stderr, code } = await run([...args, "--json"], env);
    if (!stdout) throw new Error(`It printed no report: ${stderr}`);
    return { ...JSON.parse(stdout), code, stderr };
  }
  return { ...server, dir, run, json };
}

/** Each case's name with the status of its first run. */
export const statuses = ({ cases }) =>
  Object.fromEntries(cases.map(({ name, results }) => [name, results[0]?.status]));
export const verdicts = ({ cases }) =>
  Object.fromEntries(cases.map(({ name, verdict }) => [name, verdict]));
