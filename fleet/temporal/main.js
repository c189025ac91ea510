#!/usr/bin/env node
// The command `gitagent-worker`.

import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { postgresStore } from "../postgres.js";

const USAGE = `Usage: gitagent-worker [options]

Runs an agent's sessions, workflows and schedules for Temporal.

  --agent <path or URL>  The agent [default: the current folder]
  --state-dir <path>     For fetched sources, if the agent's folder is read-only
  --options <file>       A module whose default export is more options for each query,
                         or a function of { user, session } that gives them
  --task-queue <name>    [default: gitagent]
  --concurrency <n>      Sessions at once [default: 50]

DATABASE_URL names Postgres. TEMPORAL_ADDRESS [default: localhost:7233], TEMPORAL_NAMESPACE
and TEMPORAL_API_KEY name Temporal.`;

async function main() {
  const text = /** @type {const} */ ({ type: "string" });
  const { values } = parseArgs({
    options: {
      agent: text,
      "state-dir": text,
      options: text,
      "task-queue": text,
      concurrency: text,
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(USAGE);
  const { DATABASE_URL, TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY } = process.env;
  if (!DATABASE_URL) throw new Error("Set DATABASE_URL, such as postgres://localhost/agent.");
  const concurrency = Number(values.concurrency ?? 50);
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new Error("--concurrency takes a whole number, 1 or more.");
  const temporal = await import("@temporalio/worker").catch((cause) => {
    const names = ["activity", "client", "worker", "workflow"].map((it) => `@temporalio/${it}`);
    throw new Error(`Temporal's SDK does not load. Install it: npm install ${names.join(" ")}`, {
      cause,
    });
  });
  const own = values.options && (await import(pathToFileURL(resolve(values.options)).href));
  if (own && !own.default) throw new Error(`${values.options} has no default export.`);
  temporal.Runtime.install({ logger: new temporal.DefaultLogger("WARN") });
  const connection = await temporal.NativeConnection.connect({
    address: TEMPORAL_ADDRESS || "localhost:7233",
    ...(TEMPORAL_API_KEY && { apiKey: TEMPORAL_API_KEY, tls: true }),
  });
  const store = postgresStore(DATABASE_URL);
  const { createWorker } = await import("./worker.js");
  const worker = await createWorker({
    agent: values.agent ?? ".",
    stateDir: values["state-dir"],
    store,
    connection,
    namespace: TEMPORAL_NAMESPACE || undefined,
    taskQueue: values["task-queue"],
    concurrency,
    options: own?.default,
  });
  console.log(`Ready for work on the queue ${worker.options.taskQueue}.`);
  await worker.run();
  await Promise.all([connection.close(), store.close()]);
}

main().catch((error) => {
  console.error(`Error: ${error.message || error.code}`);
  process.exit(1);
});
