// `node tether.mjs PROGRAM ARGS…` runs the program until standard input closes.
// The system closes that pipe however the parent ends, so this also covers a crash in native code
// and SIGKILL, where no exit handler of the parent would run.

import { spawn } from "node:child_process";

const GRACE_MS = 3000;

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);
process.stdin.on("close", stop).resume();

const [program = "", ...args] = process.argv.slice(2);
const child = spawn(program, args, { stdio: ["ignore", "inherit", "inherit"] });
child.on("error", (error) => {
  console.error(error.message);
  process.exit(1);
});
child.on("exit", (code, signal) => {
  if (signal) console.error(`Ended by ${signal}`);
  process.exit(code ?? 1);
});

function stop() {
  child.kill("SIGTERM");
  setTimeout(() => child.kill("SIGKILL"), GRACE_MS);
}
