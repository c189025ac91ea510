// The variables that set Telegram up.

import { Failure } from "../failure.js";

/**
 * @typedef {object} Settings Each is as it was written, and empty if it is not set.
 * @property {string} token
 * @property {string} owner
 * @property {string} allowed
 * @property {string} apiRoot
 */

export const VARIABLES = {
  token: "TELEGRAM_BOT_TOKEN",
  owner: "TELEGRAM_OWNER_ID",
  allowed: "TELEGRAM_ALLOWED_USERS",
  apiRoot: "TELEGRAM_API_ROOT",
};

/**
 * These decide who reaches the agent, so the `.env` of an untrusted folder gives none.
 * @param {import("../agent/agent.js").Agent} agent
 * @returns {Settings}
 */
export function readSettings({ variables, isTrusted }) {
  const read = (/** @type {string} */ name) => variables.get(name, isTrusted).trim();
  return {
    token: read(VARIABLES.token),
    owner: read(VARIABLES.owner),
    allowed: read(VARIABLES.allowed),
    apiRoot: read(VARIABLES.apiRoot).replace(/\/+$/, ""),
  };
}

/** @type {(allowed: string) => string[]} Ids, names in lower case and without `@`, and `*`. */
export const entriesOf = (allowed) =>
  (allowed.toLowerCase().match(/[^\s,]+/g) ?? []).map((entry) => entry.replace(/^@/, ""));

/** @param {string} text */
export const isId = (text) => /^[1-9]\d{0,15}$/.test(text);

/**
 * No message has a value in it: a token may have been pasted into any of them.
 * @param {Settings} settings
 */
export function checkSettings({ token, owner, allowed, apiRoot }) {
  const isEntry = (/** @type {string} */ it) => isId(it) || /^(\*|[a-z]\w{0,63})$/.test(it);
  const problems = [
    token &&
      !/^\d{1,20}:[\w-]{8,200}$/.test(token) &&
      `${VARIABLES.token} is not a bot's token. Paste the one from @BotFather, such as 123456:ABC…`,
    owner &&
      !isId(owner) &&
      `${VARIABLES.owner} must be one numeric id, not a name. Leave it empty and write to the bot, which tells you yours.`,
    !entriesOf(allowed).every(isEntry) &&
      `${VARIABLES.allowed} must be usernames or numeric ids, with commas between them.`,
    apiRoot &&
      !/^https?:\/\/[^\s/?#@]+[^\s?#]*$/.test(apiRoot) &&
      `${VARIABLES.apiRoot} must be an http:// or https:// address.`,
  ];
  const problem = problems.find(Boolean);
  if (problem) throw new Failure(400, problem);
}
