// The box in which a message is written, and the buttons around it.

import { useLayoutEffect, useRef } from "preact/hooks";
import { fileSize } from "../core/format.js";
import { useClickPause } from "../core/hooks.js";
import { html } from "../core/html.js";
import { send } from "../core/socket.js";
import { useStore } from "../core/store.js";
import { call, endCall, startCall } from "../media/call.js";
import { toggleVideo, video } from "../media/video.js";
import { Icon, IconButton } from "../ui/icon.js";
import { Problem } from "../ui/page.js";
import { toast } from "../ui/toasts.js";
import { sendDraft } from "./sending.js";
import { chat, openDraft } from "./state.js";

/** @import { Mode, Overview } from "../../protocol.js" */

const UNSHOWN_IMAGE = /\.(hei[cf]|avif|tiff?|bmp|dng)$/i;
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
  for (const { name } of files.filter(({ name }) => UNSHOWN_IMAGE.test(name)))
    toast(
      `The model cannot see ${name}, and gets only its path. Save it as JPEG or PNG first.`,
      true,
    );
  const draft = openDraft();
  draft.set({ files: [...draft.value.files, ...files.filter(({ size }) => size <= limit)] });
}

/** @param {{ agent?: Overview }} props */
export function Composer({ agent }) {
  const { id, status } = useStore(chat);
  const draft = openDraft();
  const { text, files, isSending, uploaded, error } = useStore(draft);
  const isEmpty = !text.trim() && files.length === 0;
  // Stop takes the place of Send.
  const stopPause = useClickPause(status.isBusy && isEmpty);
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));

  useLayoutEffect(focusMessage, [id]);
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    sendDraft();
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey && hasKeyboard) submit(event);
  };
  /** @param {ClipboardEvent} event */
  const onPaste = (event) => {
    // Copied cells and paragraphs come with a picture of themselves.
    if (!event.clipboardData?.files.length || event.clipboardData.types.includes("text/plain"))
      return;
    event.preventDefault();
    attach([...event.clipboardData.files], agent);
  };
  /** @param {File} file */
  const remove = (file) => draft.set({ files: files.filter((it) => it !== file) });

  return html`
    <div class="column composer-area">
      <${Problem} text=${error} />
      <form class="composer" onSubmit=${submit}>
        ${
          files.length > 0 &&
          html`
            <ul class="chips" aria-label="Attachments">
              ${files.map((file) => html`<${Chip} file=${file} onRemove=${isSending ? undefined : remove} />`)}
            </ul>
            ${
              isSending &&
              html`
                <div class="uploading hint">
                  Uploading… ${Math.floor(uploaded * 100)}%
                  <progress aria-label="Uploading" value=${uploaded} />
                </div>
              `
            }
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
          <span class="grow" />
          <${TalkButton} agent=${agent} />
          ${
            status.isBusy &&
            html`
              <${IconButton}
                icon="stop"
                kind="round solid ${stopPause}"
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
                disabled=${isEmpty || !id}
                aria-busy=${isSending}
              />
            `
          }
        </div>
      </form>
    </div>
  `;
}

/** @param {{ file: File, onRemove?: (file: File) => void }} props */
const Chip = ({ file, onRemove }) => html`
  <li>
    <${Icon} name="file" />
    <span class="clip">${file.name}</span>
    <span class="hint">${fileSize(file.size)}</span>
    <${IconButton}
      icon="close"
      label="Remove ${file.name}"
      disabled=${!onRemove}
      onClick=${() => onRemove?.(file)}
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
