// What a query and a turn cost for a user: on files and on Postgres, with one user and with 10,000.
// `npm run bench:fleet -- [users]`. The model answers at once, from this process.

import { readFileSync } from "node:fs";
import { query, tool } from "@open-gitagent/gitagent";
import pg from "pg";
import { median } from "../measure.mjs";

/** @type {(name: string) => Promise<any>} */
const load = (name) => import(new URL(`../../${name}`, import.meta.url).href);
const [{ agent }, { serveModel }, { doing, obedient }, { startPostgres }, { postgresStore }] =
  await Promise.all(
    ["machine", "model", "evals", "store"]
      .map((it) => `__test__/support/${it}.mjs`)
      .concat("fleet/postgres.js")
      .map(load),
  );

const USERS = Number(process.argv[2] ?? 10_000);
const ROUNDS = 201;
const TURNS = 20;

/** @type {(() => unknown)[]} */
const cleanUps = [];
const t = { after: (/** @type {() => unknown} */ it) => cleanUps.unshift(it) };
const { model, requests } = await serveModel(t, (/** @type {unknown} */ request) => {
  requests.length = 0;
  return obedient(request);
});
const tools = [tool("act", "Acts", {}, () => "Done")];

/** @type {(place: object, user: string, prompt: string, turns?: number) => Promise<void>} */
async function ask(place, user, prompt, turns = 1) {
  const result = await query({ ...place, model, tools, user, prompt }).result();
  if (result.isError || result.turns !== turns)
    throw new Error(`A query did not take its ${turns} turns: ${JSON.stringify(result)}`);
}

/**
 * @param {() => Promise<void>} work
 * @returns {Promise<number[]>} Wall time and this process's CPU time, in milliseconds.
 */
async function timed(work) {
  const [cpu, start] = [process.cpuUsage(), performance.now()];
  await work();
  const { user, system } = process.cpuUsage(cpu);
  return [performance.now() - start, (user + system) / 1000];
}

/** @param {boolean} isStored */
async function open(isStored) {
  if (!isStored) return { place: { agent: agent() }, counts: async () => [0, 0, 0] };
  const pool = new pg.Pool({ connectionString: await startPostgres(t), idleTimeoutMillis: 0 });
  t.after(() => pool.end());
  let trips = 0;
  const counted = {
    query: (/** @type {string} */ text, /** @type {unknown[]} */ values) =>
      ++trips && pool.query(text, values),
  };
  /** Round trips, the bytes of the records, and the CPU time of Postgres's connections in milliseconds. */
  async function counts() {
    const { rows } = await pool.query(
      "select (select sum(bytes) from gitagent_v1_logs)::float8 as bytes, array(select pid from pg_stat_activity) as pids",
    );
    const times = rows[0].pids.map((/** @type {number} */ pid) =>
      Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10),
    );
    return [
      trips,
      rows[0].bytes,
      times.reduce((/** @type {number} */ a, /** @type {number} */ b) => a + b) / 1e6,
    ];
  }
  return { place: { agent: agent(), store: postgresStore(counted) }, counts };
}

try {
  for (const isStored of [false, true]) {
    const [few, many] = [await open(isStored), await open(isStored)];
    const fact = doing(["memory", { action: "append", content: "- Likes green tea" }]);
    for (const { place } of [few, many]) await ask(place, "measured", fact, 2);
    let next = 1;
    const fill = async () => {
      while (next < USERS) await ask(many.place, `user ${next++}`, "Hello");
    };
    await Promise.all(Array.from({ length: 8 }, fill));

    /** @type {number[][][]} */
    const [one, crowd, long] = [[], [], []];
    for (let round = 0; round < ROUNDS; round++) {
      one.push(await timed(() => ask(few.place, "measured", "Hello")));
      crowd.push(await timed(() => ask(many.place, "measured", "Hello")));
    }
    const before = await many.counts();
    for (let round = 0; round < ROUNDS; round++) await ask(many.place, "measured", "Hello");
    const between = await many.counts();
    // The calls differ, since a model that repeats one is stopped.
    const calls = doing(...Array.from({ length: TURNS }, (_, step) => ["act", { step }]));
    for (let round = 0; round < ROUNDS; round++)
      long.push(await timed(() => ask(many.place, "measured", calls, TURNS + 1)));
    const after = await many.counts();

    const medians = (/** @type {number[][]} */ runs) =>
      [0, 1].map((at) => median(runs.map((it) => it[at])));
    const ofQuery = between.map((it, at) => (it - before[at]) / ROUNDS);
    const ofTurn = after.map((it, at) => ((it - between[at]) / ROUNDS - ofQuery[at]) / TURNS);
    const turn = medians(long).map((it, at) => (it - medians(crowd)[at]) / TURNS);
    const row = (/** @type {number[]} */ figures) =>
      Object.fromEntries(
        ["wall ms", "CPU ms", "round trips", "bytes", "Postgres CPU ms"]
          .slice(0, isStored ? figures.length : 2)
          .map((name, at) => [name, Number(figures[at].toPrecision(3))]),
      );
    console.log(isStored ? "On Postgres" : "On files");
    console.table({
      "A query, with 1 user": row(medians(one)),
      [`A query, with ${USERS} users`]: row([...medians(crowd), ...ofQuery]),
      "Each turn with a call": row([...turn, ...ofTurn]),
    });
  }
} finally {
  for (const cleanUp of cleanUps) await cleanUp();
}
