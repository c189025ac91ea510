// What the agent remembers: each change, where an entry came from, and forgetting it.

import { useState } from "preact/hooks";
import { api, withQuery } from "../core/api.js";
import { fromNow, inFull, modelName } from "../core/format.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { goTo, linkTo, renameRoute } from "../core/route.js";
import { Dialog } from "../ui/form.js";
import { Icon } from "../ui/icon.js";
import { Empty, Page, whenLoaded } from "../ui/page.js";
import { toast } from "../ui/toasts.js";

/**
 * @import { MemoryChange, MemoryEntry } from "../../protocol.js"
 * @import { Loaded } from "../core/hooks.js"
 * @typedef {{ onForget: (text: string) => void }} Forgetting
 */

const CHANGES_AT_ONCE = 50;

/** @param {string} line */
const withoutBullet = (line) => line.replace(/^\s*[-*+]\s+/, "");

/** @param {{ rest: string }} props `rest` is what is being searched for. */
export function MemoryPage({ rest }) {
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
          placeholder="Why do you believe…"
          defaultValue=${rest}
        />
      </form>
      ${
        rest
          ? html`<${Origins} key=${rest} text=${rest} onForget=${setDoomed} />`
          : html`<${Timeline} onForget=${setDoomed} />`
      }
      ${doomed && html`<${Forget} text=${doomed} onClose=${() => setDoomed("")} />`}
    <//>
  `;
}

/** @param {Partial<Omit<MemoryChange, "commit">> & { commit: string }} change */
const Provenance = ({ commit, date = "", author, model, session }) => html`
  <p class="facts">
    <time datetime=${date} title=${inFull(date)}>${fromNow(date)}</time>
    <span>${model ? modelName(model) : author}</span>
    <code>${commit.slice(0, 7)}</code>
    ${session && model && html`<a href=${linkTo("chat", session)}>Open the chat</a>`}
  </p>
`;

/** @param {Forgetting} props */
function Timeline({ onForget }) {
  const [limit, setLimit] = useState(CHANGES_AT_ONCE);
  /** @type {Loaded<MemoryChange[]>} */
  const loaded = useLoaded(withQuery("memory", { limit: String(limit) }));
  return whenLoaded(loaded, (all) => {
    const changes = all.filter(({ added, removed }) => added.length + removed.length > 0);
    if (changes.length === 0 && all.length < limit)
      return html`
        <${Empty} icon="memory" title="Nothing remembered yet">
          Tell the agent about yourself or your work, and ask it to remember.
        <//>
      `;
    /** @type {Set<string>} The entries that a newer change has taken out. */
    const gone = new Set();
    const rows = changes.map((change) => {
      const added = change.added.map((text) => ({ text, isGone: gone.has(text) }));
      for (const text of change.removed) gone.add(text);
      return html`
        <${Change} key=${change.commit} change=${change} added=${added} onForget=${onForget} />
      `;
    });
    return html`
      <ol class="timeline">
        ${rows}
      </ol>
      ${
        all.length >= limit &&
        html`<button onClick=${() => setLimit(limit + CHANGES_AT_ONCE)}>Show older</button>`
      }
    `;
  });
}

/** @param {Forgetting & { change: MemoryChange, added: { text: string, isGone: boolean }[] }} props */
const Change = ({ change, added, onForget }) => html`
  <li>
    <h2>${change.subject}</h2>
    <${Provenance} ...${change} />
    <ul class="card list entries">
      ${change.removed.map(
        (text) => html`
          <li class="is-removed">
            <span class="sign" role="img" aria-label="Removed">−</span>
            <p>${withoutBullet(text)}</p>
          </li>
        `,
      )}
      ${added.map(({ text, isGone }) => {
        const words = withoutBullet(text);
        return html`
          <li class="is-added">
            <span class="sign" role="img" aria-label="Added">+</span>
            <p>${words}</p>
            ${
              isGone
                ? html`<span class="hint">Removed since</span>`
                : html`
                    <a
                      class="button quiet"
                      href=${linkTo("memory", words)}
                      aria-label="Why: ${words}"
                    >
                      Why?
                    </a>
                    <button
                      class="quiet"
                      aria-label="Forget: ${words}"
                      onClick=${() => onForget(words)}
                    >
                      Forget
                    </button>
                  `
            }
          </li>
        `;
      })}
    </ul>
  </li>
`;

/** @param {Forgetting & { text: string }} props */
function Origins({ text, onForget }) {
  /** @type {Loaded<MemoryEntry[]>} */
  const loaded = useLoaded(withQuery("memory/blame", { text }));
  return html`
    <p><a href=${linkTo("memory")}>Back to the timeline</a></p>
    ${whenLoaded(loaded, (entries) =>
      entries.length === 0
        ? html`
            <${Empty} icon="search" title="No entry holds that">Try one word, or a part of one.<//>
          `
        : entries.map(
            (entry) => html`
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
                    : html`<p class="facts">Not committed yet</p>`
                }
                <p class="facts">
                  <a href=${entry.file && linkTo("files", entry.file)}>${entry.path}, line ${entry.line}</a>
                </p>
              </article>
            `,
          ),
    )}
  `;
}

/** @param {{ text: string, onClose: () => void }} props */
function Forget({ text, onClose }) {
  /** @type {Loaded<MemoryEntry[]>} */
  const loaded = useLoaded(withQuery("memory/blame", { text }));
  const entries = loaded.data?.map((entry) => entry.text) ?? [];
  const forget = async () => {
    await api("POST", "memory/forget", { text, entries });
    toast("Forgotten.");
    renameRoute("memory");
  };
  return html`
    <${Dialog}
      title=${entries.length > 1 ? `Forget these ${entries.length} entries?` : "Forget this?"}
      verb="Forget"
      isDanger
      isDisabled=${entries.length === 0}
      onSubmit=${forget}
      onClose=${onClose}
    >
      ${whenLoaded(
        loaded,
        () => html`
          <ul class="card list">
            ${entries.map((entry) => html`<li>${withoutBullet(entry)}</li>`)}
          </ul>
        `,
      )}
      <p class="hint">
        The agent will not see it or save it again. Git history still holds the text, so if it is a
        secret, change the secret.
      </p>
    <//>
  `;
}
