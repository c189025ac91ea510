// Answers the requests of the AI SDK's `useChat`. The browser sends the whole chat each time, but
// only its last message is believed: the rest comes from the session.

const { Connection } = require("./session.js");
const { agentOf } = require("./stored.js");
const { respond } = require("./ui-stream.js");

/** @import { GCImage, UIMessage } from "../../index" */

const MAX_BODY_BYTES = 64 << 20;

/** @param {Request} request */
async function readJson(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES)
      throw new Error(`it is over the limit of ${MAX_BODY_BYTES >> 20} MB`);
    chunks.push(chunk);
  }
  return JSON.parse(Buffer.concat(chunks).toString());
}

/** @param {UIMessage} message */
function promptOf({ id, parts }) {
  /** @type {GCImage[]} */
  const images = parts
    .filter((part) => part.type === "file")
    .map(({ url }) => {
      const [start, mimeType] = /^data:(image\/[\w.+-]+);base64,/.exec(url) ?? [];
      if (!start) throw new Error("a file must be an image, as a data URL");
      return { mimeType, data: url.slice(start.length) };
    });
  const texts = parts.filter((part) => part.type === "text").map((part) => part.text);
  return { promptId: id === undefined ? undefined : String(id), content: texts.join("\n"), images };
}

/** @param {Request} request */
async function readRequest(request) {
  const { id, messages, trigger, messageId } = await readJson(request);
  /** @type {UIMessage | undefined} */
  const last = Array.isArray(messages) ? messages.at(-1) : undefined;
  if (typeof id !== "string" || !id.trim() || !Array.isArray(last?.parts))
    throw new Error("it needs an id and messages");
  const answered = last.parts.filter((part) => part.state === "approval-responded");
  /** @type {NonNullable<import("../../index").SessionOptions["approvals"]>} */
  const approvals = Object.fromEntries(
    answered.map(({ toolCallId, approval: { approved, reason } }) => [
      toolCallId,
      approved === true ? { behavior: "allow" } : { behavior: "deny", message: reason },
    ]),
  );
  const prompt = last.role === "user" ? promptOf(last) : undefined;
  const replaces = prompt?.promptId && (trigger === "regenerate-message" || messageId === last.id);
  return { id, prompt, approvals, replaces };
}

/** @type {typeof import("../../index").chatResponse} */
async function chatResponse(request, options) {
  if (typeof options?.user !== "string")
    throw new TypeError("chatResponse needs a user, since the browser chooses the chat's id");
  const asked = await readRequest(request).catch((/** @type {Error} */ error) => error);
  if (asked instanceof Error)
    return new Response(`This is no request of useChat: ${asked.message}`, { status: 400 });
  const { id, prompt, approvals, replaces } = asked;
  /** @type {import("../../index").SessionOptions} */
  const asks = options.canUseTool
    ? {}
    : { askAbout: "required", canUseTool: () => ({ behavior: "defer" }) };
  const connection = new Connection({ ...options, ...asks, sessionId: id, resume: id, approvals });
  request.signal.addEventListener("abort", connection.abort);
  if (request.signal.aborted) connection.abort();
  async function answer() {
    if (replaces) {
      const { ids } = await connection.ask("listPrompts", "prompts");
      const number = ids.indexOf(prompt?.promptId ?? "") + 1;
      if (number > 0) await connection.ask({ dropPrompts: number }, "dropped");
    }
    const { refusal } = await connection.run(
      prompt ? { prompt: { prompt, echo: false } } : "continue",
    );
    connection.end(refusal?.message);
  }
  answer().catch((error) => connection.end(error.message));
  const denied = Object.keys(approvals).filter((call) => approvals[call].behavior === "deny");
  return respond(connection, new Set(denied));
}

/** @type {typeof import("../../index").getChatMessages} */
async function getChatMessages(id, options) {
  const handle = agentOf(options);
  const [stored, { pending = [] }] = await Promise.all([
    handle.sessionMessages(id),
    handle.session(id),
  ]);
  /** @type {UIMessage[]} */
  const chat = [];
  /** @type {Map<string, UIMessage["parts"][number]>} */
  const calls = new Map();
  for (const [index, message] of stored.entries()) {
    const role = message.type === "user" ? "user" : "assistant";
    if (role === "user" || chat.at(-1)?.role !== role)
      chat.push({
        id: (message.type === "user" && message.promptId) || `stored-${index}`,
        role,
        parts: [],
      });
    const { parts } = chat[chat.length - 1];
    if (message.type === "user") {
      for (const { mimeType, data } of message.images ?? [])
        parts.push({ type: "file", mediaType: mimeType, url: `data:${mimeType};base64,${data}` });
      parts.push({ type: "text", text: message.content });
    } else if (message.type === "assistant") {
      parts.push({ type: "step-start" });
      if (message.thinking) parts.push({ type: "reasoning", text: message.thinking });
      if (message.content) parts.push({ type: "text", text: message.content });
    } else if (message.type === "tool_use") {
      const { toolCallId, toolName, args: input } = message;
      const state = pending.some((call) => call.toolCallId === toolCallId)
        ? { state: "approval-requested", approval: { id: toolCallId } }
        : { state: "output-error", errorText: "It has no result." };
      const part = {
        type: "dynamic-tool",
        toolCallId,
        toolName,
        input,
        providerExecuted: true,
        ...state,
      };
      calls.set(toolCallId, part);
      parts.push(part);
    } else if (message.type === "tool_result") {
      const { content, isError } = message;
      const output = { state: "output-available", output: content, errorText: undefined };
      Object.assign(calls.get(message.toolCallId) ?? {}, isError ? { errorText: content } : output);
    }
  }
  return chat;
}

module.exports = { chatResponse, getChatMessages };
