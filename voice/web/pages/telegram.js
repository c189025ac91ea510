// The Telegram bot: its token, its owner, and who else may write to it.

import { api } from "../core/api.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { DialogButton, Field } from "../ui/form.js";
import { IconButton } from "../ui/icon.js";
import { Badge, Problem } from "../ui/page.js";
import { complain } from "../ui/toasts.js";

/** @import { TelegramStatus } from "../../protocol.js" */

export function TelegramSettings() {
  /** @type {import("../core/hooks.js").Loaded<TelegramStatus>} */
  const { data: status, error } = useLoaded("telegram", "telegram_changed");
  if (!status) return html`<${Problem} text=${error} />`;
  const { hasToken, problem, owner } = status;
  return html`
    <section class="card padded" aria-label="Telegram">
      <header>
        <h2>Telegram</h2>
        ${hasToken && html`<${Connection} status=${status} />`}
        <${SetUp} status=${status} />
        ${hasToken && html`<${TurnOff} />`}
      </header>
      <p class="muted">
        Write to the agent from Telegram while this server runs. The owner has its memory, files and
        commands. Anyone else whom you let in has only a memory and files of their own.
      </p>
      <${Problem} text=${problem} />
      ${
        hasToken &&
        !owner &&
        html`
          <p class="notice is-warning">
            The bot has no owner yet. Write to it: it answers with your id, which you enter under Change.
          </p>
        `
      }
      ${hasToken && html`<${People} status=${status} />`}
    </section>
  `;
}

/** @param {{ status: TelegramStatus }} props */
const SetUp = ({ status: { hasToken, owner, allowed } }) => html`
  <${DialogButton}
    button=${html`<button>${hasToken ? "Change" : "Set up"}</button>`}
    title="Telegram"
    verb="Save"
    onSubmit=${(/** @type {Record<string, string>} */ fields) => api("PUT", "telegram", fields)}
  >
    <${Field}
      label="Bot token"
      name="token"
      type="password"
      required=${!hasToken}
      hint=${hasToken ? "Leave it empty to keep the one that is set." : "Send /newbot to @BotFather in Telegram to get one."}
    />
    <${Field}
      label="Owner's id"
      name="owner"
      inputmode="numeric"
      defaultValue=${owner}
      hint="This person can run commands as you. If you do not know your id, leave it empty and write to the bot."
    />
    <${Field}
      label="Other people"
      name="allowed"
      defaultValue=${allowed}
      autocapitalize="none"
      hint="Usernames or ids, with commas between them."
    />
  <//>
`;

const TurnOff = () => html`
  <${DialogButton} button=${html`<button class="quiet">Turn off</button>`} title="Turn Telegram off?" verb="Remove the token" isDanger onSubmit=${() => api("DELETE", "telegram")}>
    <p>The token is taken out of the agent's .env. The conversations and the people stay.</p>
  <//>
`;

/** @param {{ status: TelegramStatus }} props */
function Connection({ status: { problem, username } }) {
  if (problem) return html`<${Badge} tone="bad">Not connected<//>`;
  return username
    ? html`<${Badge} tone="good">Connected as @${username}<//>`
    : html`<${Badge}>Connecting…<//>`;
}

/** @param {{ status: TelegramStatus }} props */
function People({ status: { owner, allowed, paired, requests } }) {
  /** @type {(method: "POST" | "DELETE", fields: Record<string, unknown>) => unknown} */
  const act = (method, fields) => api(method, "telegram/people", fields).catch(complain);
  return html`
    <ul class="list keys">
      ${owner && html`<li><code>${owner}</code><${Badge}>Owner<//></li>`}
      ${allowed && html`<li><code class="clip">${allowed}</code><${Badge}>${allowed.includes("*") ? "Everyone" : "Listed"}<//></li>`}
      ${paired.map(
        ({ id, name }) => html`
          <li key=${id}>
            <code>${id}</code>
            <span class="clip">${name}</span>
            <${Badge}>Paired<//>
            <span class="grow" />
            <${IconButton} icon="close" label="Unpair ${name}" onClick=${() => act("DELETE", { id })} />
          </li>
        `,
      )}
      ${requests.map(
        ({ id, name, code }) => html`
          <li key=${code}>
            <code>${id}</code>
            <span class="clip">${name}</span>
            <${Badge} tone="warning">Asks with ${code}<//>
            <span class="grow" />
            <button class="quiet" aria-label="Let in ${name}" onClick=${() => act("POST", { code })}>Let in</button>
          </li>
        `,
      )}
    </ul>
  `;
}
