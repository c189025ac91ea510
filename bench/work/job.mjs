// One scripted coding job in a large repository, for Gitagent and four other coding agents. Each
// round is a first run in a fresh clone, and then a later one. Arguments narrow it to some agents.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { folder, median, show, table } from "../measure.mjs";
import { AGENTS } from "./agents.mjs";
import { clone, git, largeRepository, repository } from "./repository.mjs";
import { serve } from "./server.mjs";
import { STEPS } from "./steps.mjs";
import { childrenCpuMs } from "./usage.mjs";

const ROUNDS = 5;
/** Files that are only seconds old are read again each time, and a user's checkout is older. */
const SETTLE_MS = 2100;

const ids = process.argv.slice(2);
const agents = AGENTS.filter(({ id }) => ids.length === 0 || ids.includes(id));
if (agents.length < ids.length)
  throw new Error(`Choose among ${AGENTS.map((it) => it.id).join(", ")}`);

/**
 * @param {import("./agents.mjs").Agent} agent
 * @param {{ dir: string, home: string }} place
 * @param {import("./steps.mjs").Step[]} steps
 */
async function run(agent, { dir, home }, steps) {
  let done = 0;
  /** @type {string[]} */
  const wrong = [];
  const server = await serve((body) => {
    // A request with no tools asks for a title.
    if (!body.includes('tools":[{')) return undefined;
    const result = body.slice(body.indexOf(`call_${done - 1}_`));
    if (!result.includes(steps[done - 1]?.expects ?? "")) wrong.push(result.slice(0, 1000));
    if (done === steps.length) return undefined;
    const [name, input] = agent.call(steps[done], dir);
    return { id: `call_${done++}_`, name, input };
  });
  const { line, env } = agent.start({ home, url: server.url });
  const PATH = `${dirname(process.execPath)}:${process.env.PATH}`;
  const variables = { PATH, HOME: home, TMPDIR: folder({}), SHELL: "/bin/bash", PWD: dir, ...env };
  const [cpu, start] = [childrenCpuMs(), performance.now()];
  const child = spawn(line[0], line.slice(1), {
    cwd: dir,
    env: variables,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "close")]);
  const used = [(childrenCpuMs() - cpu) / 1000, (performance.now() - start) / 1000];
  server.close();
  const changed = git(dir, ["status", "--short"]).split("\n").length - 1;
  const changes = steps.filter(({ kind }) => kind === "edit" || kind === "write").length;
  if (code !== 0 || done < steps.length || wrong.length > 0 || changed !== changes)
    throw new Error(
      `${agent.name} failed after ${done} calls\n${wrong[0] ?? ""}\n${stderr.slice(-2000)}`,
    );
  git(dir, ["checkout", "-q", "."]);
  git(dir, ["clean", "-qf"]);
  return used;
}

const origin = largeRepository();
const homes = agents.map(() => folder({}));
// What an agent does once for each user, such as to set up its home, is not part of the job.
for (const [at, agent] of agents.entries()) {
  const dir = repository({ "README.md": "Empty\n" });
  await run(agent, { dir, home: homes[at] }, []);
}
/** @type {number[][][]} */
const samples = agents.map(() => []);
for (let round = 0; round < ROUNDS; round++) {
  for (const [at, agent] of agents.entries()) {
    const place = { dir: clone(origin), home: homes[at] };
    await pause(SETTLE_MS);
    git(place.dir, ["status", "--short"]);
    const first = await run(agent, place, STEPS);
    await pause(SETTLE_MS);
    samples[at].push([...first, ...(await run(agent, place, STEPS))]);
    rmSync(place.dir, { recursive: true });
  }
}
const head = ["First run: CPU, s", "Wall time, s", "Later run: CPU, s", "Wall time, s"];
const rows = agents.map(({ name }, at) => [
  name,
  ...head.map((_, column) => show(median(samples[at].map((it) => it[column])))),
]);
console.log(`${table([[`A job of ${STEPS.length} calls`, ...head], ...rows])}\n`);
