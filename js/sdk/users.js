// The options `user` and `store`, which queries and `openAgent` share.

const STORE_METHODS = /** @type {const} */ (["read", "append", "list", "delete"]);

/**
 * The engine's text cannot hold half of a surrogate pair, and two ids must never become one.
 * @param {unknown} user
 */
function describeUser(user) {
  if (user === undefined) return undefined;
  // Null is what a failed look-up gives, and no user means the operator.
  if (typeof user !== "string") throw new TypeError("Invalid option user: expected a string");
  return /^\0|\p{Surrogate}/u.test(user) ? `\0${JSON.stringify(user)}` : user;
}

/** @param {import("../../index").Store | undefined} store */
function hasStore(store) {
  const missing = STORE_METHODS.find((name) => typeof store?.[name] !== "function");
  if (store && missing) throw new TypeError(`Invalid option store: it has no method ${missing}`);
  return Boolean(store);
}

/**
 * @param {import("../../index").Store | undefined} store
 * @returns {import("../engine/protocol").Servers}
 */
const storeServers = (store) => ({ store: ({ method, args }) => store?.[method](...args) });

/** @type {typeof import("../../index").userKey} */
const userKey = (user) =>
  require("../engine/calls.js").callSync("userKey", { id: describeUser(user) });

module.exports = { describeUser, hasStore, storeServers, userKey };
