// What can be done with one of the user's messages: send it again, go back to it, or edit it.

import { api, withQuery } from "../core/api.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { goTo } from "../core/route.js";
import { send } from "../core/socket.js";
import { Dialog, DialogButton, Field } from "../ui/form.js";
import { whenLoaded } from "../ui/page.js";
import { toast } from "../ui/toasts.js";
import { chat, openDraft } from "./state.js";

/**
 * @import { RewindPlan, Rewound } from "@open-gitagent/gitagent"
 * @import { Prompt } from "../../protocol.js"
 */

const ACTIONS = {
  restore: "Restored",
  delete: "Deleted",
  create: "Created",
  merge: "Merged with later edits",
};
/** @type {Record<string, string>} */
const KEPT = {
  changedAfterCrash: "It may have changed after the session was cut off",
  leftOutSince: "It is no longer in snapshots",
  editedSince: "It was edited since",
  damagedCopy: "Its stored copy is damaged",
};

/** @param {{ prompt: Prompt }} props */
export function PromptActions({ prompt: { state, unsentId = "", number, text } }) {
  if (state === "queued") return html`<span class="hint">Waiting for its turn</span>`;
  if (state === "unsent")
    return html`
      <div class="prompt-actions">
        <span class="hint">Not sent</span>
        <button class="quiet" onClick=${() => send({ type: "unsent", key: unsentId, isSent: true })}>Try again</button>
        <button class="quiet" onClick=${() => send({ type: "unsent", key: unsentId, isSent: false })}>Discard</button>
      </div>
    `;
  if (!number) return null;
  const edit = html`<button class="quiet" aria-label="Edit prompt ${number}">Edit</button>`;
  const rewind = html`<button class="quiet" aria-label="Rewind to before prompt ${number}">Rewind</button>`;
  return html`
    <div class="prompt-actions">
      <${DialogButton} button=${edit} dialog=${Fork} number=${number} text=${text} />
      <${DialogButton} button=${rewind} dialog=${Rewind} number=${number} text=${text} />
    </div>
  `;
}

/** @typedef {{ number: number, text: string, onClose: () => void }} Props */

/** @param {Props} props */
function Fork({ number, text, onClose }) {
  /** @type {import("../ui/form.js").Submit} */
  const fork = async (fields) => {
    /** @type {{ id: string }} */
    const { id } = await api("POST", "chats/fork", {
      id: chat.value.id,
      prompt: number,
      ...fields,
    });
    goTo("chat", id);
  };
  return html`
    <${Dialog} title="Edit and go on in a copy" verb="Start the copy" onSubmit=${fork} onClose=${onClose}>
      <${Field}
        as="textarea"
        label="Your text"
        name="text"
        rows="5"
        required
        defaultValue=${text}
        hint="The copy has the conversation up to here. This chat and your files stay as they are."
      />
    <//>
  `;
}

/** @param {Props} props */
function Rewind({ number, text, onClose }) {
  const { id } = chat.value;
  /** @type {import("../core/hooks.js").Loaded<RewindPlan>} */
  const loaded = useLoaded(withQuery("chats/rewind", { id, prompt: String(number) }));
  const rewind = async () => {
    /** @type {Rewound} */
    const { trash, remarks } = await api("POST", "chats/rewind", { id, plan: loaded.data });
    const draft = openDraft();
    if (!draft.value.text) draft.set({ text });
    toast(["Rewound.", trash && `The deleted files are in ${trash}.`].filter(Boolean).join(" "));
    for (const remark of remarks) toast(remark, true);
  };
  return html`
    <${Dialog} title="Go back to before this?" verb="Rewind" isDanger isDisabled=${!loaded.data} onSubmit=${rewind} onClose=${onClose}>
      ${whenLoaded(loaded, (plan) => html`<${Plan} ...${plan} />`)}
    <//>
  `;
}

/** @param {RewindPlan} plan */
function Plan({ files, kept, droppedPrompts, lacksSnapshot, hasDamagedSnapshot }) {
  const rows = [
    ...files.map(({ path, action, isByCommand }) => [
      path,
      ACTIONS[action] +
        (isByCommand ? ". It changed while a command ran, so perhaps by someone else" : ""),
    ]),
    ...kept.map(({ path, reason }) => [
      path,
      `Kept. ${typeof reason === "string" ? KEPT[reason] : reason.notRecorded}`,
    ]),
  ];
  return html`
    <p>${droppedPrompts === 1 ? "1 message leaves" : `${droppedPrompts} messages leave`} the conversation.</p>
    ${
      rows.length === 0
        ? html`<p>No file changes.</p>`
        : html`
          <ul class="card list">
            ${rows.map(([path, what]) => html`<li><code class="grow">${path}</code> <span class="hint">${what}</span></li>`)}
          </ul>
        `
    }
    ${(lacksSnapshot || hasDamagedSnapshot) && html`<p>A command has no usable snapshot, so its changes stay.</p>`}
  `;
}
