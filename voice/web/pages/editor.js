import { useState } from "preact/hooks";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { goTo } from "../core/route.js";
import { reload } from "../core/socket.js";
import { Store, useStore } from "../core/store.js";
import { DialogButton, Field } from "../ui/form.js";
import { Problem } from "../ui/page.js";
import { FileProblems, useProblems } from "../ui/problems.js";
import { change, toast } from "../ui/toasts.js";

/** @typedef {{ text: string, version: string }} Edit `version` is that of the file it began from. */

/** Unsaved edits by path. They outlast a visit to another page. */
export const unsaved = new Store({ edits: /** @type {Map<string, Edit>} */ (new Map()) });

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

/**
 * @param {{ path: string, file?: Edit & { isMasked: boolean } }} props With no `file`, that is gone or
 *   can no longer be edited here, and the unsaved text needs another name.
 */
export function Editor({ path, file }) {
  const edit = useStore(unsaved).edits.get(path);
  // What was just saved stands in for the file until that has been read again.
  const [saved, setSaved] = useState(
    /** @type {(Edit & { over: string }) | undefined} */ (undefined),
  );
  if (saved && saved.over !== file?.version) setSaved(undefined);
  const stored = saved && saved.over === file?.version ? saved : file;
  const saving = useAction();
  const problems = useProblems("").filter(({ link }) => link === path);
  const hasConflict = edit && stored && !saving.isBusy && edit.version !== stored.version;

  /** @param {string} [over] The version that the user has seen, if it is not the one they began from. */
  const save = (over) =>
    saving.run(async () => {
      const edit = unsaved.value.edits.get(path);
      if (!edit || !file) return;
      /** @type {{ version: string }} */
      const { version } = await change("PUT", "files", {
        path,
        ...edit,
        version: over ?? edit.version,
      }).catch((error) => {
        // The page reads the file again, to show both versions.
        reload();
        throw error;
      });
      const text = unsaved.value.edits.get(path)?.text ?? edit.text;
      setSaved({ text: edit.text, version, over: file.version });
      setEdit(path, text === edit.text ? undefined : { text, version });
      toast("Saved.");
    });
  /** @type {import("../ui/form.js").Submit} */
  const saveAs = async ({ name = "" }) => {
    const target = (root + name).trim();
    await change("POST", "files", { path: target, text: edit?.text });
    setEdit(path);
    goTo("files", target);
  };
  /** @param {{ currentTarget: HTMLTextAreaElement }} event */
  const onInput = ({ currentTarget }) =>
    setEdit(path, { text: currentTarget.value, version: (edit ?? stored)?.version ?? "" });
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save();
  };
  const root = /^\w+:\//.exec(path)?.[0] ?? "";
  const state = file?.isMasked
    ? "This file holds a key, which is masked. Edit it on the machine."
    : edit && "Not saved yet";
  const warning = file
    ? hasConflict &&
      "This file has changed since you opened it. Your text is first, and the file as it is now below."
    : "This file is gone, or can no longer be edited here. Your text is below: save it under a name.";
  return html`
    ${warning ? html`<p class="notice is-warning" role="alert">${warning}</p>` : html`<${Problem} text=${edit && saving.error} />`}
    <${FileProblems} problems=${problems} isInEditor />
    <textarea
      class="editor ${hasConflict ? "is-short" : ""}"
      aria-label="Text of ${path}"
      spellcheck=${false}
      autocapitalize="none"
      readonly=${file?.isMasked}
      value=${(edit ?? stored)?.text}
      onInput=${onInput}
      onKeyDown=${onKeyDown}
    />
    ${hasConflict && html`<textarea class="editor is-short" aria-label="The file as it is now" readonly value=${stored.text} />`}
    <div class="actions">
      <span class="hint grow">${state}</span>
      <button disabled=${!edit} onClick=${() => setEdit(path)}>Discard</button>
      <${DialogButton} button=${html`<button disabled=${!edit}>Save as</button>`} title="Save as a new file" verb="Save" onSubmit=${saveAs}>
        <${Field} label="Name" name="name" defaultValue=${path.slice(root.length)} required />
      <//>
      ${
        hasConflict
          ? html`<button key="replace" class="danger" onClick=${() => save(stored.version)}>Replace it with mine</button>`
          : file &&
            html`<button class="primary" disabled=${!edit} aria-busy=${saving.isBusy} onClick=${() => save()}>Save</button>`
      }
    </div>
  `;
}
