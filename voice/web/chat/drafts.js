// What is typed and attached but not sent. Each chat has its own, which outlasts a reload.

import { UNREACHABLE } from "../core/api.js";
import { on } from "../core/socket.js";
import { Store } from "../core/store.js";
import { loadFiles, storeFiles } from "./stored-files.js";

/**
 * @typedef {Store<{ text: string, files: File[], isSending: boolean, uploaded: number, error: string }>} Draft
 *   `uploaded` is the share of the files' bytes that the server has, from 0 to 1.
 */

/** @type {Map<string | null, Draft>} By chat. Null is a chat that has nothing in it yet. */
const drafts = new Map();

/** @param {string | null} chat */
const storageKey = (chat) => (chat ? `gitagent-draft-${chat}` : "gitagent-draft");

/** @param {string | null} chat */
export function draftOf(chat) {
  const known = drafts.get(chat);
  if (known) return known;
  /** @type {Draft["value"]} */
  const start = {
    text: sessionStorage.getItem(storageKey(chat)) ?? "",
    files: [],
    isSending: false,
    uploaded: 0,
    error: "",
  };
  const draft = new Store(start);
  let { files } = start;
  draft.subscribe((now) => {
    store(draft, now.files !== files);
    files = now.files;
  });
  loadFiles(storageKey(chat)).then((kept) => {
    if (kept.length > 0 && draft.value.files === start.files) draft.set({ files: kept });
  });
  on("connected", () => draft.value.error.includes(UNREACHABLE) && draft.set({ error: "" }));
  drafts.set(chat, draft);
  return draft;
}

/**
 * A new chat has got its first row, and takes its draft along.
 * @param {string} chat
 */
export function adoptDraft(chat) {
  const draft = draftOf(null);
  drafts.delete(null);
  sessionStorage.removeItem(storageKey(null));
  storeFiles(storageKey(null), []);
  drafts.set(chat, draft);
  store(draft, true);
}

/** @type {(draft: Draft, withFiles: boolean) => void} */
function store(draft, withFiles) {
  for (const [chat, known] of drafts) {
    if (known !== draft) continue;
    if (withFiles) storeFiles(storageKey(chat), draft.value.files);
    sessionStorage.removeItem(storageKey(chat));
    try {
      if (draft.value.text) sessionStorage.setItem(storageKey(chat), draft.value.text);
    } catch {
      // The storage is full. The text is still in the page.
    }
  }
}
