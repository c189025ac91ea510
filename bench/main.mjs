// `npm run bench`: real work first, and then the engine's own overhead. `job` or `tools` runs that
// part alone, and any other arguments go to the last part.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "./measure.mjs";
import { installPeers } from "./work/agents.mjs";

const [part, ...rest] = process.argv.slice(2);
/** @type {(file: string, args: string[], wrapper?: string[]) => void} */
const run = (file, args, wrapper = []) => {
  const [program, ...line] = [...wrapper, process.execPath, join(ROOT, "bench", file), ...args];
  execFileSync(program, line, { stdio: "inherit" });
};

if (part === undefined || part === "job") {
  installPeers();
  // The other agents get a network with nothing on it, so that none can report or update.
  const offline = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"';
  run("work/job.mjs", rest, ["unshare", "-rn", "sh", "-c", offline, "sh"]);
}
if (part === undefined || part === "tools") run("work/tools.mjs", rest);
if (part !== "job" && part !== "tools") run("compare/main.mjs", process.argv.slice(2));
