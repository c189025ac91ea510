import { useEffect, useState } from "preact/hooks";
import { api } from "../core/api.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { send } from "../core/socket.js";
import { useStore } from "../core/store.js";
import { FolderChoice } from "../pages/folders.js";
import { Notice, Problem } from "../ui/page.js";
import { complain } from "../ui/toasts.js";
import { attach, Composer, focusMessage } from "./composer.js";
import { ChatDetails } from "./details.js";
import { Row } from "./rows.js";
import { useEndInView } from "./scrolling.js";
import { chat, openDraft } from "./state.js";

/** @import { Overview } from "../../protocol.js" */

const OPENERS = [
  "What can you do?",
  "Show me around this folder",
  "What do you remember about me?",
];

/** @param {{ agent?: Overview }} props */
export function ChatPage({ agent }) {
  const { id, items, status } = useStore(chat);
  const lastCue = items.findLast(({ kind }) => kind === "prompt" || kind === "approval");
  const scroller = useEndInView(`${id} ${lastCue?.id}`);
  const isWaiting = items.some((item) => item.kind === "approval");

  useEffect(() => {
    /** @param {KeyboardEvent} event */
    const stop = ({ key, isComposing }) => {
      const isForOther = isComposing || document.querySelector("dialog[open], .has-menu");
      if (key === "Escape" && !isForOther) send({ type: "stop" });
    };
    addEventListener("keydown", stop, true);
    return () => removeEventListener("keydown", stop, true);
  }, []);
  /** @param {DragEvent} event */
  const onDrag = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "drop") attach([...event.dataTransfer.files], agent);
  };

  return html`
    <div class="chat" onDragOver=${onDrag} onDrop=${onDrag}>
      <${ChatDetails} agent=${agent} />
      <div class="scroller" ref=${scroller}>
        ${
          id && items.length === 0
            ? html`<${Welcome} agent=${agent} />`
            : html`<h1 class="unseen">Chat</h1>`
        }
        <div
          class="column rows"
          role="log"
          aria-label="Conversation"
          aria-busy=${status.isBusy && !isWaiting}
        >
          ${items.map((item) => html`<${Row} key="${id} ${item.id}" item=${item} />`)}
          ${
            !id &&
            html`
              <p class="loading">
                <span class="spinner" />
                Loading…
              </p>
            `
          }
          ${id && status.isBusy && !isWaiting && html`<${Working} key=${items.length} />`}
        </div>
      </div>
      <${Composer} agent=${agent} />
    </div>
  `;
}

/** Says how long it has waited, once that is long enough to wonder. */
function Working() {
  const [seconds, setSeconds] = useState(0);
  useEffect(() => {
    const start = Date.now();
    const timer = setInterval(() => setSeconds(Math.floor((Date.now() - start) / 1000)), 1000);
    return () => clearInterval(timer);
  }, []);
  return html`
    <p class="working">
      <span class="spinner" />
      Working…${seconds >= 10 && html`<span aria-hidden="true">${seconds} s</span>`}
    </p>
  `;
}

/** @param {{ agent?: Overview }} props */
function Welcome({ agent }) {
  const { id, status } = useStore(chat);
  /** @param {string} folder */
  const moveTo = (folder) => api("PUT", "chats/folder", { id, folder }).catch(complain);
  /** @param {string} text */
  const suggest = (text) => {
    openDraft().set({ text });
    focusMessage();
  };
  return html`
    <div class="welcome column">
      <img src="/icon.svg" alt="" />
      <h1>What shall we work on?</h1>
      <p class="muted">${agent?.description || "Type, talk, or show it something."}</p>
      <div class="openers">
        ${OPENERS.map((text) => html`<button onClick=${() => suggest(text)}>${text}</button>`)}
      </div>
      <${FolderChoice} label="Work in" folders=${agent?.folders ?? []} chosen=${status.folder} onChoose=${moveTo} />
      <${Problem} text=${agent?.problem} />
      ${
        agent &&
        !agent.model &&
        !agent.problem &&
        html`
          <${Notice}>
            No model is chosen yet. Add a key and pick one under${" "}
            <a href=${linkTo("settings")}>Settings</a>.
          <//>
        `
      }
      ${
        agent?.isTrusted === false &&
        html`
          <${Notice} level="warning" icon="shield">
            This folder is not trusted, so its hooks, tools, plugins and servers are left out.
            Start with --trust to run them.
          <//>
        `
      }
    </div>
  `;
}
