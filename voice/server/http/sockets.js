// The pages' WebSockets.

import { STATUS_CODES } from "node:http";
import { WebSocketServer } from "ws";
import { Failure, messageOf } from "../failure.js";
import { parseMessage } from "./messages.js";
import { watchPulse } from "./pulse.js";

/**
 * @import { ToPage } from "../../protocol.js"
 * @import { WebSocket } from "ws"
 */

const MAX_MESSAGE_BYTES = 4 << 20;
/** A page that is this far behind is cut off. It gets the whole chat when it comes back. */
const MAX_UNSENT_BYTES = 64 << 20;
/** A sign-in also ends when its time is up, or on another server. */
const SIGN_IN_CHECK_MS = 5000;

export class Sockets {
  #server = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_MESSAGE_BYTES,
    handleProtocols: () => "gitagent",
  });
  /** @type {Map<WebSocket, import("node:http").IncomingMessage>} With the request that opened it. */
  #open = new Map();
  #checks = setInterval(() => this.dropSignedOut(), SIGN_IN_CHECK_MS).unref();
  #gate;
  #stringify;
  #greet;

  /**
   * @param {import("../access/gate.js").Gate} gate
   * @param {(message: unknown) => string} stringify Masks secrets.
   * @param {(send: (message: ToPage) => void) => import("../visitor.js").Visitor} greet
   */
  constructor(gate, stringify, greet) {
    this.#gate = gate;
    this.#stringify = stringify;
    this.#greet = greet;
  }

  /**
   * A page cannot set headers on a socket, so its key comes as the second subprotocol.
   * @param {import("node:http").IncomingMessage} request
   * @param {import("node:stream").Duplex} stream
   * @param {Buffer} head
   */
  upgrade = (request, stream, head) => {
    try {
      this.#gate.checkSource(request);
      if (!request.headers.origin) throw new Failure(403, "A socket needs an Origin.");
      this.#gate.checkKey(request, request.headers["sec-websocket-protocol"]?.split(/, */)[1]);
      if (request.url !== "/socket") throw new Failure(404, "The socket is at /socket.");
    } catch (error) {
      const status = error instanceof Failure ? error.status : 500;
      const reply = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\n\r\n`;
      stream.on("error", () => stream.destroy());
      stream.end(reply + messageOf(error), () => stream.destroy());
      return;
    }
    this.#server.handleUpgrade(request, stream, head, (socket) => this.#serve(socket, request));
  };

  /** @param {ToPage} message */
  broadcast(message) {
    for (const socket of this.#server.clients) this.#send(socket, message);
  }

  dropSignedOut() {
    for (const [socket, request] of this.#open)
      if (!this.#gate.hasCookie(request)) socket.terminate();
  }

  close() {
    clearInterval(this.#checks);
    for (const socket of this.#server.clients) socket.terminate();
    this.#server.close();
  }

  /**
   * @param {WebSocket} socket
   * @param {import("node:http").IncomingMessage} request
   */
  #serve(socket, request) {
    this.#open.set(socket, request);
    const visitor = this.#greet((message) => this.#send(socket, message));
    watchPulse(socket);
    socket.on("message", (data) => {
      if (!this.#gate.hasCookie(request)) return socket.terminate();
      try {
        visitor.hear(parseMessage(String(data)));
      } catch (error) {
        this.#send(socket, { type: "error", message: messageOf(error) });
      }
    });
    socket.on("error", (error) => console.warn(`A page's socket was closed: ${error.message}`));
    socket.on("close", () => {
      this.#open.delete(socket);
      visitor.leave();
    });
  }

  /**
   * @param {WebSocket} socket
   * @param {ToPage} message
   */
  #send(socket, message) {
    if (socket.bufferedAmount > MAX_UNSENT_BYTES) socket.terminate();
    else if (socket.readyState === socket.OPEN) socket.send(this.#stringify(message));
  }
}
