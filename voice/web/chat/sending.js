// Sends a draft to the chat that was open when the user sent it, wherever they go meanwhile.

import { messageOf, UNREACHABLE, upload, withQuery } from "../core/api.js";
import { on, send } from "../core/socket.js";
import { toast } from "../ui/toasts.js";
import { chat, openDraft } from "./state.js";

/** @import { Draft } from "./drafts.js" */

/** Well inside the socket's limit, in any script. */
const MAX_MESSAGE_CHARS = 500_000;
const MAX_FILES = 100;

/** @type {WeakMap<File, string>} So that a second try does not save a file twice. */
const savedAs = new WeakMap();
let lastReceipt = 0;

export async function sendDraft() {
  const [{ id }, draft] = [chat.value, openDraft()];
  const { text, files, isSending } = draft.value;
  if (!id || isSending || (!text.trim() && files.length === 0)) return;
  draft.set({ isSending: true, uploaded: 0, error: "" });
  try {
    if (text.length > MAX_MESSAGE_CHARS)
      throw new Error("A message may have 500,000 characters. Attach this text as a file.");
    if (files.length > MAX_FILES) throw new Error(`A message may have ${MAX_FILES} files.`);
    await deliver(id, text, await uploadAll(files, draft));
    // What was added meanwhile stays.
    const now = draft.value;
    draft.set({
      text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text,
      files: now.files.filter((file) => !files.includes(file)),
      isSending: false,
    });
  } catch (error) {
    draft.set({ isSending: false, error: messageOf(error) });
    if (draft !== openDraft() || !document.getElementById("message"))
      toast(`A message was not sent, and is still a draft in its chat. ${messageOf(error)}`, true);
  }
}

/**
 * @param {File[]} files
 * @param {Draft} draft
 */
async function uploadAll(files, draft) {
  const total = files.reduce((sum, { size }) => sum + size, 0) || 1;
  const paths = [];
  let done = 0;
  for (const file of files) {
    const report = (/** @type {number} */ bytes) => draft.set({ uploaded: (done + bytes) / total });
    const address = withQuery("uploads", { name: file.name });
    const path = savedAs.get(file) ?? (await upload(address, file, report)).path;
    savedAs.set(file, path);
    paths.push(path);
    done += file.size;
  }
  return paths;
}

/**
 * Resolves once the server has the message, so that the draft is cleared no sooner.
 * @param {string} id
 * @param {string} text
 * @param {string[]} files
 * @returns {Promise<void>}
 */
function deliver(id, text, files) {
  const receipt = ++lastReceipt;
  return new Promise((resolve, reject) => {
    if (!send({ type: "text", chat: id, text, files, receipt })) throw new Error(UNREACHABLE);
    const listeners = [
      on("receipt", (answer) => answer.receipt === receipt && settle(answer.error)),
      on("disconnected", () => settle("The connection was lost. Check whether the message came.")),
    ];
    /** @param {string} [error] */
    function settle(error) {
      for (const stop of listeners) stop();
      if (error) reject(new Error(error));
      else resolve();
    }
  });
}
