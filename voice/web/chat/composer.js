// The box in which a message is written, and the buttons around it.

import { useLayoutEffect, useRef } from "preact/hooks";
import { api, withQuery } from "../core/api.js";
import { fileSize } from "../core/format.js";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { send } from "../core/socket.js";
import { useStore } from "../core/store.js";
import { call, endCall, startCall } from "../media/call.js";
import { toggleVideo, video } from "../media/video.js";
import { Icon, IconButton } from "../ui/icon.js";
import { Problem } from "../ui/page.js";
import { toast } from "../ui/toasts.js";
import { chat, draft, sendMessage } from "./state.js";

/** @import { Mode, Overview } from "../../protocol.js" */

/** Well inside the socket's limit, in any script. */
const MAX_MESSAGE_CHARS = 500_000;
const MAX_FILES = 100;
const hasKeyboard = matchMedia("(pointer: coarse)").matches === false;

/** On a phone this would cover the chat with the keyboard. */
export function focusMessage() {
  if (hasKeyboard) document.getElementById("message")?.focus();
}

/** @type {Record<Mode, string>} */
const MODES = {
  auto: "Agent's rules",
  ask: "Ask first",
  plan: "Read only",
  acceptEdits: "Accept edits",
  bypassPermissions: "Never ask",
};

/**
 * @param {File[]} files
 * @param {Overview} [agent]
 */
export function attach(files, agent) {
  const limit = agent?.maxFileBytes ?? Infinity;
  for (const { name } of files.filter(({ size }) => size > limit))
    toast(
      `${name} is larger than the limit of ${fileSize(limit)}. GITAGENT_MAX_FILE_BYTES sets it.`,
      true,
    );
  draft.set({ files: [...draft.value.files, ...files.filter(({ size }) => size <= limit)] });
}

/** @type {WeakMap<File, string>} So that a second try does not save a file twice. */
const uploaded = new WeakMap();

/** @param {File} file */
async function upload(file) {
  /** @type {string} */
  const path =
    uploaded.get(file) ?? (await api("POST", withQuery("uploads", { name: file.name }), file)).path;
  uploaded.set(file, path);
  return path;
}

async function sendDraft() {
  const { text, files } = draft.value;
  if (!text.trim() && files.length === 0) return;
  if (text.length > MAX_MESSAGE_CHARS)
    throw new Error("A message may have 500,000 characters. Attach this text as a file.");
  if (files.length > MAX_FILES) throw new Error(`A message may have ${MAX_FILES} files.`);
  if (!(await sendMessage(text, await Promise.all(files.map(upload))))) return;
  // What was added meanwhile stays.
  const now = draft.value;
  draft.set({
    text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text,
    files: now.files.filter((file) => !files.includes(file)),
  });
}

/** @param {{ agent?: Overview }} props */
export function Composer({ agent }) {
  const { text, files } = useStore(draft);
  const { id, status } = useStore(chat);
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const sending = useAction();

  useLayoutEffect(focusMessage, [id]);
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    sending.run(sendDraft);
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey && hasKeyboard) submit(event);
    if (event.key === "Escape") send({ type: "stop" });
  };
  /** @param {ClipboardEvent} event */
  const onPaste = (event) => {
    // Copied cells and paragraphs come with a picture of themselves.
    if (!event.clipboardData?.files.length || event.clipboardData.types.includes("text/plain"))
      return;
    event.preventDefault();
    attach([...event.clipboardData.files], agent);
  };
  const isEmpty = !text.trim() && files.length === 0;

  return html`
    <div class="column composer-area">
      <${Problem} text=${sending.error} />
      <form class="composer" onSubmit=${submit}>
        ${
          files.length > 0 &&
          html`
            <ul class="chips" aria-label="Attachments">
              ${files.map((file) => html`<${Chip} file=${file} />`)}
            </ul>
          `
        }
        <textarea
          id="message"
          ref=${box}
          rows="1"
          aria-label="Message"
          placeholder="Message ${agent?.name ?? "the agent"}"
          value=${text}
          onInput=${() => draft.set({ text: box.current?.value })}
          onKeyDown=${onKeyDown}
          onPaste=${onPaste}
        />
        <div class="composer-tools">
          <${Inputs} agent=${agent} />
          <${ModeChoice} ...${status} />
          ${
            status.costUsd > 0 &&
            html`
              <span class="hint cost" title="What this chat has cost, without voice">
                $${status.costUsd.toFixed(status.costUsd < 1 ? 4 : 2)}
              </span>
            `
          }
          <span class="grow" />
          <${TalkButton} agent=${agent} />
          ${
            status.isBusy &&
            html`
              <${IconButton}
                icon="stop"
                kind="round solid"
                label="Stop"
                onClick=${() => send({ type: "stop" })}
              />
            `
          }
          ${
            !(status.isBusy && isEmpty) &&
            html`
              <${IconButton}
                type="submit"
                icon="send"
                kind="round primary"
                label="Send"
                disabled=${isEmpty}
                aria-busy=${sending.isBusy}
              />
            `
          }
        </div>
      </form>
    </div>
  `;
}

/** @param {{ file: File }} props */
const Chip = ({ file }) => html`
  <li>
    <${Icon} name="file" />
    <span class="clip">${file.name}</span>
    <span class="hint">${fileSize(file.size)}</span>
    <${IconButton}
      icon="close"
      label="Remove ${file.name}"
      onClick=${() => draft.set({ files: draft.value.files.filter((it) => it !== file) })}
    />
  </li>
`;

/** @param {{ agent?: Overview }} props */
function Inputs({ agent }) {
  const { source } = useStore(video);
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  /** @param {{ currentTarget: HTMLInputElement }} event */
  const onPick = ({ currentTarget: input }) => {
    attach([...(input.files ?? [])], agent);
    input.value = "";
  };
  return html`
    <input type="file" multiple hidden ref=${picker} onChange=${onPick} />
    <${IconButton} icon="attach" label="Attach files" onClick=${() => picker.current?.click()} />
    <${IconButton}
      icon="camera"
      label="Camera"
      aria-pressed=${source === "camera"}
      onClick=${() => toggleVideo("camera")}
    />
    ${
      "getDisplayMedia" in (navigator.mediaDevices ?? {}) &&
      html`
        <${IconButton}
          icon="screen"
          label="Share the screen"
          aria-pressed=${source === "screen"}
          onClick=${() => toggleVideo("screen")}
        />
      `
    }
  `;
}

/** @param {import("../../protocol.js").ChatStatus} props */
const ModeChoice = ({ mode, isBusy }) => html`
  <select
    class="mode"
    aria-label="Approvals"
    title="When the agent asks before it changes something"
    value=${mode}
    disabled=${isBusy}
    onChange=${(/** @type {{ currentTarget: { value: Mode } }} */ event) => send({ type: "mode", mode: event.currentTarget.value })}
  >
    ${Object.entries(MODES).map(([value, label]) => html`<option value=${value}>${label}</option>`)}
  </select>
`;

/** @param {{ agent?: Overview }} props */
function TalkButton({ agent }) {
  const isOn = useStore(call).state !== "ended";
  const toggle = () => (isOn ? endCall() : agent && startCall(agent.voice));
  return html`
    <${IconButton}
      icon="microphone"
      kind="round outlined"
      label="Talk"
      aria-pressed=${isOn}
      disabled=${!agent}
      onClick=${toggle}
    />
  `;
}
