import { forgetFiles } from "../chat/stored-files.js";
import { api, signOut } from "../core/api.js";
import { useAction, useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { applyTheme, currentTheme } from "../core/theme.js";
import { DialogButton, Field, submitting } from "../ui/form.js";
import { Icon, IconButton } from "../ui/icon.js";
import { Badge, Page, Problem, whenLoaded } from "../ui/page.js";
import { change, complain, toast } from "../ui/toasts.js";
import { FolderSettings } from "./folders.js";
import { TelegramSettings } from "./telegram.js";

/** @import { Overview, Settings } from "../../protocol.js" */

const ALWAYS_LISTED = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"];
const SOURCES = {
  agent: "In the agent's .env",
  home: "In ~/.gitagent/.env",
  shell: "From the shell",
};
const THEMES = { system: "As the system", light: "Light", dark: "Dark" };
const VOICES = { "openai-realtime": "OpenAI Realtime", "gemini-live": "Gemini Live" };

/** @param {{ agent?: Overview }} props */
export function SettingsPage({ agent }) {
  /** @type {import("../core/hooks.js").Loaded<Settings>} */
  const loaded = useLoaded("settings");
  /** @param {string} adapter */
  const chooseVoice = (adapter) => api("PUT", "settings/voice", { adapter }).catch(complain);
  return html`
    <${Page} title="Settings" lead="Changes count from the next message.">
      ${whenLoaded(
        loaded,
        ({ models, keys, addedFolders }) =>
          agent &&
          html`
            <${Model} current=${agent.model} stored=${agent.storedModel} models=${models} />
            <${Keys} keys=${keys} />
            <${TelegramSettings} />
            <${FolderSettings} folders=${agent.folders} added=${addedFolders} />
            <section class="card padded">
              <h2>Voice and looks</h2>
              <${Segments}
                label="Voice service"
                options=${VOICES}
                chosen=${agent.voice.adapter}
                onChoose=${chooseVoice}
              />
              <p class="hint">
                ${agent.voice.hasKey ? "Ready." : `It needs ${agent.voice.keyName}. Typing works without it.`}
                ${" This choice lasts until the server stops; --voice gemini starts with Gemini."}
              </p>
              <${Segments}
                label="Theme"
                options=${THEMES}
                chosen=${currentTheme()}
                onChoose=${applyTheme}
              />
            </section>
          `,
      )}
      <${SignOut} />
    <//>
  `;
}

function SignOut() {
  const leaving = useAction();
  return html`
    <section class="card padded">
      <h2>Sign out</h2>
      <p class="muted">The agent's work goes on. Drafts that you have not sent are discarded.</p>
      <div class="inline">
        <button
          aria-busy=${leaving.isBusy}
          onClick=${() => leaving.run(() => signOut("sign-out", forgetFiles))}
        >
          Sign out
        </button>
        <${DialogButton}
          button=${html`<button class="quiet">Sign out everywhere</button>`}
          title="Sign out everywhere?"
          verb="Sign out all browsers"
          isDanger
          onSubmit=${() => signOut("sign-out/everywhere", forgetFiles)}
        >
          <p>
            Every browser is signed out, this one too, and old launch links stop working. To get
            back in, use the password, or the new link in the server's terminal.
          </p>
        <//>
      </div>
      <${Problem} text=${leaving.error} />
    </section>
  `;
}

/** @param {{ label: string, options: Record<string, string>, chosen: string, onChoose: (value: string) => void }} props */
const Segments = ({ label, options, chosen, onChoose }) => html`
  <fieldset>
    <legend>${label}</legend>
    <div class="segments">
      ${Object.entries(options).map(
        ([value, words]) => html`
          <label>
            <input
              type="radio"
              name=${label}
              defaultChecked=${value === chosen}
              onChange=${() => onChoose(value)}
            />
            ${words}
          </label>
        `,
      )}
    </div>
  </fieldset>
`;

/** @param {{ current: string | null, stored?: string | null, models: string[] }} props */
function Model({ current, stored, models }) {
  const saving = useAction();
  const save = submitting(saving, async (fields) => {
    await change("PUT", "settings/model", fields);
    toast("The model is saved.");
  });
  return html`
    <form class="card padded" onSubmit=${save}>
      <h2>Model</h2>
      <p class="muted">
        It is kept in agent.yaml. Those whose key is set are suggested, and any other works too.
      </p>
      ${
        stored !== undefined &&
        html`
          <p class="notice is-warning">
            The server was started with --model, which wins over ${stored ?? "agent.yaml"}. Saving here
            replaces it until the next start with that flag.
          </p>
        `
      }
      <div class="inline">
        <input
          key=${current}
          name="model"
          aria-label="Model"
          list="models"
          defaultValue=${current ?? ""}
          required
          autocomplete="off"
          autocapitalize="none"
          spellcheck=${false}
          placeholder="provider:id, or provider:id@base-url"
        />
        <button aria-busy=${saving.isBusy}>Save</button>
      </div>
      <datalist id="models">
        ${models.map((model) => html`<option value=${model} />`)}
      </datalist>
      <${Problem} text=${saving.error} />
    </form>
  `;
}

/** @param {Record<string, string>} fields */
async function saveKey(fields) {
  await api("PUT", "settings/key", fields);
  toast("The key is saved.");
}

/** @param {{ keys: Settings["keys"] }} props */
function Keys({ keys }) {
  const listed = keys.filter(({ name, source }) => source || ALWAYS_LISTED.includes(name));
  return html`
    <section class="card padded">
      <header>
        <h2>Keys</h2>
        <${DialogButton}
          button=${html`<button><${Icon} name="plus" />Another key</button>`}
          title="Another key"
          verb="Save"
          onSubmit=${saveKey}
        >
          <${Field}
            label="Name"
            name="name"
            list="key-names"
            placeholder="OPENROUTER_API_KEY"
            required
          />
          <datalist id="key-names">
            ${keys.map(({ name }) => html`<option value=${name} />`)}
          </datalist>
          <${Field} label="Key" name="key" type="password" required />
        <//>
      </header>
      <p class="muted">
        A key that you add goes into the agent's .env, out of git, and is never sent back to a browser.
        One that comes from elsewhere can only be removed there.
      </p>
      <ul class="list keys">
        ${listed.map((key) => html`<${KeyRow} key=${key.name} ...${key} />`)}
      </ul>
    </section>
  `;
}

/** @param {Settings["keys"][number]} key */
function KeyRow({ name, source }) {
  const verb = source ? "Replace" : "Add";
  return html`
    <li>
      <code class="clip">${name}</code>
      ${source && html`<${Badge} tone="good">${SOURCES[source]}<//>`}
      <span class="grow" />
      <${DialogButton}
        button=${html`<button class="quiet" aria-label="${verb} ${name}">${verb}</button>`}
        title=${name}
        verb="Save"
        onSubmit=${(/** @type {object} */ fields) => saveKey({ name, ...fields })}
      >
        <${Field} label="Key" name="key" type="password" required />
      <//>
      ${
        source === "agent" &&
        html`
          <${DialogButton}
            button=${html`<${IconButton} icon="trash" label="Remove ${name}" />`}
            title="Remove ${name}?"
            verb="Remove"
            isDanger
            onSubmit=${() => api("DELETE", "settings/key", { name })}
          >
            <p>
              It is taken out of the agent's .env. If your shell or ~/.gitagent/.env has a key of this
              name, that one is used.
            </p>
          <//>
        `
      }
    </li>
  `;
}
