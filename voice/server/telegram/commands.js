// The commands that the bot answers itself. The agent's own, such as `/skill:name`, go to it.

import { existsSync } from "node:fs";
import { sdk } from "../core.js";
import { Failure } from "../failure.js";

/**
 * @import { Bot } from "./bot.js"
 * @typedef {(bot: Bot, rest: string, place: import("./store.js").Place) => string} Command
 */

const HELP = `Write to me, or send a photo or a file.

/new starts a new conversation
/stop stops what I am doing`;
const OWNERS_HELP = `
/run <workflow> name=value runs a workflow
/pair <code> lets a person in
/unpair <id> takes that back`;

/** @type {Command} */
const help = (bot, _, { chat }) => HELP + (chat === bot.people.owner ? OWNERS_HELP : "");

/** @type {Record<string, Command>} */
const ANYONES = {
  start: help,
  help,
  new({ state }, _, { chat }) {
    state.rounds[chat] = (state.rounds[chat] ?? 0) + 1;
    return "Your next message starts a new conversation.";
  },
  stop(bot, _, { chat }) {
    const { hasStopped, dropped } = bot.stopWork(chat);
    const note = dropped > 0 ? `Waiting messages dropped: ${dropped}.` : "";
    return `${hasStopped ? "Stopped." : "Nothing is running."} ${note}`.trim();
  },
};

/** @type {Record<string, Command>} */
const OWNERS = {
  pair(bot, code) {
    const { name, id } = bot.pair(code);
    return `${name}, id ${id}, can now write to the agent.`;
  },
  unpair({ people, state }, id) {
    const list = state.paired.map((it) => `/unpair ${it.id} for ${it.name}`);
    if (!id) return list.join("\n") || "Nobody is paired.";
    const gone = people.unpair(Number(id));
    const isListed = people.isAllowed(gone.id);
    return `${gone.name} is unpaired${isListed ? ", but TELEGRAM_ALLOWED_USERS lets them in" : ""}.`;
  },
  run(bot, rest, place) {
    // A phone's keyboard makes quotes curly.
    const [name, ...words] = rest.match(/(?:[^\s"“”]|["“”][^"“”]*["“”])+/g) ?? [];
    const pairs = words.map((word) => /^([^=]+)=(.*)$/s.exec(word.replace(/["“”]/g, "")));
    const isBalanced = (rest.match(/["“”]/g) ?? []).length % 2 === 0;
    if (!name || !isBalanced || pairs.includes(null))
      throw new Failure(400, 'Write it as: /run <workflow> name=value other="two words"');
    bot.runs.start(name, Object.fromEntries(pairs.map((it) => [it?.[1], it?.[2]])), place);
    return `Starting ${name}.`;
  },
};

/** @param {string} name */
const tableOf = (name) => [ANYONES, OWNERS].find((it) => Object.hasOwn(it, name));

/**
 * Says whether it was one of these.
 * @param {Bot} bot
 * @param {string} name
 * @param {string} rest
 * @param {import("./store.js").Place} place
 */
export function runCommand(bot, name, rest, place) {
  const table = tableOf(name);
  if (table === OWNERS && place.chat !== bot.people.owner)
    throw new Failure(403, `Only the owner can use /${name}, and only in private.`);
  const command = table?.[name];
  if (command) bot.outbox.add(place, command(bot, rest, place));
  return command !== undefined;
}

/**
 * @param {Bot} bot
 * @param {string} text
 * @returns {{ name: string, rest: string } | undefined} Nothing for one that names another bot.
 */
export function parseCommand({ username }, text) {
  const [, name, addressee = username, rest = ""] =
    /^\/(\w+)(?:@(\w+))?(?:\s+(.*))?$/s.exec(text) ?? [];
  if (!name || addressee.toLowerCase() !== username.toLowerCase()) return undefined;
  return { name: name.toLowerCase(), rest: rest.trim() };
}

/**
 * The name of the command that a message starts with, if neither the bot nor the agent has it.
 * @param {Bot} bot
 * @param {import("./store.js").Task} task
 * @param {import("@open-gitagent/gitagent").AgentOptions} place
 */
export async function unknownCommand(bot, { pieces: [first], isPrivileged }, place) {
  const name = first && !first.file && parseCommand(bot, first.text)?.name;
  // The core knows the prompts of MCP servers, which are `/server__prompt`.
  if (!name || tableOf(name) || name.includes("__")) return undefined;
  // The owner may begin with a path, such as /tmp.
  if (isPrivileged && existsSync(`/${name}`)) return undefined;
  const { skills, commands } = await sdk.openAgent(place).info();
  return [...skills, ...commands].some((it) => it.name.toLowerCase() === name) ? undefined : name;
}
