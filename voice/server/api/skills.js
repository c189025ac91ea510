import { required, requiredName } from "../failure.js";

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
      agent.edited();
    },
  };
}
