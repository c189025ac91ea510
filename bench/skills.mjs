// The CPU time of loadAgent(), by the number of skills.

import { folder, median, ROOT, runNode } from "./measure.mjs";

const ROUNDS = 11;
const BODY = "Do this step, then check what came of it before you go on.\n".repeat(40);

for (const count of [0, 500, 5000]) {
  const skills = Array.from({ length: count }, (_, index) => [
    `skills/skill-${index}/SKILL.md`,
    `---\nname: skill-${index}\ndescription: Use this when the task is about subject number ${index}\nlicense: MIT\n---\n${BODY}`,
  ]);
  const dir = folder({ "agent.yaml": "model: openai:gpt-4o\n", ...Object.fromEntries(skills) });
  const source = `const { loadAgent } = require(${JSON.stringify(ROOT)});
    const before = process.cpuUsage();
    loadAgent(${JSON.stringify(dir)}).then(({ skills }) => {
      const { user, system } = process.cpuUsage(before);
      console.log(JSON.stringify({ loaded: skills.length, cpuMs: (user + system) / 1000 }));
    });`;
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const { loaded, cpuMs } = JSON.parse((await runNode(["-e", source])).stdout);
    if (loaded !== count) throw new Error(`${loaded} of ${count} skills loaded`);
    times.push(cpuMs);
  }
  console.log(`${String(count).padStart(5)} skills: CPU ${median(times).toFixed(1)} ms`);
}
