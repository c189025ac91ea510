import { useState } from "preact/hooks";
import { chat, startChat } from "./chat/state.js";
import { fromNow, modelName } from "./core/format.js";
import { useLoaded } from "./core/hooks.js";
import { html } from "./core/html.js";
import { linkTo } from "./core/route.js";
import { useStore } from "./core/store.js";
import { unsaved } from "./pages/editor.js";
import { Icon } from "./ui/icon.js";
import { Badge } from "./ui/page.js";

/** @import { ChatSummary, Overview } from "../protocol.js" */

const CHATS_AT_ONCE = 40;
const SEARCH_FROM = 5;
const DAY = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });

/** @param {{ agent?: Overview, pages: { name: string, title: string }[], current: string, onChoose: () => void }} props */
export function Sidebar({ agent, pages, current, onChoose }) {
  /** @type {import("./core/hooks.js").Loaded<string[]>} */
  const { data: waiting = [] } = useLoaded("workflows/waiting", "runs_changed");
  const isAsking = waiting.length > 0;
  const hasUnsaved = useStore(unsaved).edits.size > 0;
  const start = () => {
    startChat();
    onChoose();
  };
  return html`
    <aside class="sidebar">
      <div class="brand">
        <img src="/icon.svg" alt="" />
        <div>
          <strong class="clip">${agent?.name ?? "Gitagent"}</strong>
          <span class="clip">${agent && modelName(agent.model ?? "No model chosen")}</span>
        </div>
      </div>
      <button onClick=${start}>
        <${Icon} name="plus" />
        New chat
      </button>
      <nav aria-label="Pages">
        ${pages.map(
          ({ name, title }) => html`
            <a
              href=${linkTo(name)}
              aria-current=${name === current ? "page" : undefined}
              onClick=${onChoose}
            >
              <${Icon} name=${name} />
              ${title}
              ${name === "workflows" && isAsking && html`<${Badge} tone="warning">Needs you<//>`}
              ${name === "files" && hasUnsaved && html`<${Badge} tone="warning">Unsaved<//>`}
            </a>
          `,
        )}
      </nav>
      <${PastChats} isShowing=${current === "chat"} onChoose=${onChoose} />
    </aside>
  `;
}

/** @param {{ isShowing: boolean, onChoose: () => void }} props */
function PastChats({ isShowing, onChoose }) {
  /** @type {import("./core/hooks.js").Loaded<ChatSummary[]>} */
  const { data: all, error } = useLoaded("chats", "chats_changed");
  const [query, setQuery] = useState("");
  const words = query.toLowerCase().split(/\s+/);
  const chats = all?.filter(({ title }) =>
    words.every((word) => title.toLowerCase().includes(word)),
  );
  const [count, setCount] = useState(CHATS_AT_ONCE);
  const open = useStore(chat).id;
  return html`
    <nav class="past" aria-label="Past chats">
      <h2>Chats</h2>
      ${
        (query || (all?.length ?? 0) > SEARCH_FROM) &&
        html`
          <input
            type="search"
            aria-label="Search the chats"
            placeholder="Search"
            onInput=${(/** @type {{ currentTarget: HTMLInputElement }} */ event) => setQuery(event.currentTarget.value)}
          />
        `
      }
      ${chats?.length === 0 && html`<p class="hint">${query ? "No title has that." : "Your chats will be listed here."}</p>`}
      ${!chats && error && html`<p class="hint">${error}</p>`}
      ${chats?.slice(0, count).map(
        ({ id, title, updatedAt, state }) => html`
          <a
            key=${id}
            href=${linkTo("chat", id)}
            title="${title} (${fromNow(updatedAt)})"
            aria-current=${isShowing && id === open ? "true" : undefined}
            onClick=${onChoose}
          >
            <span class="clip grow">${title}</span>
            ${!state && html`<time class="hint" aria-hidden="true" datetime=${updatedAt}>${DAY.format(new Date(updatedAt))}</time>`}
            ${state === "waiting" && html`<${Badge} tone="warning">Needs you<//>`}
            ${state === "working" && html`<span class="spinner" role="img" aria-label="Working" />`}
          </a>
        `,
      )}
      ${
        chats &&
        chats.length > count &&
        html`
          <button class="quiet" onClick=${() => setCount(count + CHATS_AT_ONCE)}>Show older</button>
        `
      }
    </nav>
  `;
}
