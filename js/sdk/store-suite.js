// The conformance suite for a `store`. Each rule runs under an owner of its own, which it deletes.

const assert = require("node:assert/strict");
const { randomBytes } = require("node:crypto");

/**
 * @typedef {object} Subject
 * @property {(log: string, at: number, ...records: string[]) => Promise<boolean>} add
 * @property {(log: string, from?: number) => Promise<string[]>} get
 * @property {import("../../index").Store} store
 * @property {string} owner
 * @property {string} other Another owner.
 */

/** @type {Record<string, (subject: Subject) => Promise<void>>} */
const RULES = {
  async "reads records in order, from any index, and nothing of a log that is not there"({
    add,
    store,
    owner,
  }) {
    const many = Array.from({ length: 25 }, (_, index) => `record ${index}`);
    assert.equal(await add("a", 0, ...many.slice(0, 12)), true);
    assert.equal(await add("a", 12, ...many.slice(12)), true);
    const wanted = [{ log: "none", from: 0 }, ...[0, 24, 25].map((from) => ({ log: "a", from }))];
    assert.deepEqual(await store.read(owner, wanted), [[], many, many.slice(24), []]);
  },
  async "keeps text as it is"({ add, get }) {
    const texts = [
      "\n",
      " a \r\n",
      `'"\\ %_ $1 {,} NULL`,
      "NULL",
      "é 😀 \\u0000",
      "x".repeat(3 << 20),
    ];
    await add("a", 0, ...texts);
    assert.ok((await get("a")).every((text, index) => text === texts[index]));
    assert.equal((await get("a")).length, texts.length);
  },
  async "appends only at a log's length"({ add, get }) {
    assert.equal(await add("a", 1, "early"), false);
    await add("a", 0, "one", "two");
    for (const at of [0, 1, 3]) assert.equal(await add("a", at, "wrong"), false);
    assert.deepEqual(await get("a"), ["one", "two"]);
  },
  async "appends to all logs or to none, and checks a log that gets no record"({
    add,
    get,
    store,
    owner,
  }) {
    await add("m", 0, "one");
    const around = ["a", "z"].map((log) => ({ log, at: 0, records: ["new"] }));
    for (const records of [[], ["two"]])
      assert.equal(
        await store.append(owner, [around[0], { log: "m", at: 0, records }, around[1]]),
        false,
      );
    assert.deepEqual([await get("a"), await get("m"), await get("z")], [[], ["one"], []]);
    const checks = [
      { log: "m", at: 1, records: [] },
      { log: "none", at: 0, records: [] },
    ];
    assert.equal(await store.append(owner, [...around, ...checks]), true);
    assert.deepEqual((await store.list(owner, "")).map((it) => it.log).sort(), ["a", "m", "z"]);
  },
  async "lets exactly one of many writers win"({ add, get }) {
    for (const at of [0, 1, 2]) {
      const won = await Promise.all(Array.from({ length: 12 }, (_, it) => add("a", at, `${it}`)));
      assert.equal(won.filter(Boolean).length, 1);
      assert.deepEqual(await get("a", at), [`${won.indexOf(true)}`]);
    }
  },
  async "lists the logs that start with a prefix"({ add, store, owner }) {
    for (const log of ["a_/1", "ab/1", "A_/1"]) await add(log, 0, "first é", "second");
    const [{ updatedAt, ...listed }, ...more] = await store.list(owner, "a_/");
    assert.deepEqual([listed, ...more], [{ log: "a_/1", first: "first é", bytes: 14 }]);
    assert.ok(Math.abs(updatedAt - Date.now()) < 3_600_000, "updatedAt is in milliseconds");
  },
  async "deletes by prefix, after which the old writer cannot append"({ add, get, store, owner }) {
    for (const log of ["a_/1", "ab/1"]) await add(log, 0, "one");
    await store.delete(owner, "a_/");
    assert.equal(await add("a_/1", 1, "late"), false);
    assert.deepEqual([await get("a_/1"), await get("ab/1")], [[], ["one"]]);
    assert.equal(await add("a_/1", 0, "anew"), true);
  },
  async "keeps owners apart"({ add, get, store, other }) {
    await add("a", 0, "mine");
    assert.deepEqual(await store.read(other, [{ log: "a", from: 0 }]), [[]]);
    assert.deepEqual(await store.list(other, ""), []);
    assert.equal(await store.append(other, [{ log: "a", at: 0, records: ["theirs"] }]), true);
    await store.delete(other, "");
    assert.deepEqual(await get("a"), ["mine"]);
  },
};

/** @type {typeof import("../../index").checkStore} */
async function checkStore(store) {
  for (const [rule, check] of Object.entries(RULES)) {
    const [owner, other] = [0, 1].map(() => randomBytes(16).toString("hex"));
    try {
      await check({
        store,
        owner,
        other,
        add: async (log, at, ...records) => store.append(owner, [{ log, at, records }]),
        get: async (log, from = 0) => (await store.read(owner, [{ log, from }]))[0],
      });
    } catch (cause) {
      throw new Error(`The store breaks a rule: a store ${rule}. ${Object(cause).message}`, {
        cause,
      });
    } finally {
      for (const name of [owner, other]) await store.delete(name, "");
    }
  }
  return Object.keys(RULES);
}

module.exports = { checkStore };
