// A real Postgres, a real Temporal, and workers that are started with the command.

import { join } from "node:path";
import { postgresStore } from "@open-gitagent/fleet/postgres";
import { createFleet } from "@open-gitagent/fleet/temporal";
import { Client, Connection } from "@temporalio/client";
import { agent, folder, ROOT } from "../support/machine.mjs";
import { serve } from "../support/servers.mjs";
import { startPostgres, startTemporal } from "../support/store.mjs";

/** `options` is the source of the module for `--options`. */
export async function startFleet(t, files, options) {
  const [url, address] = await Promise.all([startPostgres(t), startTemporal(t)]);
  const [store, connection] = [postgresStore(url), await Connection.connect({ address })];
  t.after(() => Promise.all([store.close(), connection.close()]));
  const [client, dir] = [new Client({ connection }), agent(files)];
  const module = join(folder({ "options.mjs": options }), "options.mjs");
  function startWorker(...more) {
    // Each has a disk of its own.
    const env = { ...process.env, DATABASE_URL: url, TEMPORAL_ADDRESS: address, TMPDIR: folder() };
    const args = [
      join(ROOT, "fleet/temporal/main.js"),
      "--agent",
      dir,
      "--options",
      module,
      ...more,
    ];
    return serve(t, process.execPath, args, /Ready for work/, { env });
  }
  return {
    client,
    dir,
    startWorker,
    place: { agent: dir, store },
    fleet: createFleet({ client, store }),
  };
}

/** The source of a tool `act`, which adds its argument `name` to a file and then waits `ms`. */
export const actTool = (file) => `{
  name: "act",
  description: "Acts",
  inputSchema: {},
  async handler({ name, ms = 0 }, signal) {
    (await import("node:fs")).appendFileSync(${JSON.stringify(file)}, name + "\\n");
    await (await import("node:timers/promises")).setTimeout(ms, null, { signal });
    return "Did " + name;
  },
}`;
