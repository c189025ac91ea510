// The socket to the server, which comes back by itself.

import { api } from "./api.js";
import { KEY } from "./key.js";
import { Store } from "./store.js";

/**
 * @import { FromPage, ToPage } from "../../protocol.js"
 * @typedef {ToPage | { type: "connected" } | { type: "disconnected" }} Event
 */

const LONGEST_WAIT_MS = 5000;

export const connection = new Store({ isLost: false });
const events = new EventTarget();
/** @type {WebSocket | undefined} */
let socket;

/** @param {Event} detail */
const emit = (detail) => events.dispatchEvent(new CustomEvent(detail.type, { detail }));

/**
 * @template {Event["type"]} T
 * @param {T} type
 * @param {(event: Extract<Event, { type: T }>) => void} handle
 * @returns {() => void} Stops listening.
 */
export function on(type, handle) {
  /** @type {EventListener} */
  const listener = (event) => handle(/** @type {CustomEvent} */ (event).detail);
  events.addEventListener(type, listener);
  return () => events.removeEventListener(type, listener);
}

/** Has every page read its files again. */
export const reload = () => emit({ type: "files_changed" });

/**
 * @param {FromPage} message
 * @returns {boolean} Whether there was a connection to take it.
 */
export function send(message) {
  if (socket?.readyState !== WebSocket.OPEN) return false;
  socket.send(JSON.stringify(message));
  return true;
}

export function connect(waitMs = 200) {
  let nextWaitMs = waitMs;
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/socket`, ["gitagent", KEY]);
  socket.onmessage = ({ data }) => emit(JSON.parse(data));
  socket.onopen = () => {
    nextWaitMs = 200;
    const wasLost = connection.value.isLost;
    connection.set({ isLost: false });
    emit({ type: "connected" });
    if (!wasLost) return;
    for (const part of /** @type {const} */ (["files", "chats", "runs", "telegram"]))
      emit({ type: `${part}_changed` });
  };
  socket.onclose = () => {
    connection.set({ isLost: true });
    emit({ type: "disconnected" });
    // A socket does not say why it was refused. A request does, and leads to the sign-in page.
    api("GET", "workflows/waiting").catch(() => {});
    setTimeout(() => connect(Math.min(nextWaitMs * 2, LONGEST_WAIT_MS)), nextWaitMs);
  };
}
