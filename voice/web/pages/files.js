import { useState } from "preact/hooks";
import { fileBytes, withQuery } from "../core/api.js";
import { fileName, fileSize } from "../core/format.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { goTo, linkTo } from "../core/route.js";
import { useStore } from "../core/store.js";
import { DeleteButton, Dialog, Field } from "../ui/form.js";
import { Icon, IconButton } from "../ui/icon.js";
import { AddButton, Badge, Empty, Page, whenLoaded } from "../ui/page.js";
import { Picture } from "../ui/picture.js";
import { change, complain } from "../ui/toasts.js";
import { Editor, setEdit, unsaved } from "./editor.js";

/** @import { FolderEntry, Opened, Overview } from "../../protocol.js" */

/** @type {(folder: string, name: string) => string} */
const inside = (folder, name) => (folder ? `${folder}/${name}` : name);
/** @param {string} path */
const folderOf = (path) => path.split("/").slice(0, -1).join("/");

/** @param {string} path */
async function download(path) {
  const href = URL.createObjectURL(await fileBytes(path));
  Object.assign(document.createElement("a"), { href, download: fileName(path) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @type {Record<string, string>} The first parts of paths outside a separate workspace. */
const ROOTS = { "agent:": "Agent", "learned:": "Learned", "uploads:": "Uploads" };

/** @param {{ agent?: Overview, rest: string }} props */
export const FilesPage = ({ agent, rest }) => html`
  <${Place} key=${rest} agent=${agent} path=${rest} />
`;

/** @param {{ agent?: Overview, path: string }} props */
function Place({ agent, path }) {
  /** @type {import("../core/hooks.js").Loaded<Opened>} */
  const loaded = useLoaded(withQuery("files", { path }), "files_changed", true);
  const { edits } = useStore(unsaved);
  const [isAdding, setAdding] = useState(false);
  const kind = loaded.data?.kind;
  const names = path ? path.split("/") : [];
  const added = agent?.folders.find(({ prefix }) => prefix === names[0]);
  const otherRoot =
    added?.name ?? Object.entries(ROOTS).find(([prefix]) => prefix === names[0])?.[1];
  const trail = names.map((name, at) => ({ name, path: names.slice(0, at + 1).join("/") }));
  const root = otherRoot
    ? { name: otherRoot, path: trail.shift()?.path }
    : { name: agent?.workspace ?? agent?.name ?? "Agent", path: "" };
  const ofWorkspace = agent?.workspace
    ? "The agent works in this folder."
    : "The agent is this folder.";
  const ofOther = added ? "Chats can work in this folder." : "These files belong to the agent.";
  const lead = otherRoot ? ofOther : ofWorkspace;
  const isOrphan = edits.has(path) && (loaded.isAbsent || (kind !== undefined && kind !== "text"));
  const otherEdits = [...edits.keys()].filter((it) => it !== path);

  /** @type {import("../ui/form.js").Submit} */
  const create = async ({ name = "" }) => {
    const created = inside(path, name.trim());
    await change("POST", "files", { path: created });
    goTo("files", created);
  };
  const remove = async () => {
    await change("DELETE", "files", { path });
    setEdit(path);
    goTo("files", folderOf(path));
  };
  return html`
    <${Page}
      title="Files"
      lead="${lead} Keys and Gitagent's own records are not shown."
      action=${
        kind === "folder" &&
        html`<${AddButton} label="New file" onClick=${() => setAdding(true)} />`
      }
    >
      <div class="path-bar">
        <nav aria-label="Path">
          <a href=${linkTo("files", root.path)}>${root.name}</a>
          ${trail.map(
            (part) => html`
              <${Icon} name="chevron" />
              <a href=${linkTo("files", part.path)}>${part.name}</a>
            `,
          )}
        </nav>
        ${
          agent?.workspace &&
          kind === "folder" &&
          html`
            <a class="button quiet" href=${linkTo("files", otherRoot ? "" : "agent:")}>
              ${otherRoot ? "Workspace's files" : "Agent's files"}
            </a>
          `
        }
        ${kind && kind !== "folder" && html`<${IconButton} icon="download" label="Download" onClick=${() => download(path).catch(complain)} />`}
        ${
          kind &&
          trail.length > 0 &&
          html`
            <${DeleteButton} name=${fileName(path)} label="Delete" onDelete=${remove}>
              ${kind === "folder" && "All that is in it goes too. "}Only what was committed can be brought back.
            <//>
          `
        }
      </div>
      ${
        otherEdits.length > 0 &&
        html`<p class="facts">Not saved yet: ${otherEdits.map((it) => html`<a href=${linkTo("files", it)}>${fileName(it)}</a>`)}</p>`
      }
      ${isOrphan ? html`<${Editor} path=${path} />` : whenLoaded(loaded, (opened) => show(path, opened))}
      ${
        loaded.isAbsent &&
        !isOrphan &&
        html`<p><button onClick=${() => change("POST", "files", { path }).catch(complain)}>Create it</button></p>`
      }
      ${
        isAdding &&
        html`
          <${Dialog}
            title="New file"
            verb="Create"
            onSubmit=${create}
            onClose=${() => setAdding(false)}
          >
            <${Field}
              label="Name"
              name="name"
              placeholder="notes.md"
              required
              hint="A name with / in it makes folders too."
            />
          <//>
        `
      }
    <//>
  `;
}

/**
 * @param {string} path
 * @param {Opened} opened
 */
function show(path, opened) {
  switch (opened.kind) {
    case "folder":
      return html`<${Listing} path=${path} ...${opened} />`;
    case "text":
      return html`<${Editor} path=${path} file=${opened} />`;
    case "image":
      return html`<div class="card picture"><${Picture} key=${opened.size} path=${path} /></div>`;
    case "binary":
      return html`
        <${Empty} icon="file" title="This file cannot be shown">
          It has ${fileSize(opened.size)}, and only UTF-8 text of up to 1 MB opens here. You can
          download it.
        <//>
      `;
    case "large":
      return html`
        <${Empty} icon="file" title="This file is too large">
          Its ${fileSize(opened.size)} are over the limit that GITAGENT_MAX_FILE_BYTES sets.
        <//>
      `;
  }
}

/** @param {{ path: string, entries: FolderEntry[], total: number }} props */
function Listing({ path, entries, total }) {
  const { edits } = useStore(unsaved);
  if (total === 0)
    return html`
      <${Empty} icon="files" title="This folder is empty">
        Add a file, or ask the agent to make one.
      <//>
    `;
  return html`
    <ul class="card listing">
      ${entries.map(
        ({ name, isFolder, size }) => html`
          <li key=${name}>
            <a href=${linkTo("files", inside(path, name))}>
              <${Icon} name=${isFolder ? "files" : "file"} />
              <span class="clip grow">${name}</span>
              ${edits.has(inside(path, name)) && html`<${Badge} tone="warning">Unsaved<//>`}
              ${
                isFolder
                  ? html`<${Icon} name="chevron" />`
                  : html`<span class="hint">${fileSize(size)}</span>`
              }
            </a>
          </li>
        `,
      )}
    </ul>
    ${
      total > entries.length &&
      html`<p class="hint">${total - entries.length} more are not listed.</p>`
    }
  `;
}
