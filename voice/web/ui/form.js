import { cloneElement } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction, useClickPause } from "../core/hooks.js";
import { html } from "../core/html.js";
import { IconButton } from "./icon.js";
import { Problem } from "./page.js";

/**
 * @import { ComponentChildren, VNode } from "preact"
 * @typedef {(fields: Record<string, string>, form: FormData) => unknown} Submit
 */

/**
 * A submit handler that hands the form's fields to an action.
 * @param {ReturnType<typeof useAction>} action
 * @param {Submit} submit
 */
export const submitting = (action, submit) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const form = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
  action.run(() => submit(/** @type {Record<string, string>} */ (Object.fromEntries(form)), form));
};

/** @param {{ label: string, hint?: string, as?: string, children?: ComponentChildren } & Record<string, unknown>} props */
export function Field({ label, hint, as = "input", children, ...rest }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <${as} id=${id} aria-describedby=${hint && `${id}-hint`} autocomplete="off" ...${rest}>
        ${children}
      <//>
      ${hint && html`<p id="${id}-hint" class="hint">${hint}</p>`}
    </div>
  `;
}

/** @param {{ example: string }} props */
export const NameField = ({ example }) => html`
  <${Field}
    label="Name"
    name="name"
    placeholder=${example}
    required
    autocapitalize="none"
    hint="Lower-case letters, digits and dashes."
  />
`;

/**
 * A form over the page. It closes once `onSubmit` has succeeded, and else shows why not. With no
 * `verb` it only shows something. Escape does not close one in which something was typed.
 * @param {{ title: string, verb?: string, isDanger?: boolean, isDisabled?: boolean, onSubmit?: Submit, onClose: () => void, children: ComponentChildren }} props
 */
export function Dialog({ title, verb, isDanger, isDisabled, onSubmit, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const action = useAction();
  const pause = useClickPause();
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  // Not state, which would count only from the next frame on.
  const isEdited = useRef(false);
  const noteEdit = () => {
    isEdited.current = true;
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => event.key === "Escape" && isEdited.current && event.preventDefault();
  const close = () => dialog.current?.close();
  const submit = submitting(action, async (fields, form) => {
    await onSubmit?.(fields, form);
    close();
  });
  return html`
    <dialog ref=${dialog} onClose=${onClose} onKeyDown=${onKeyDown} aria-labelledby=${id}>
      <form onSubmit=${submit} onInput=${noteEdit}>
        <h2 id=${id}>${title}</h2>
        ${children}
        <${Problem} text=${action.error} />
        <footer class="actions">
          <button type="button" onClick=${close}>${verb ? "Cancel" : "Close"}</button>
          ${
            verb &&
            html`
              <button class=${isDanger ? `danger ${pause}` : "primary"} disabled=${isDisabled} aria-busy=${action.isBusy}>
                ${verb}
              </button>
            `
          }
        </footer>
      </form>
    </dialog>
  `;
}

/**
 * A button, and the dialog that it opens. The other props are the dialog's.
 * @param {{ button: VNode, dialog?: Function } & Record<string, unknown>} props
 */
export function DialogButton({ button, dialog = Dialog, ...rest }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    ${cloneElement(button, { onClick: () => setOpen(true) })}
    ${isOpen && html`<${dialog} ...${rest} onClose=${() => setOpen(false)} />`}
  `;
}

/**
 * A button that asks before it deletes.
 * @param {{ name: string, label?: string, onDelete: () => unknown, children: ComponentChildren }} props
 */
export const DeleteButton = ({ name, label = `Delete ${name}`, onDelete, children }) => html`
  <${DialogButton}
    button=${html`<${IconButton} icon="trash" label=${label} />`}
    title="Delete ${name}?"
    verb="Delete"
    isDanger
    onSubmit=${onDelete}
  >
    <p>${children}</p>
  <//>
`;
