// The open chat, kept in step with the server and with the address.

import { goTo, renameRoute, route } from "../core/route.js";
import { on, send } from "../core/socket.js";
import { Store } from "../core/store.js";
import { toast } from "../ui/toasts.js";
import { adoptDraft, draftOf } from "./drafts.js";

/** @import { ChatStatus, Item } from "../../protocol.js" */

export const chat = new Store({
  /** Empty until the server has sent the chat. */
  id: "",
  items: /** @type {Item[]} */ ([]),
  status: /** @type {ChatStatus} */ ({
    isBusy: false,
    mode: "auto",
    costUsd: 0,
    costUnknown: false,
    jobs: [],
  }),
});

/** @type {string | null} What was last asked for. Null is a new chat. */
let wanted = null;
/** The id of the open chat, while it has nothing in it. */
let blank = "";

export const openDraft = () => draftOf(wanted);

/** @param {string} name Goes to the chat, with this command before what is typed there. */
export function draftCommand(name) {
  const draft = openDraft();
  draft.set({ text: `/${name} ${draft.value.text}` });
  goTo("chat");
}

/** @param {string | null} id */
function open(id) {
  wanted = id;
  blank = "";
  chat.set({ id: "", items: [], status: { ...chat.value.status, wasRewound: false } });
  send({ type: "open", chat: id });
}

/** A chat that was rewound to its start has no rows, and is still that chat. */
const hasBegun = () => chat.value.items.length > 0 || chat.value.status.wasRewound === true;

export function startChat() {
  goTo("chat");
  if (hasBegun()) open(null);
}

/** A chat gets an address once it has something in it. */
function keepAddress() {
  const { id } = chat.value;
  const { page, rest } = route.value;
  if (!id) return;
  if (id === blank && hasBegun()) adoptDraft(id);
  blank = hasBegun() ? "" : id;
  wanted = hasBegun() ? id : null;
  if (page === "chat" && rest !== (wanted ?? "")) renameRoute("chat", wanted ?? "");
}

/** @param {(items: Item[]) => Item[]} change */
const changeItems = (change) => chat.set({ items: change(chat.value.items) });

export function followChats() {
  if (route.value.page === "chat") wanted = route.value.rest || null;
  route.subscribe(({ page, rest }) => {
    if (page === "chat" && rest && rest !== wanted) open(rest);
    else queueMicrotask(keepAddress);
  });
  chat.subscribe(keepAddress);

  // A chat with nothing in it may still have its folder and its model chosen.
  const hasChoices = () => ["folder", "model", "effort"].some((key) => key in chat.value.status);
  on("connected", () => send({ type: "open", chat: wanted ?? ((hasChoices() && blank) || null) }));
  on("chat", ({ chat: id, items, status }) => chat.set({ id, items, status }));
  on("status", ({ status }) => chat.set({ status }));
  on("remove", ({ item }) => changeItems((items) => items.filter(({ id }) => id !== item)));
  on("item", ({ item }) =>
    changeItems((items) => {
      const at = items.findLastIndex(({ id }) => id === item.id);
      return at < 0 ? [...items, item] : items.with(at, item);
    }),
  );
  on("delta", ({ item, field, text }) =>
    changeItems((items) =>
      items.map((it) =>
        it.id === item && it.kind === "reply" ? { ...it, [field]: it[field] + text } : it,
      ),
    ),
  );
  on("chat_deleted", ({ chat: id }) => id === chat.value.id && open(null));
  on("error", ({ message }) => toast(message, true));
}
