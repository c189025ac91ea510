import { posix } from "node:path";
import { Failure } from "../failure.js";
import { required, requiredName } from "../http/fields.js";

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @returns {import("../http/handler.js").Routes}
 */
export function skillRoutes(agent) {
  return {
    "GET /api/skills": async () => (await agent.service.info()).skills.map(agent.files.link),

    "POST /api/skills"(fields) {
      const name = requiredName(fields);
      // A string of JSON is one of YAML too.
      const [title, about] = [name, required(fields, "description")].map((it) =>
        JSON.stringify(it),
      );
      const head = `name: ${title}\ndescription: ${about}\n`;
      const text = `---\n${head}---\n\n${required(fields, "instructions")}\n`;
      agent.files.agent.create(`skills/${name}/SKILL.md`, text);
      return agent.commit(`skills/${name}`, `Add the skill ${name}`);
    },

    async "DELETE /api/skills"(fields) {
      const name = required(fields, "name");
      const { skills } = await agent.service.info();
      const file = skills.find((it) => it.name === name && it.origin === "agent")?.file;
      if (!file) throw new Failure(404, `The agent has no skill ${name} of its own.`);
      // A skill is a folder, unless it is a single file in `skills/`.
      const path = /^skills\/.+\//.test(file) ? posix.dirname(file) : file;
      agent.files.agent.remove(path);
      return agent.commit(path, `Delete the skill ${name}`);
    },
  };
}
