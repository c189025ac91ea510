// The bar above a chat: its name, model, cost, context and jobs, and the dialogs behind them.

import { useState } from "preact/hooks";
import { api, withQuery } from "../core/api.js";
import { modelName } from "../core/format.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { useStore } from "../core/store.js";
import { Dialog, Field } from "../ui/form.js";
import { whenLoaded } from "../ui/page.js";
import { complain } from "../ui/toasts.js";
import { chat } from "./state.js";
import { Diff } from "./tools.js";

/**
 * @import { PermissionSummary } from "@open-gitagent/gitagent"
 * @import { ChatStatus, DiffLine, Overview } from "../../protocol.js"
 * @import { Loaded } from "../core/hooks.js"
 * @typedef {{ id: string, status: ChatStatus, model: string, onClose: () => void }} Props
 */

const DIALOGS = { Model, Changes, Rules, Rename, Delete };

/** @param {ChatStatus} status */
function facts({ costUsd, costUnknown, context }) {
  const dollars = costUsd > 0 && `$${costUsd.toFixed(costUsd < 1 ? 4 : 2)}`;
  const cost = costUnknown
    ? dollars
      ? `${dollars} and an unknown cost`
      : "Cost unknown"
    : dollars;
  const full =
    context &&
    `Context ${Math.min(100, Math.floor((context.tokens * 100) / context.window))}% full`;
  return [cost, full].filter(Boolean).join(" · ");
}

/** @param {{ agent?: Overview }} props */
export function ChatDetails({ agent }) {
  const { id, status, items } = useStore(chat);
  const [open, setOpen] = useState(/** @type {keyof typeof DIALOGS | undefined} */ (undefined));
  const model = status.model ?? agent?.model ?? "";
  const names = /** @type {(keyof typeof DIALOGS)[]} */ (
    items.length > 0 ? Object.keys(DIALOGS) : ["Model"]
  );
  const folders = agent?.folders ?? [];
  const place = (status.folder ?? (folders.length > 1 ? folders[0]?.path : ""))
    ?.split(/[/\\]/)
    .at(-1);
  const version = status.commit && `As of ${status.commit.slice(0, 7)}`;
  const jobs = status.jobs.filter((job) => job.ending === null);
  return html`
    <section class="chat-details" aria-label="This chat">
      <span class="hint grow">${[place, version, modelName(model), status.effort, facts(status)].filter(Boolean).join(" · ")}</span>
      ${names.map(
        (name) =>
          html`<button class="quiet" disabled=${!id || status.isBusy} onClick=${() => setOpen(name)}>${name}</button>`,
      )}
      ${jobs.map(
        (job) => html`
          <p class="job" key=${job.id}>
            <span class="hint">In the background</span>
            <code class="clip grow">${job.command}</code>
            <button class="quiet" onClick=${() => api("DELETE", "chats/job", { id, job: job.id }).catch(complain)}>
              End job ${job.id}
            </button>
          </p>
        `,
      )}
      ${open && html`<${DIALOGS[open]} id=${id} status=${status} model=${model} onClose=${() => setOpen(undefined)} />`}
    </section>
  `;
}

/** @param {Props} props */
function Model({ id, status, model, onClose }) {
  /** @type {import("../ui/form.js").Submit} */
  const save = (fields) =>
    api("PUT", "chats/settings", {
      id,
      ...fields,
      model: fields.model === model ? "" : fields.model,
    });
  return html`
    <${Dialog} title="The model of this chat" verb="Save" onSubmit=${save} onClose=${onClose}>
      <${Field} label="Model" name="model" defaultValue=${model} placeholder="provider:id" required />
      <${Field} as="select" label="Effort" name="effort">
        <option value="">The agent's own</option>
        ${["low", "medium", "high", "max"].map((it) => html`<option selected=${it === status.effort}>${it}</option>`)}
      <//>
    <//>
  `;
}

/**
 * @param {string} diff A unified one.
 * @returns {DiffLine[]}
 */
function linesOf(diff) {
  let isInHunk = false;
  return diff
    .trimEnd()
    .split("\n")
    .map((line) => {
      const sign = /** @type {DiffLine["sign"]} */ (line[0]);
      if (isInHunk && "+- ".includes(sign)) return { sign, text: line.slice(1) };
      if (!line.startsWith("\\")) isInHunk = line.startsWith("@@");
      return { sign: "…", text: line };
    });
}

/** @param {Props} props */
function Changes({ id, onClose }) {
  /** @type {Loaded<{ diff: string }>} */
  const loaded = useLoaded(withQuery("chats/changes", { id }));
  return html`
    <${Dialog} title="All that this chat changed" onClose=${onClose}>
      ${whenLoaded(loaded, ({ diff }) => (diff ? html`<${Diff} lines=${linesOf(diff)} />` : html`<p>No file.</p>`))}
    <//>
  `;
}

/** @param {Props} props */
function Rules({ id, onClose }) {
  /** @type {Loaded<PermissionSummary>} */
  const loaded = useLoaded(withQuery("chats/permissions", { id }));
  /** @param {PermissionSummary} summary */
  const show = ({ deny, ask, allow, always }) => {
    const lists = Object.entries({
      Denied: deny,
      Asks: ask,
      Allowed: allow,
      "You said always": always,
    });
    const rows = lists.flatMap(([effect, rules]) =>
      rules.map(
        (rule) =>
          html`<li><code class="grow">${rule}</code> <span class="hint">${effect}</span></li>`,
      ),
    );
    return rows.length > 0
      ? html`<ul class="card list">${rows}</ul>`
      : html`<p>There are no rules.</p>`;
  };
  return html`
    <${Dialog}
      title="Permission rules"
      verb=${loaded.data?.always.length ? "Take back each always" : undefined}
      onSubmit=${() => api("DELETE", "chats/permissions", { id })}
      onClose=${onClose}
    >
      ${whenLoaded(loaded, show)}
      <p class="hint">The agent's own rules are under permissions in agent.yaml.</p>
    <//>
  `;
}

/** @param {Props} props */
function Rename({ id, onClose }) {
  /** @type {import("../ui/form.js").Submit} */
  const save = ({ title }) => api("PUT", "chats/title", { id, title });
  return html`
    <${Dialog} title="Rename this chat" verb="Save" onSubmit=${save} onClose=${onClose}>
      <${Field} label="Title" name="title" maxlength="100" required />
    <//>
  `;
}

/** @param {Props} props */
function Delete({ id, onClose }) {
  return html`
    <${Dialog} title="Delete this chat?" verb="Delete the chat" isDanger onSubmit=${() => api("DELETE", "chats", { id })} onClose=${onClose}>
      <p>It cannot be resumed or rewound then. Files and memory stay as they are.</p>
    <//>
  `;
}
