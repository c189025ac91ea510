// A run as the AI SDK's UI message stream, which its `useChat` reads.

const { CONNECTION } = require("./query.js");

/**
 * @import { GCMessage, PendingCall } from "../../index"
 * @typedef {InstanceType<typeof import("./session.js").Connection>} Connection
 */

/** A reader that is this far behind is taken for gone. */
const MAX_UNREAD_BYTES = 8 << 20;
const HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache",
  "x-vercel-ai-ui-message-stream": "v1",
  "x-accel-buffering": "no",
};

/**
 * @param {(chunk: object) => void} send
 * @param {Set<string>} denied The calls that the user has just refused.
 */
function createTranslator(send, denied) {
  /** @type {{ type: string, id: string } | undefined} */
  let part;
  let parts = 0;
  /** `"answered"`: its reply is whole, and its calls may follow. */
  let step = /** @type {"none" | "streaming" | "answered"} */ ("none");
  const endPart = () => {
    if (part) send({ type: `${part.type}-end`, id: part.id });
    part = undefined;
  };
  const endStep = () => {
    endPart();
    if (step !== "none") send({ type: "finish-step" });
    step = "none";
  };
  const startStep = () => {
    if (step === "streaming") return;
    endStep();
    send({ type: "start-step" });
    step = "streaming";
  };
  /** @type {(type: string, delta: string) => void} */
  const write = (type, delta) => {
    startStep();
    if (part?.type !== type) {
      endPart();
      part = { type, id: String(++parts) };
      send({ type: `${type}-start`, id: part.id });
    }
    send({ type: `${type}-delta`, id: part.id, delta });
  };
  /** @param {GCMessage} message */
  function translate(message) {
    if (message.type === "delta") {
      write(message.deltaType === "text" ? "text" : "reasoning", message.content);
    } else if (message.type === "assistant") {
      // An answer that is sent again has no deltas.
      if (step !== "streaming" && message.content) write("text", message.content);
      startStep();
      endPart();
      step = "answered";
    } else if (message.type === "tool_use") {
      const { toolCallId, toolName, args: input } = message;
      send({
        type: "tool-input-available",
        toolCallId,
        toolName,
        input,
        dynamic: true,
        providerExecuted: true,
      });
    } else if (message.type === "tool_result") {
      const { toolCallId, content } = message;
      if (denied.has(toolCallId)) send({ type: "tool-output-denied", toolCallId });
      else if (message.isError)
        send({ type: "tool-output-error", toolCallId, errorText: content, dynamic: true });
      else send({ type: "tool-output-available", toolCallId, output: content, dynamic: true });
    } else if (message.type !== "system") {
      // The browser has the user's own messages.
    } else if (["retry", "fallback"].includes(message.subtype) && step === "streaming") {
      part = undefined;
      send({ type: "reset-step" });
    } else if (message.subtype === "error" || message.subtype === "hook_blocked") {
      endPart();
      // The message is for the operator, and may name the server's files and settings.
      send({
        type: "error",
        errorText: `The agent could not answer (${message.errorKind ?? "blocked"}).`,
      });
    } else if (message.subtype === "session_end") {
      for (const { toolCallId } of /** @type {PendingCall[]} */ (message.metadata?.pending ?? []))
        send({ type: "tool-approval-request", approvalId: toolCallId, toolCallId });
    }
  }
  return { translate, endStep };
}

/**
 * @param {Connection} connection It is aborted if the reader leaves.
 * @param {Set<string>} [denied]
 */
function respond(connection, denied = new Set()) {
  const encoder = new TextEncoder();
  let isOpen = true;
  const leave = () => {
    isOpen = false;
    connection.abort();
  };
  const body = new ReadableStream(
    {
      start(controller) {
        /** @param {object | string} chunk */
        const send = (chunk) => {
          if (!isOpen) return;
          const text = typeof chunk === "string" ? chunk : JSON.stringify(chunk);
          if ((controller.desiredSize ?? 0) > 0)
            return controller.enqueue(encoder.encode(`data: ${text}\n\n`));
          leave();
          controller.error(new Error("The response was not read, so its run was stopped"));
        };
        const { translate, endStep } = createTranslator(send, denied);
        send({ type: "start" });
        connection.feed.divert(translate);
        connection.feed.closed.then(() => {
          endStep();
          send({ type: connection.isAborted ? "abort" : "finish" });
          send("[DONE]");
          if (isOpen) controller.close();
        });
      },
      cancel: leave,
    },
    { highWaterMark: MAX_UNREAD_BYTES, size: (bytes) => bytes?.length ?? 0 },
  );
  return new Response(body, { headers: HEADERS });
}

/** @type {typeof import("../../index").toChatResponse} */
function toChatResponse(query) {
  const connection = Object(query)[CONNECTION];
  if (!connection) throw new TypeError("toChatResponse takes what query() returns");
  return respond(connection);
}

module.exports = { respond, toChatResponse };
