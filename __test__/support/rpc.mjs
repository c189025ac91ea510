// The command as a JSON-RPC peer on stdin and stdout.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { gitagent, ROOT, until } from "./machine.mjs";

/** `handlers` answers the command's requests, by method. A line that is not JSON fails the test. */
export function startPeer(t, args, options, handlers = {}) {
  const ended = gitagent(args, { ...options, input: null });
  t.after(() => ended.child.kill("SIGKILL"));
  const [received, methods] = [[], new Map()];
  const write = (text) => ended.child.stdin.write(`${text}\n`);
  const send = (message) => write(JSON.stringify({ jsonrpc: "2.0", ...message }));
  let [rest, hasEnded] = ["", false];
  ended.then(() => {
    hasEnded = true;
  });
  ended.child.stdout.on("data", async (text) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    const messages = lines.map((line) => JSON.parse(line));
    received.push(...messages);
    for (const { id, method, params } of messages.filter((it) => it.method && "id" in it)) {
      Promise.resolve(params)
        .then(handlers[method])
        .then(
          (result) => send({ id, result }),
          ({ message }) => send({ id, error: { code: -32603, message } }),
        );
    }
  });
  async function find(matches) {
    await until(() => hasEnded || received.some(matches)).catch(() => {});
    const { stdout, stderr } = ended.output;
    return (
      received.find(matches) ??
      assert.fail(`Never came: ${matches}\n${stdout.slice(-3000)}${stderr}`)
    );
  }
  /** Resolves to the result, or to `{ error }`. */
  function request(method, params = {}) {
    const id = methods.size + 1;
    methods.set(id, method);
    send({ id, method, params });
    const answer = find((it) => it.id === id && !it.method).then(
      (it) => it.result ?? { error: it.error },
    );
    // A test may leave before the answer comes.
    answer.catch(() => {});
    return Object.assign(answer, { id });
  }
  const notify = (method, params) => send({ method, params });
  const leave = () => ended.child.stdin.end() && ended;
  return { ended, received, methods, write, send, find, request, notify, leave };
}

export const NODE_22 = join(ROOT, ".cache/node22/bin/node");

/** A program that `.ci/run` installs, and the options that skip a test without it. */
export function counterpart(path) {
  const program = join(ROOT, ".cache/protocols/node_modules/.bin", path);
  const isThere = existsSync(NODE_22) && existsSync(program);
  return [
    program,
    { skip: !isThere && `${path} and Node 22 are not installed; .ci/run installs them` },
  ];
}
