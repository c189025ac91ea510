import assert from "node:assert/strict";
import { test } from "node:test";
import { postgresStore } from "@open-gitagent/fleet/postgres";
import { checkStore, deleteUser, getSessionMessages, tool } from "@open-gitagent/gitagent";
import pg from "pg";
import { doing } from "../support/evals.mjs";
import { remember } from "../support/projects.mjs";
import { served } from "../support/served.mjs";
import { lacksPostgres, startPostgres } from "../support/store.mjs";

test("the store on Postgres", { skip: lacksPostgres }, async (t) => {
  const url = await startPostgres(t);
  const pool = new pg.Pool({ connectionString: url });

  await t.test("conforms, also when several create its tables at once", async () => {
    const stores = [1, 2, 3].map(() => postgresStore(url));
    await Promise.all(stores.map((store) => checkStore(store).finally(store.close)));
  });

  await t.test("takes two round trips for a turn with a call, and holds any text", async (t) => {
    let trips = 0;
    const store = postgresStore({ query: (...args) => ++trips && pool.query(...args) });
    const { ask, place } = await served(t, { store });
    const [user, sessionId] = ["'; drop table x; --\0", "\0'%"];
    const tools = [tool("act", "", {}, () => "a\0b")];
    await ask(user, doing(remember("- It's 100%")), { sessionId });
    const tripsFor = async (prompt) => {
      trips = 0;
      await ask(user, prompt, { resume: sessionId, tools });
      return trips;
    };
    assert.equal((await tripsFor(doing(["act"]))) - (await tripsFor("Hi")), 2);
    const messages = await getSessionMessages(sessionId, { ...place, user });
    assert.ok(messages.some((it) => it.content === "a\0b"));
    await deleteUser(user, place);
    const { rows } = await pool.query("select distinct owner from gitagent_v1_records");
    assert.deepEqual(rows, [{ owner: "" }]);
  });

  await t.test("goes on after its connections are cut", async (t) => {
    const store = postgresStore(`${url}?application_name=cut`);
    const cut =
      "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'cut'";
    const tools = [tool("cut", "", {}, async () => `Cut ${(await pool.query(cut)).rowCount}`)];
    const { ask } = await served(t, { store });
    assert.equal((await ask("a", doing(["cut"]), { tools })).result, "Cut 1");
    await store.close();
  });
  await pool.end();
});
