// Servers on loopback that end with their test.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";

/** Gives the port. */
export async function listen(t, server) {
  // The long backlog is for the tests that start a thousand sessions at once.
  await once(server.listen(0, "127.0.0.1", 4096), "listening");
  t.after(() => close(server));
  return server.address().port;
}

export function close(server) {
  server.closeAllConnections?.();
  server.close();
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Resolves once the program has printed `sign`. */
export async function serve(t, program, args, sign, options, signal = "SIGKILL") {
  const child = spawn(program, args, options);
  const exited = once(child, "exit");
  t.after(() => child.kill(signal) && exited);
  const server = { child, exited, output: "" };
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (bytes) => {
        server.output = (server.output + bytes).slice(-100_000);
        if (sign.test(server.output)) resolve();
      });
    }
    exited.then(() => reject(new Error(`${program} ended: ${server.output}`)));
  });
  return server;
}
