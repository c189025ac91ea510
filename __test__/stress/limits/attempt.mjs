// Runs one case in a process whose memory and CPU time are capped.

import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { CLOCK } from "../../support/clock.mjs";
import { agent, CLI, folder, launch, put, ROOT, read } from "../../support/machine.mjs";
import { calls, say, serveModel } from "../../support/model.mjs";
import { inTerminal } from "../../support/terminal.mjs";

/** Address space that is written to, so the stacks of Node's threads count in full. */
const MEMORY_MB = 1024;
/** Far more than a refusal takes in a debug build, and less than work that grows too fast does. */
const CPU_SECONDS = 30;
/** Only a process that waits for ever takes this long. */
const HANG_SECONDS = 240;

/**
 * A case is an agent's `files`, with a shell line that `makes` more of them, and a way to run it:
 * the command with `args`, in JSON unless it `isPlain`, and what is `piped` to it; or in a terminal
 * where someone `types`; or an `sdk` function of the package and the options. The model gives the
 * `replies`, or makes the `call`, or is what `serves` starts. A case that `skips` seconds has the
 * clock put forward by that many, again and again, from when the file `$WAITING` is there.
 *
 * The output, with what a function that `visits` the process gives and what the shell line that
 * `checks` prints afterwards, must match all that the case `says`. The last request must be one
 * that it `hears`, and the output one that `fits`.
 */
export async function attempt(t, wanted) {
  const { files, makes = ":", piped = ":", checks = ":", types, skips } = wanted;
  const [dir, aside] = [agent(), folder({ clock: "+0" })];
  put(dir, typeof files === "function" ? files() : (files ?? {}));
  const startWaiting = () => put(aside, { waiting: "" });
  const replies = wanted.replies?.() ?? (wanted.call ? [calls(wanted.call())] : []);
  const serve = () => serveModel(t, () => replies.shift() ?? say("Done"));
  const server = await (wanted.serves?.(t, { serve, startWaiting }) ?? serve());
  const env = {
    GITAGENT_MAX_RETRIES: "0",
    HOME: folder({
      ".gitagent/trust.json": JSON.stringify({ version: 1, trusted: { [dir]: true } }),
    }),
    BROWSER: "none",
    NODE: process.execPath,
    PACKAGE: ROOT,
    MODEL: server.model,
    ASIDE: aside,
    WAITING: join(aside, "waiting"),
    ...wanted.env,
    ...server.env,
  };
  const clock = `env LD_PRELOAD='${CLOCK}' FAKETIME_TIMESTAMP_FILE="$ASIDE/clock" FAKETIME_NO_CACHE=1`;
  const capped = (command) => `(ulimit -d ${MEMORY_MB << 10}; ulimit -t ${CPU_SECONDS}
    exec timeout --foreground -s KILL ${HANG_SECONDS} \
      sh -c 'echo $$ >"$ASIDE/new"; mv "$ASIDE/new" "$ASIDE/pid"; exec "$@"' sh \
      ${skips ? clock : ""} ${command})`;
  const shell = (line) => `set -e; ${makes}
    set +e; ${types ? "" : `(${piped}) |`} ${capped(line)}
    code=$?; ${checks}; exit $code`;

  const args = argsOf(wanted, { prompt: "Go", dir, model: server.model });
  const terminal = types && inTerminal(t, args.slice(1), { cwd: dir, env, shell });
  const running =
    terminal?.ended ??
    launch("sh", ["-c", shell('"$@"'), "sh", process.execPath, ...args], { cwd: dir, env });
  // The file is whole once it is there, so this is never 0, which would mean our own group.
  const signal = (name) => process.kill(Number(read(aside, "pid")), name);
  const said = () => terminal?.text() ?? running.output.stdout + running.output.stderr;
  const scene = { ...server, said, signal, startWaiting, ended: running };
  if (skips) skipTime(skips, aside, running, signal);
  const seen = await (types?.(terminal, scene) ?? wanted.visits?.(scene));
  const { code } = await running;
  return { code, output: said() + (seen ?? ""), requests: server.requests };
}

function argsOf({ sdk, types, isPlain = Boolean(types), args = types ? [] : ["Go"] }, options) {
  const program = `const show = async (run) => {
      for await (const { content } of run) console.log(content?.slice(0, 300));
    };
    (${sdk})({ ...require(${JSON.stringify(ROOT)}), show }, ${JSON.stringify(options)})`;
  if (sdk) return ["-e", program];
  const takesModel = !["audit", "rewind", "schedule", "sessions", "validate"].includes(args[0]);
  return [
    CLI,
    ...args,
    ...(isPlain ? [] : ["--json"]),
    ...(takesModel ? ["-m", options.model] : []),
  ];
}

async function skipTime(seconds, aside, { child }, signal) {
  for (let skipped = 0; child.exitCode === null && !child.signalCode; await pause(500)) {
    if (!existsSync(join(aside, "waiting"))) continue;
    skipped += seconds;
    renameSync(join(put(aside, { next: `+${skipped}` }), "next"), join(aside, "clock"));
    try {
      // This wakes the threads that wait for a timer.
      signal("SIGSTOP");
      await pause(20);
      signal("SIGCONT");
    } catch {
      return;
    }
  }
}
