// What the agent remembers: each change, where an entry came from, and forgetting it.

import { useState } from "preact/hooks";
import { api, withQuery } from "../core/api.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { goTo, linkTo, renameRoute } from "../core/route.js";
import { Dialog } from "../ui/form.js";
import { Icon } from "../ui/icon.js";
import { Empty, Page, whenLoaded } from "../ui/page.js";
import { complain, toast } from "../ui/toasts.js";
import { FolderChoice } from "./folders.js";
import { Provenance } from "./provenance.js";

/**
 * @import { Memory, MemoryChange, MemoryEntry, Overview } from "../../protocol.js"
 * @import { Loaded } from "../core/hooks.js"
 * @typedef {{ folder: string, onForget: (text: string) => void }} Forgetting
 */

const CHANGES_AT_ONCE = 50;

/** @param {string} line */
const withoutBullet = (line) => line.replace(/^\s*[-*+]\s+/, "");

/** @param {{ agent?: Overview, rest: string }} props `rest` is what is being searched for. */
export function MemoryPage({ agent, rest }) {
  const [folder, setFolder] = useState("");
  const [doomed, setDoomed] = useState("");
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  const search = (event) => {
    event.preventDefault();
    goTo("memory", String(new FormData(event.currentTarget).get("text")).trim());
  };
  return html`
    <${Page}
      title="Memory"
      lead="Each thing that the agent learns is a commit. See where it came from, or have it forgotten."
    >
      <form class="search" role="search" onSubmit=${search}>
        <${Icon} name="search" />
        <input
          key=${rest}
          name="text"
          type="search"
          aria-label="Search the memory"
          placeholder="Search for words"
          defaultValue=${rest}
        />
      </form>
      <${FolderChoice} label="With what it knows of" folders=${agent?.folders ?? []} chosen=${folder} onChoose=${setFolder} />
      ${
        rest
          ? html`<${Origins} key=${rest} text=${rest} folder=${folder} onForget=${setDoomed} />`
          : html`<${Timeline} folder=${folder} onForget=${setDoomed} />`
      }
      ${doomed && html`<${Forget} text=${doomed} folder=${folder} onClose=${() => setDoomed("")} />`}
    <//>
  `;
}

/** @param {Forgetting} props */
function Timeline({ folder, onForget }) {
  const [limit, setLimit] = useState(CHANGES_AT_ONCE);
  /** @type {Loaded<Memory>} */
  const loaded = useLoaded(withQuery("memory", { limit: String(limit), folder }));
  return whenLoaded(loaded, ({ changes: all, entries }) => {
    const changes = all.filter(({ added, removed }) => added.length + removed.length > 0);
    if (changes.length + entries.length === 0 && all.length < limit)
      return html`
        <${Empty} icon="memory" title="Nothing remembered yet">
          Tell the agent about yourself or your work, and ask it to remember.
        <//>
      `;
    const present = new Set(entries.map(({ text }) => withoutBullet(text)));
    const typed = entries.filter((it) => !it.isCommitted).map(({ text }) => text);
    const shared = { present, onForget };
    return html`
      <ol class="timeline">
        ${
          typed.length > 0 &&
          html`
            <li>
              <h2>In the file, and not committed yet</h2>
              <${Entries} added=${typed} removed=${[]} ...${shared} />
            </li>
          `
        }
        ${changes.map(
          (change) => html`
            <li key=${change.commit}>
              <h2>${change.subject}</h2>
              <${Provenance} ...${change} />
              <${Entries} ...${change} ...${shared} />
              <${Undo} change=${change} folder=${folder} />
            </li>
          `,
        )}
      </ol>
      ${
        all.length >= limit &&
        html`<button onClick=${() => setLimit(limit + CHANGES_AT_ONCE)}>Show older</button>`
      }
    `;
  });
}

/** @param {{ change: MemoryChange, folder: string }} props */
function Undo({ change: { commit, subject, removed }, folder }) {
  const undo = () =>
    api("POST", "memory/unforget", { commit, folder }).then(
      () => toast("It is remembered again."),
      complain,
    );
  const isInForce = subject.startsWith("Forget ") && removed.includes("[forgotten]");
  return isInForce && html`<button class="quiet" onClick=${undo}>Undo the forgetting</button>`;
}

/** @param {Pick<Forgetting, "onForget"> & { added: string[], removed: string[], present: Set<string> }} props */
const Entries = ({ added, removed, present, onForget }) => html`
  <ul class="card list entries">
    ${removed.map(
      (text) => html`
        <li class="is-removed">
          <span class="sign" role="img" aria-label="Removed">−</span>
          <p>${withoutBullet(text)}</p>
        </li>
      `,
    )}
    ${added.map(withoutBullet).map(
      (words) => html`
        <li class="is-added">
          <span class="sign" role="img" aria-label="Added">+</span>
          <p>${words}</p>
          ${
            present.has(words)
              ? html`
                  <a class="button quiet" href=${linkTo("memory", words)} aria-label="Why: ${words}">Why?</a>
                  <button class="quiet" aria-label="Forget: ${words}" onClick=${() => onForget(words)}>Forget</button>
                `
              : html`<span class="hint">Removed since</span>`
          }
        </li>
      `,
    )}
  </ul>
`;

/** @param {Forgetting & { text: string }} props */
function Origins({ text, folder, onForget }) {
  /** @type {Loaded<{ entries: MemoryEntry[], total: number }>} */
  const loaded = useLoaded(withQuery("memory/search", { text, folder }));
  return html`
    <p><a href=${linkTo("memory")}>Back to the timeline</a></p>
    ${whenLoaded(
      loaded,
      ({ entries, total }) => html`
        ${total === 0 && html`<${Empty} icon="search" title="No entry has those words">Try another word, or a part of one.<//>`}
        ${entries.map((entry) => html`<${Origin} entry=${entry} onForget=${onForget} />`)}
        ${total > entries.length && html`<p class="hint">${total - entries.length} more are not shown.</p>`}
      `,
    )}
  `;
}

/** @param {Pick<Forgetting, "onForget"> & { entry: MemoryEntry }} props */
const Origin = ({ entry, onForget }) => html`
  <article class="card padded">
    <header>
      <h2>${withoutBullet(entry.text)}</h2>
      <button onClick=${() => onForget(withoutBullet(entry.text))}>Forget</button>
    </header>
    ${
      entry.prompt &&
      html`
        <p class="hint">Learned while answering</p>
        <blockquote class="verbatim">${entry.prompt}</blockquote>
      `
    }
    ${
      entry.commit
        ? html`<${Provenance} ...${entry} />`
        : html`<p class="facts">${entry.olderThanHistory ? "Older than the history of this clone" : "Not committed yet"}</p>`
    }
    <p class="facts">
      <a href=${entry.file && linkTo("files", entry.file)}>${entry.path}, line ${entry.line}</a>
    </p>
  </article>
`;

/** @param {{ text: string, folder: string, onClose: () => void }} props */
function Forget({ text, folder, onClose }) {
  const forget = async () => {
    await api("POST", "memory/forget", { text, folder });
    toast("Forgotten.");
    renameRoute("memory");
  };
  return html`
    <${Dialog} title="Forget this?" verb="Forget" isDanger onSubmit=${forget} onClose=${onClose}>
      <blockquote class="verbatim">${text}</blockquote>
      <p>The entry leaves the agent's memory, and cannot be saved again in these words. New chats do not get it.</p>
      <p>
        A chat in which it came up still sends the model what you and the agent wrote there. Delete
        that chat to end this.
      </p>
      <p class="hint">Git's history still holds the text, so if it is a secret, change the secret.</p>
    <//>
  `;
}
