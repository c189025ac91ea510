// Each change to what the agent is: read it, take it back, or try the agent as it was then.

import { useState } from "preact/hooks";
import { Diff } from "../chat/tools.js";
import { api, withQuery } from "../core/api.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { goTo, linkTo } from "../core/route.js";
import { DialogButton, Field } from "../ui/form.js";
import { Empty, Page, whenLoaded } from "../ui/page.js";
import { complain, toast } from "../ui/toasts.js";
import { Provenance } from "./provenance.js";

/**
 * @import { AgentChange, FileDiff, History, Overview } from "../../protocol.js"
 * @import { Loaded } from "../core/hooks.js"
 */

const CHANGES_AT_ONCE = 50;
const NAMED_FILES = 5;
const IDENTITY = { "SOUL.md": "personality", "RULES.md": "rules" };

/** @param {{ agent?: Overview }} props */
export function HistoryPage({ agent }) {
  const [limit, setLimit] = useState(CHANGES_AT_ONCE);
  /** @type {Loaded<History>} */
  const loaded = useLoaded(withQuery("history", { limit: String(limit) }));
  return html`
    <${Page} title="History" lead="Each change to the agent's personality, rules, skills, workflows and schedules is a commit.">
      <div class="actions is-left">
        ${
          agent &&
          Object.entries(IDENTITY).map(
            ([file, what]) =>
              html`<a class="button" href=${linkTo("files", agent.agentRoot + file)}>Its ${what}: ${file}</a>`,
          )
        }
      </div>
      ${whenLoaded(
        loaded,
        ({ changes, uncommitted, isEditable }) => html`
          ${changes.length + uncommitted.length === 0 && html`<${Empty} icon="history" title="No commits yet">A change that you make on these pages is listed here.<//>`}
          <ol class="timeline">
            ${uncommitted.length > 0 && html`<${Uncommitted} paths=${uncommitted} isEditable=${isEditable} />`}
            ${changes.map((change) => html`<${Change} key=${change.commit} change=${change} isEditable=${isEditable} />`)}
          </ol>
          ${changes.length >= limit && html`<button onClick=${() => setLimit(limit + CHANGES_AT_ONCE)}>Show older</button>`}
        `,
      )}
    <//>
  `;
}

/** @param {{ commit?: string }} props */
function Lines({ commit = "" }) {
  /** @type {Loaded<FileDiff[]>} */
  const loaded = useLoaded(withQuery("history/change", { commit }));
  return whenLoaded(loaded, (files) =>
    files.map(
      ({ path, diff, note }) => html`
        <div class="card file-diff">
          <p><code>${path}</code></p>
          ${note && html`<p class="change-note">${note}</p>`}
          ${diff && html`<${Diff} lines=${diff} />`}
        </div>
      `,
    ),
  );
}

/** @param {{ paths: string[], commit?: string }} props */
function Files({ paths, commit }) {
  const [isOpen, setOpen] = useState(false);
  const more = paths.length > NAMED_FILES ? ` and ${paths.length - NAMED_FILES} more` : "";
  return html`
    <details onToggle=${(/** @type {{ currentTarget: HTMLDetailsElement }} */ event) => setOpen(event.currentTarget.open)}>
      <summary>${paths.slice(0, NAMED_FILES).join(", ")}${more}</summary>
      ${isOpen && html`<${Lines} commit=${commit} />`}
    </details>
  `;
}

/** @param {{ paths: string[], isEditable: boolean }} props */
function Uncommitted({ paths, isEditable }) {
  /** @type {import("../ui/form.js").Submit} */
  const commit = ({ subject }) => api("POST", "history/commit", { paths, subject });
  return html`
    <li>
      <h2>Not committed yet</h2>
      <p class="facts">The agent already has these changes.</p>
      <${Files} paths=${paths} />
      ${
        isEditable &&
        html`
          <${DialogButton} button=${html`<button>Commit</button>`} title="Commit these changes" verb="Commit" onSubmit=${commit}>
            <${Field} label="What they do" name="subject" required />
          <//>
        `
      }
    </li>
  `;
}

/** @param {{ change: AgentChange, isEditable: boolean }} props */
function Change({ change, isEditable }) {
  const { commit, subject, paths } = change;
  const revert = async () => {
    await api("POST", "history/revert", { commit });
    toast("Reverted.");
  };
  const tryIt = async () => {
    /** @type {{ id: string }} */
    const { id } = await api("POST", "chats/version", { commit });
    goTo("chat", id);
  };
  return html`
    <li aria-label=${subject}>
      <h2>${subject}</h2>
      <${Provenance} ...${change} />
      <${Files} paths=${paths} commit=${commit} />
      ${
        isEditable &&
        html`
          <div class="actions is-left">
            <button onClick=${() => tryIt().catch(complain)}>Try this version</button>
            <${DialogButton} button=${html`<button class="quiet">Revert</button>`} title="Take this change back?" verb="Revert" isDanger onSubmit=${revert}>
              <p>A new commit undoes these lines. Later changes stay.</p>
              <${Lines} commit=${commit} />
            <//>
          </div>
        `
      }
    </li>
  `;
}
