import { stringify } from "yaml";
import { required, requiredName } from "../failure.js";

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @returns {import("../http/handler.js").Routes}
 */
export function skillRoutes(agent) {
  return {
    async "GET /api/skills"() {
      /** @type {{ skills: import("../../protocol.js").Skill[] }} */
      const { skills } = await agent.command(["info", ...agent.envFlags]);
      return skills;
    },

    "POST /api/skills"(fields) {
      const name = requiredName(fields);
      const head = stringify({ name, description: required(fields, "description") });
      const text = `---\n${head}---\n\n${required(fields, "instructions")}\n`;
      agent.folder.create(`skills/${name}/SKILL.md`, text);
      agent.edited();
    },
  };
}
