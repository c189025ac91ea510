// Telegram's Bot API as its documentation describes it, with what telegram-test-api lacks: long
// polls, offsets, files, limits and errors.

import { createServer } from "node:http";
import { until } from "../support/machine.mjs";
import { listen } from "../support/servers.mjs";

export const TOKEN = "4242:first-secret-0123456789";
export const OWNER = { id: 1001, first_name: "Olga", username: "olga" };
export const GUEST = { id: 2002, first_name: "Gus", username: "Gus_G" };
export const STRANGER = { id: 3003, first_name: "Sam" };
export const GROUP = { id: -500, type: "supergroup", title: "Friends" };

export const refusal = (error_code, description, parameters) => ({
  ok: false,
  error_code,
  description,
  parameters,
});

function readForm(bytes, type) {
  const fields = {};
  for (const part of bytes.toString("latin1").split(`--${type.split("boundary=")[1]}`)) {
    const [, name, file, content] =
      /name="([^"]+)"(?:;\s*filename=([^\r]+))?.*?\r\n\r\n(.*)\r\n$/s.exec(part) ?? [];
    if (file) fields.file = { name: file, bytes: Buffer.from(content, "latin1") };
    else if (name) fields[name] = content;
  }
  return fields;
}

function faultOf({ text, entities = [], reply_markup }) {
  if (!text?.trim()) return "message text is empty";
  if (text.length > 4096) return "message is too long";
  if (/\p{Cs}/u.test(text)) return "strings must be encoded in UTF-8";
  if (entities.some((it) => it.offset < 0 || it.length < 1 || it.offset + it.length > text.length))
    return "an entity lies outside the text";
  const buttons = reply_markup?.inline_keyboard.flat() ?? [];
  if (buttons.some((it) => Buffer.byteLength(it.callback_data) > 64)) return "BUTTON_DATA_INVALID";
}

/** `intercept(method, fields)` may give a reply, `"drop"` to cut the connection, or a promise. */
export async function serveTelegram(t) {
  const [files, toasts] = [new Map(), new Map()];
  let [lastId, poll] = [100, undefined];
  const telegram = {
    token: TOKEN,
    intercept: () => {},
    updates: [],
    /** The bot's messages. */
    sent: [],
    calls: [],
    count: (method) => telegram.calls.filter((it) => it === method).length,
    texts: (chat) => telegram.sent.filter((it) => it.chat === chat.id).map((it) => it.text),

    /** All in one poll. */
    push(...updates) {
      telegram.updates.push(...updates.map((it) => ({ update_id: ++lastId, ...it })));
      poll?.(true);
    },
    message: (from, text, more) => ({
      message_id: ++lastId,
      from,
      chat: { id: from.id, type: "private" },
      text,
      ...more,
    }),
    write(from, text, more) {
      const message = telegram.message(from, text, more);
      telegram.push({ message });
      return message;
    },
    file(content, more) {
      const file_id = `file${++lastId}`;
      files.set(file_id, Buffer.from(content));
      return { file_id, file_size: files.get(file_id).length, ...more };
    },
    /** The first message to that chat which fits and has not been taken before. */
    async next(chat, pattern = /^/) {
      const find = () =>
        telegram.sent.find((it) => it.chat === chat.id && !it.isTaken && pattern.test(it.text));
      await until(find).catch(() => {
        throw new Error(`No ${pattern} among ${JSON.stringify(telegram.texts(chat))}`);
      });
      return Object.assign(find(), { isTaken: true });
    },
    async ask(from, text, more) {
      telegram.write(from, text, more);
      return (await telegram.next(more?.chat ?? from)).text;
    },
    /** Gives what the person is shown. */
    async press(from, { chat, message_id, buttons }, label) {
      const [id, data] = [`${++lastId}`, buttons.find((it) => it.text === label).callback_data];
      telegram.push({
        callback_query: { id, from, data, message: { message_id, chat: { id: chat } } },
      });
      await until(() => toasts.has(id));
      return toasts.get(id);
    },
  };

  const ok = (result) => ({ ok: true, result });
  function keep(method, { chat_id, reply_markup, text = "", ...rest }) {
    const buttons = reply_markup?.inline_keyboard.flat();
    const message_id = ++lastId;
    telegram.sent.push({ method, chat: Number(chat_id), message_id, text, buttons, ...rest });
    return ok({ message_id });
  }
  const upload = (method, limit) => (fields) =>
    fields.file.bytes.length > limit
      ? refusal(413, "Request Entity Too Large")
      : keep(method, fields);
  const methods = {
    getMe: () => ok({ id: 4242, is_bot: true, username: "helper_bot" }),
    async getUpdates({ offset = 0, timeout }) {
      poll?.(false);
      telegram.updates = telegram.updates.filter((it) => it.update_id >= offset);
      if (telegram.updates.length === 0 && timeout > 0) {
        const isOurs = await new Promise((resolve) => {
          poll = resolve;
        });
        if (!isOurs) return refusal(409, "Conflict: terminated by other getUpdates request");
      }
      return ok(telegram.updates.slice(0, 100));
    },
    sendMessage: (fields) =>
      faultOf(fields)
        ? refusal(400, `Bad Request: ${faultOf(fields)}`)
        : keep("sendMessage", fields),
    sendPhoto: upload("sendPhoto", 10 << 20),
    sendDocument: upload("sendDocument", 50 << 20),
    sendChatAction: () => ok(true),
    getFile: ({ file_id }) =>
      files.get(file_id)?.length <= 20 << 20
        ? ok({ file_id, file_path: `documents/${file_id}` })
        : refusal(400, "Bad Request: file is too big"),
    answerCallbackQuery: ({ callback_query_id, text }) => ok(!!toasts.set(callback_query_id, text)),
    editMessageReplyMarkup({ message_id, reply_markup }) {
      const message = telegram.sent.find((it) => it.message_id === message_id);
      message.verdict = reply_markup.inline_keyboard[0][0].text;
      return ok(true);
    },
  };

  const server = createServer(async (request, response) => {
    const pieces = [];
    try {
      for await (const piece of request) pieces.push(piece);
    } catch {
      // The bot was killed in the middle of its request.
      return;
    }
    const [, isFile, token, method] = /^(\/file)?\/bot([^/]+)\/(.*)/.exec(request.url);
    const [bytes, type = ""] = [Buffer.concat(pieces), request.headers["content-type"]];
    const isForm = type.startsWith("multipart/");
    const fields = isForm ? readForm(bytes, type) : JSON.parse(String(bytes) || "{}");
    telegram.calls.push(method);
    let reply = token === telegram.token ? undefined : refusal(401, "Unauthorized");
    reply ??= await telegram.intercept(method, fields);
    if (reply === "drop") return response.destroy();
    if (typeof reply === "string") return response.writeHead(502).end(reply);
    if (isFile && !reply) return response.end(files.get(method.split("/")[1]));
    reply ??= await methods[method](fields);
    response.writeHead(reply.error_code ?? 200, { "content-type": "application/json" });
    response.end(JSON.stringify(reply));
  });
  // An idle connection that closed just as it is used again would be a fault that no test asked for.
  server.keepAliveTimeout = 0;
  const port = await listen(t, server);
  return Object.assign(telegram, { url: `http://127.0.0.1:${port}` });
}
