import { useState } from "preact/hooks";
import { html } from "../core/html.js";
import { Dialog } from "./form.js";
import { IconButton } from "./icon.js";

/**
 * A button that asks before it deletes.
 * @param {{ name: string, label?: string, onDelete: () => unknown, children: import("preact").ComponentChildren }} props
 */
export function DeleteButton({ name, label = `Delete ${name}`, onDelete, children }) {
  const [isAsking, setAsking] = useState(false);
  return html`
    <${IconButton} icon="trash" label=${label} onClick=${() => setAsking(true)} />
    ${
      isAsking &&
      html`
        <${Dialog} title="Delete ${name}?" verb="Delete" isDanger onSubmit=${onDelete} onClose=${() => setAsking(false)}>
          <p>${children}</p>
        <//>
      `
    }
  `;
}
