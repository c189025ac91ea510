// The commands that the bot answers itself. Any other goes to the agent, as `/skill:name` does.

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

/**
 * Says whether it was one of these.
 * @param {Bot} bot
 * @param {string} name
 * @param {string} rest
 * @param {import("./store.js").Place} place
 */
export function runCommand(bot, name, rest, place) {
  const table = [ANYONES, OWNERS].find((it) => Object.hasOwn(it, name));
  if (table === OWNERS && place.chat !== bot.people.owner)
    throw new Failure(403, `Only the owner can use /${name}, and only in private.`);
  const command = table?.[name];
  if (command) bot.outbox.add(place, command(bot, rest, place));
  return command !== undefined;
}
