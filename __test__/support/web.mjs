// The web UI's server, and a client that signs in as its page does.

import { once } from "node:events";
import { request } from "node:http";
import { WebSocket } from "ws";
import { startVoiceServer } from "../../voice/server/index.js";
import { agent, until } from "./machine.mjs";
import { serveModel } from "./model.mjs";

process.env.BROWSER = "none";

/** A request to 127.0.0.1 with exactly these headers. */
export function ask(port, path, { method = "GET", headers, body, localAddress } = {}) {
  return new Promise((resolve, reject) => {
    const options = { host: "127.0.0.1", port, path, method, localAddress, agent: false };
    request({ ...options, headers: { host: `localhost:${port}`, ...headers } }, async (reply) => {
      let text = "";
      for await (const piece of reply.setEncoding("utf8")) text += piece;
      resolve({ status: reply.statusCode, headers: reply.headers, text });
    })
      .on("error", reject)
      .end(body);
  });
}

/** The two secrets of a reply that signs a browser in, as headers. */
export const credentials = ({ headers }) => ({
  cookie: headers["set-cookie"][0].split(";")[0],
  "x-gitagent-key": headers.location.split("=")[1],
});

/** Rejects with the status if the socket is refused. */
export async function openSocket(port, { "x-gitagent-key": key = "none", ...headers }) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/socket`, ["gitagent", key], {
    headers: { host: `localhost:${port}`, origin: `http://localhost:${port}`, ...headers },
  });
  await once(socket, "open");
  return socket;
}

/** Starts the server, and keeps what it prints out of the test's output. */
export async function start(t, options) {
  const printed = [];
  const { error } = console;
  console.error = (line) => printed.push(line);
  try {
    const defaults = { adapter: "openai-realtime", adapterConfig: { apiKey: "" }, port: 0 };
    const stop = await startVoiceServer({ ...defaults, ...options });
    t.after(stop);
    return { stop, printed, url: stop.url, port: Number(new URL(stop.url).port) };
  } finally {
    console.error = error;
  }
}

/** A server for an agent of these files, or in this folder, with a scripted model. */
export async function serveWeb(t, files = {}, script = [], options = {}) {
  const dir = typeof files === "string" ? files : agent(files);
  const { model, requests } = await serveModel(t, script);
  const server = await start(t, { agentDir: dir, model, ...options });
  return { ...server, dir, model, requests, ...(await signIn(server.url)) };
}

export async function signIn(launchUrl) {
  const { port, search } = new URL(launchUrl);
  const headers = credentials(await ask(port, `/${search}`));

  /** Gives the reply's JSON, with the `status` if that is not 200. */
  async function api(method, path, fields = {}) {
    const isQuery = method === "GET";
    const body = isQuery ? undefined : JSON.stringify(fields);
    const type = body && {
      "content-type": "application/json",
      "content-length": Buffer.byteLength(body),
    };
    const { status, text } = await ask(
      port,
      `/api/${path}?${new URLSearchParams(isQuery ? fields : {})}`,
      {
        method,
        body,
        headers: { ...headers, ...type },
      },
    );
    return status === 200 ? JSON.parse(text) : { status, ...JSON.parse(text) };
  }
  const visit = async (id = null) => openChat(await openSocket(port, headers), id);
  return { headers, api, visit };
}

/** Follows a chat as the page does. */
async function openChat(socket, id) {
  const items = new Map();
  const chat = {
    socket,
    heard: [],
    send: (message) => socket.send(JSON.stringify(message)),
    all: (kind) => [...items.values()].filter((item) => !kind || item.kind === kind),
    of: (type) => chat.heard.filter((message) => message.type === type),
    type: (text, files = []) => chat.send({ type: "text", text, files }),
    /** Types, and waits until the agent has nothing more to do. */
    async ask(text, files) {
      const before = chat.of("status").length;
      chat.type(text, files);
      await until(
        () =>
          chat
            .of("status")
            .slice(before)
            .some(({ status }) => status.isBusy) && !chat.status.isBusy,
      );
    },
    async find(kind, fits = () => true) {
      return until(() => chat.all(kind).find(fits));
    },
    idle: () => until(() => !chat.status.isBusy),
  };
  socket.on("message", (data) => {
    const message = JSON.parse(data);
    chat.heard.push(JSON.parse(data));
    chat.id = message.chat ?? chat.id;
    chat.status = message.status ?? chat.status;
    if (message.type === "chat") items.clear();
    for (const item of message.items ?? []) items.set(item.id, item);
    if (message.type === "item") items.set(message.item.id, message.item);
    if (message.type === "remove") items.delete(message.item);
    if (message.type === "delta") items.get(message.item)[message.field] += message.text;
  });
  chat.send({ type: "open", chat: id });
  await until(() => chat.id);
  return chat;
}
