// The files of agents' parts, for tests that care about one detail of them.

import { agent, git, gitagent, MANIFEST, put } from "./machine.mjs";
import { say, systemPrompt, toolNames } from "./model.mjs";
import { contents, run } from "./run.mjs";

export const skill = (name, description = `About ${name}`, more = "") => ({
  [`skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: ${description}\n${more}---\nDo the ${name} thing.\n`,
});

export const scriptTool = (name, script, more = "") => ({
  [`tools/${name}.yaml`]: `name: ${name}\ndescription: Does ${name}\ninput_schema: {}\nimplementation:\n  script: ${name}.sh\n${more}`,
  [`tools/${name}.sh`]: script,
});

export const guard = (script, more = "") => ({
  "hooks/hooks.yaml": `hooks:\n  pre_tool_use:\n    - script: guard.sh\n${more}`,
  "hooks/guard.sh": script,
});

export const pluginYaml = (id, more = "") =>
  `id: ${id}\nname: Plugin ${id}\nversion: 1.0.0\ndescription: Adds ${id}\n${more}`;

export const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));

export const manifest = (more) => ({ "agent.yaml": MANIFEST + more });

export function commit(dir, files) {
  git(put(dir, files), "add", ".");
  git(dir, "commit", "-qm", "Change");
  return dir;
}

/** What an agent tells the model in its first request, and what it warns of. */
export async function opening(t, files, options) {
  const dir = typeof files === "string" ? files : agent(files);
  const { requests, messages, q } = await run(t, [say("Done")], { dir, ...options });
  const [request] = requests;
  return {
    dir,
    q,
    request,
    prompt: systemPrompt(request),
    tools: toolNames(request),
    warnings: contents(messages, "warning"),
    messages,
  };
}

export async function info(dir, ...args) {
  return JSON.parse((await gitagent(["info", "--json", "-d", dir, ...args])).stdout);
}
