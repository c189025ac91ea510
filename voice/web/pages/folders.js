// The folders that a chat can work in.

import { api } from "../core/api.js";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { submitting } from "../ui/form.js";
import { IconButton } from "../ui/icon.js";
import { Badge, Problem } from "../ui/page.js";
import { complain } from "../ui/toasts.js";

/** @typedef {import("../../protocol.js").Overview["folders"]} Folders */

/** @param {{ folders: Folders, chosen?: string, label: string, onChoose: (path: string) => void }} props */
export const FolderChoice = ({ folders, chosen, label, onChoose }) =>
  folders.length > 1 &&
  html`
    <label class="choice folder-choice">
      ${label}
      <select value=${chosen || folders[0]?.path} onChange=${(/** @type {{ currentTarget: HTMLSelectElement }} */ event) => onChoose(event.currentTarget.value)}>
        ${folders.map(({ path, name }) => {
          const isAmbiguous = folders.some((it) => it.name === name && it.path !== path);
          return html`<option value=${path}>${isAmbiguous ? path : name}</option>`;
        })}
      </select>
    </label>
  `;

/** @param {{ folders: Folders, added: string[] }} props */
export function FolderSettings({ folders, added }) {
  const adding = useAction();
  const add = submitting(adding, (fields) => api("POST", "settings/folder", fields));
  const paths = new Set([...folders.map(({ path }) => path), ...added]);
  /** @param {string} path */
  const row = (path) => {
    const prefix = folders.find((it) => it.path === path)?.prefix;
    const remove = () => api("DELETE", "settings/folder", { path }).catch(complain);
    return html`
      <li key=${path}>
        <code class="grow">${path}</code>
        ${prefix === undefined ? html`<${Badge} tone="bad">Gone<//>` : html`<a class="button quiet" aria-label="Files in ${path}" href=${linkTo("files", prefix)}>Files</a>`}
        ${added.includes(path) && html`<${IconButton} icon="close" label="Take ${path} off the list" onClick=${remove} />`}
      </li>
    `;
  };
  return html`
    <form class="card padded" onSubmit=${add}>
      <h2>Folders</h2>
      <p class="muted">A new chat can work in any of these. Workflows and schedules work in the first.</p>
      <ul class="list keys">${[...paths].map(row)}</ul>
      <div class="inline">
        <input key=${added.length} name="path" aria-label="A folder on the server" placeholder="~/projects/shop" required autocapitalize="none" spellcheck=${false} />
        <button aria-busy=${adding.isBusy}>Add the folder</button>
      </div>
      <${Problem} text=${adding.error} />
    </form>
  `;
}
