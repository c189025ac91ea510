import { mkdir, readdir, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import { type GitagentPluginApi, tool } from "@open-gitagent/gitagent";

interface Decision {
  title: string;
  reason: string;
}

const SCHEMA = {
  properties: { title: { type: "string" }, reason: { type: "string" } },
  required: ["title", "reason"],
};

export function register(api: GitagentPluginApi): void {
  // A plugin sits in the agent's plugins/ or, if it was installed by URL, in .gitagent/plugins/.
  const above = resolve(api.pluginDir, "../..");
  const agentDir = basename(above) === ".gitagent" ? dirname(above) : above;
  const folder = resolve(agentDir, api.config.folder);

  api.addPrompt("When you and the user settle a design question, call `record_decision`.");

  api.registerTool(
    tool(
      "record_decision",
      "Keep a decision and its reason",
      SCHEMA,
      async ({ title, reason }: Decision) => {
        await mkdir(folder, { recursive: true });
        const taken = (await readdir(folder)).map((name) => Number.parseInt(name, 10) || 0);
        const name = `${String(Math.max(0, ...taken) + 1).padStart(4, "0")}.md`;
        await writeFile(join(folder, name), `# ${title}\n\n${reason}\n`, { flag: "wx" });
        return `Recorded as ${name}`;
      },
    ),
  );

  api.registerHook("pre_tool_use", ({ tool, args }) => {
    if (["write", "edit"].includes(tool) && resolve(agentDir, args.path).startsWith(folder + sep)) {
      return {
        action: "block",
        reason: "Records are not rewritten. Record a new decision instead.",
      };
    }
  });
}
