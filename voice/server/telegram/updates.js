// Decides what becomes of each update. Nothing here waits, so an update is stored with its effect.

import { toUSVString } from "node:util";
import { Failure } from "../failure.js";
import { parseCommand, runCommand } from "./commands.js";
import { nameOf } from "./people.js";

/**
 * @import { Message, Update } from "grammy/types"
 * @import { Bot } from "./bot.js"
 * @import { Attachment, Piece, Place } from "./store.js"
 */

export const KINDS = /** @type {const} */ ([
  "message",
  "edited_message",
  "callback_query",
  "my_chat_member",
]);
/** Four times what Telegram lets a person send. */
const MAX_TEXT = 16_384;

/**
 * @param {Bot} bot
 * @param {Update} update
 */
export function handle(bot, { message, edited_message, callback_query, my_chat_member }) {
  if (callback_query) return bot.questions.press(callback_query);
  if (my_chat_member && ["kicked", "left"].includes(my_chat_member.new_chat_member.status)) {
    bot.stopWork(my_chat_member.chat.id);
    return;
  }
  const written = message ?? edited_message;
  // Who writes as a channel or as the group itself could be anyone.
  if (!written?.from || written.from.is_bot || written.sender_chat) return;
  const { chat, from } = written;
  if (![chat.id, from.id].every(Number.isSafeInteger)) throw new Error("it names no sender");
  // A chat runs as the owner if it has the owner's id, so that must be the owner's own.
  if (chat.type === "private" ? chat.id !== from.id : chat.id > 0)
    throw new Error("its chat does not fit its sender");
  const thread = written.is_topic_message ? written.message_thread_id : undefined;
  const place = { chat: chat.id, thread };

  bot.people.meet(from);
  if (!bot.people.isAllowed(from.id)) {
    const code = message && chat.type === "private" && bot.people.request(from);
    const text = `This bot is private. To use it, give its owner the pairing code ${code} within an hour.`;
    if (code) bot.outbox.add(place, `${text}\n\nYour Telegram id is ${from.id}.`);
    return;
  }
  try {
    if (message) take(bot, message, from, place);
    else edit(bot, written, place);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    bot.outbox.add(place, error.message);
  }
}

/**
 * @param {Bot} bot
 * @param {Message} message
 * @param {NonNullable<Message["from"]>} from
 * @param {Place} place
 */
function take(bot, message, from, place) {
  const [piece, album] = [pieceOf(message), message.media_group_id];
  if (album && bot.inbox.addToAlbum(place.chat, from.id, album, piece)) return;
  // What somebody else wrote is no command.
  const typed = message.forward_origin ? "" : (message.text ?? "");
  const command = parseCommand(bot, typed);
  if (command && runCommand(bot, command.name, command.rest, place)) return;

  const isGroup = message.chat.type !== "private";
  const isAddressed =
    String(message.reply_to_message?.from?.id) === bot.botId ||
    new RegExp(`@${bot.username}\\b`, "i").test(piece.text);
  if (isGroup && !isAddressed) return;
  if (!piece.text.trim() && !piece.file)
    throw new Failure(400, "I can take text, photos and files, but not that.");
  if (piece.text.length > MAX_TEXT)
    throw new Failure(413, "That message is too long. Send it as a file.");
  const speaker = isGroup ? nameOf(from) : undefined;
  bot.inbox.add({ place, from: from.id, speaker, pieces: [withContext(piece, message)], album });
  if (bot.inbox.isAsking(place.chat))
    bot.outbox.add(place, "A question above is still open. Press one of its buttons, or /stop.");
}

/**
 * @param {Bot} bot
 * @param {Message} message
 * @param {Place} place
 */
function edit(bot, message, place) {
  const piece = pieceOf(message);
  // A live location is edited all the time.
  if (!piece.text || piece.text.length > MAX_TEXT) return;
  if (bot.inbox.edit(place.chat, withContext(piece, message))) return;
  if (message.chat.type === "private")
    throw new Failure(409, "I had read that before your edit. To have it count, send it anew.");
}

/**
 * @param {Message} message
 * @returns {Piece}
 */
function pieceOf(message) {
  const text = message.text ?? message.caption ?? "";
  if (typeof text !== "string") throw new Error("its text is no text");
  const origin = message.forward_origin && text ? "[Forwarded]\n" : "";
  const whole = origin + toUSVString(text);
  return { message: Number(message.message_id), text: whole, file: fileOf(message) };
}

/**
 * Adds what the sender sees and the model would not: links' addresses, and the message replied to.
 * @param {Piece} piece
 * @param {Message} message
 * @returns {Piece}
 */
function withContext(piece, { entities, caption_entities, reply_to_message: earlier, quote }) {
  const links = (entities ?? caption_entities ?? []).flatMap((it) =>
    it.type === "text_link" ? [`[Link: ${it.url}]`] : [],
  );
  const quoted = quote?.text ?? earlier?.text ?? earlier?.caption;
  const notes = [...links, ...(quoted ? [`[In reply to this message:]\n${quoted}`] : [])];
  const more = toUSVString(notes.join("\n").slice(0, MAX_TEXT));
  const text = more ? `${piece.text}\n\n${more}` : piece.text;
  return { ...piece, text, file: piece.file ?? (earlier && fileOf(earlier)) };
}

/**
 * @param {Message} message
 * @returns {Attachment | undefined}
 */
function fileOf({ photo, document, video, audio, voice, video_note }) {
  /** @type {[{ file_id: string, file_name?: string, file_size?: number } | undefined, string][]} */
  const kinds = [
    // The largest size is the last.
    [photo?.at(-1), "photo.jpg"],
    [document, "file"],
    [video ?? video_note, "video.mp4"],
    [audio, "audio.mp3"],
    [voice, "voice.ogg"],
  ];
  const [file, name] = kinds.find(([it]) => it) ?? [];
  if (!file) return undefined;
  return { id: file.file_id, name: String(file.file_name ?? name), bytes: file.file_size ?? 0 };
}
