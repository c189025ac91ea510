// Stores: one in memory, and a real Postgres and a real Temporal that a test starts.

import { execFileSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { freePort, serve } from "./servers.mjs";

/** `calls` lists the methods that were called, and `text()` is all that it holds. */
export function memoryStore() {
  const [owners, calls] = [new Map(), []];
  const logsOf = (owner) => owners.get(owner) ?? owners.set(owner, new Map()).get(owner);
  const recordsOf = (owner, log) => logsOf(owner).get(log)?.records ?? [];
  const under = (owner, prefix) => [...logsOf(owner)].filter(([log]) => log.startsWith(prefix));
  let clock = Date.now();
  return {
    calls,
    logsOf,
    text: () => JSON.stringify([...owners.values()].map((logs) => [...logs])),
    async read(owner, logs) {
      calls.push("read");
      return logs.map(({ log, from }) => recordsOf(owner, log).slice(from));
    },
    async append(owner, logs) {
      calls.push("append");
      if (logs.some(({ log, at }) => recordsOf(owner, log).length !== at)) return false;
      for (const { log, records } of logs.filter((it) => it.records.length > 0))
        logsOf(owner).set(log, { records: [...recordsOf(owner, log), ...records], at: ++clock });
      return true;
    },
    async list(owner, prefix) {
      return under(owner, prefix).map(([log, { records, at }]) => ({
        log,
        first: records[0],
        bytes: Buffer.byteLength(records.join("")),
        updatedAt: at,
      }));
    },
    async delete(owner, prefix) {
      for (const [log] of under(owner, prefix)) logsOf(owner).delete(log);
    },
  };
}

const DEBIAN = "/usr/lib/postgresql";
const places = [
  ...process.env.PATH.split(delimiter),
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((it) => join(DEBIAN, it, "bin")) : []),
  fileURLToPath(new URL("../../.cache/temporal/bin", import.meta.url)),
];
const find = (name) => places.map((dir) => join(dir, name)).find(existsSync);

/** For a test's `skip`. */
export const lacksPostgres = !find("initdb") && "Postgres is not installed";
export const lacksTemporal = lacksPostgres || (!find("temporal") && "Temporal is not installed");

/** Gives the URL of an empty database. */
export async function startPostgres(t) {
  const dir = mkdtempSync(join(tmpdir(), "gitagent-postgres-"));
  // It refuses to run as root.
  const who = { cwd: dir, ...(process.getuid?.() === 0 && { uid: 65534, gid: 65534 }) };
  if (who.uid) chownSync(dir, who.uid, who.gid);
  execFileSync(
    find("initdb"),
    ["-D", dir, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
    who,
  );
  const port = await freePort();
  const args = ["-D", dir, "-h", "127.0.0.1", "-p", port, "-k", ""];
  await serve(t, find("postgres"), args, /ready to accept/, who, "SIGQUIT");
  t.after(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  return `postgres://test@127.0.0.1:${port}/postgres`;
}

/** Gives the address of a development server. */
export async function startTemporal(t) {
  const port = await freePort();
  const args = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port];
  await serve(t, find("temporal"), args, /Server: /);
  return `127.0.0.1:${port}`;
}
