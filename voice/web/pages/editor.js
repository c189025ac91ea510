import { useState } from "preact/hooks";
import { api } from "../core/api.js";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Store, useStore } from "../core/store.js";
import { Problem } from "../ui/page.js";
import { toast } from "../ui/toasts.js";

/** @typedef {{ text: string, version: string }} Edit `version` is that of the file it began from. */

/** Unsaved edits by path. They outlast a visit to another page. */
const unsaved = new Store({ edits: /** @type {Map<string, Edit>} */ (new Map()) });

addEventListener("beforeunload", (event) => {
  if (unsaved.value.edits.size > 0) event.preventDefault();
});

/** @type {(path: string, edit?: Edit) => void} With no edit, the unsaved one is dropped. */
export function setEdit(path, edit) {
  const edits = new Map(unsaved.value.edits);
  if (edit) edits.set(path, edit);
  else edits.delete(path);
  unsaved.set({ edits });
}

/** @param {{ path: string, file: Edit & { isMasked: boolean } }} props */
export function Editor({ path, file }) {
  const edit = useStore(unsaved).edits.get(path);
  // What was just saved stands in for the file until that has been read again.
  const [saved, setSaved] = useState(
    /** @type {(Edit & { over: Edit }) | undefined} */ (undefined),
  );
  const stored = saved?.over === file ? saved : file;
  const saving = useAction();

  const save = () =>
    saving.run(async () => {
      const edit = unsaved.value.edits.get(path);
      if (!edit) return;
      /** @type {{ version: string }} */
      const { version } = await api("PUT", "files", { path, ...edit });
      const text = unsaved.value.edits.get(path)?.text ?? edit.text;
      setSaved({ text: edit.text, version, over: file });
      setEdit(path, text === edit.text ? undefined : { text, version });
      toast("Saved.");
    });
  /** @param {{ currentTarget: HTMLTextAreaElement }} event */
  const onInput = ({ currentTarget }) =>
    setEdit(path, { text: currentTarget.value, version: (edit ?? stored).version });
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save();
  };
  const state = file.isMasked
    ? "This file holds a key, which is masked. Edit it on the machine."
    : edit && "Not saved yet";
  return html`
    <${Problem} text=${edit && saving.error} />
    <textarea
      class="editor"
      aria-label="Text of ${path}"
      spellcheck=${false}
      autocapitalize="none"
      readonly=${file.isMasked}
      value=${(edit ?? stored).text}
      onInput=${onInput}
      onKeyDown=${onKeyDown}
    />
    <div class="actions">
      <span class="hint grow">${state}</span>
      <button disabled=${!edit} onClick=${() => setEdit(path)}>Discard</button>
      <button class="primary" disabled=${!edit} aria-busy=${saving.isBusy} onClick=${save}>
        Save
      </button>
    </div>
  `;
}
