// Gitagent's `store` on Postgres. Each method is one statement.

import pg from "pg";
import { SCHEMA } from "./schema.js";

const READ = `
  select array(
    select record from gitagent_v1_records
    where owner = $1 and log = wanted.log and place >= wanted.start order by place
  ) as records
  from unnest($2::text[], $3::integer[]) with ordinality as wanted(log, start, number)
  order by number`;
const LIST = `
  select log, record as first, bytes::float8, extract(epoch from updated_at)::float8 * 1000 as "updatedAt"
  from gitagent_v1_logs join gitagent_v1_records using (owner, log)
  where owner = $1 and starts_with(log, $2) and place = 0`;

/** @type {typeof import("./postgres.js").postgresStore} */
export function postgresStore(database) {
  // The driver would fall back to a local server, where the data would seem to be gone.
  if (!database) throw new TypeError("postgresStore needs a connection string or a pg.Pool");
  const isOwn = typeof database === "string";
  const pool = isOwn
    ? new pg.Pool({ connectionString: database, allowExitOnIdle: true })
    : database;
  // An idle connection that breaks is replaced. Unheard, that event would end the process.
  if (isOwn) pool.on("error", () => {});

  /** @type {Promise<void> | undefined} */
  let ready;
  async function prepare() {
    // A role that may not create tables can use those that another has made.
    const { rows } = await pool.query("select to_regproc('gitagent_v1_append') as found");
    if (!rows[0].found) await pool.query(SCHEMA);
  }

  /** @type {(text: string, ...values: unknown[]) => Promise<any[]>} */
  async function run(text, ...values) {
    ready ??= prepare().catch((error) => {
      ready = undefined;
      throw error;
    });
    await ready;
    return (await pool.query(text, values)).rows;
  }

  return {
    async read(owner, logs) {
      const rows = await run(
        READ,
        owner,
        logs.map((it) => it.log),
        logs.map((it) => it.from),
      );
      return rows.map((row) => row.records);
    },
    async append(owner, logs) {
      const rows = await run(
        "select gitagent_v1_append($1, $2) as done",
        owner,
        JSON.stringify(logs),
      );
      return rows[0].done;
    },
    list: (owner, prefix) => run(LIST, owner, prefix),
    async delete(owner, prefix) {
      await run(
        "delete from gitagent_v1_logs where owner = $1 and starts_with(log, $2)",
        owner,
        prefix,
      );
    },
    async close() {
      if (isOwn) await pool.end();
    },
  };
}
