// One row of a chat, of any kind.

import { useMemo } from "preact/hooks";
import { fileName } from "../core/format.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { send } from "../core/socket.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { Notice } from "../ui/page.js";
import { Picture } from "../ui/picture.js";
import { focusMessage } from "./composer.js";
import { PromptActions } from "./prompt-actions.js";
import { Question, ToolRow } from "./tools.js";

/** @import { Approval, Item, Prompt, Reply, Speech } from "../../protocol.js" */

const ATTACHED = /^\[File saved to: (.+)\]$/gm;

/**
 * With a separate workspace, the model is told the whole path of an upload in the state folder.
 * @param {string} path
 */
const pagePath = (path) => path.replace(/^(\/|[a-z]:\\).*[/\\]uploads[/\\]/i, "uploads:/");

/** @param {Prompt} prompt */
function PromptRow(prompt) {
  const { text, isSpoken, state } = prompt;
  const note = html`<${PromptActions} prompt=${prompt} />`;
  if (isSpoken)
    return html`
      <div class="handover">
        <${Icon} name="skills" />
        <span>
          <b>Handed to the agent:</b> ${text}
        </span>
        ${note}
      </div>
    `;
  const paths = [...text.matchAll(ATTACHED)].map(([, path = ""]) => pagePath(path));
  const words = text.replace(ATTACHED, "").trim();
  return html`
    <div class="from-user ${state ? "is-held" : ""}">
      <span class="unseen">You:</span>
      ${paths.map(
        (path) => html`
          <a class="attachment" href=${linkTo("files", path)}>
            ${/\.(png|jpe?g|gif|webp)$/i.test(path) && html`<${Picture} path=${path} />`}
            <span>
              <${Icon} name="file" />
              <span class="clip">${fileName(path)}</span>
            </span>
          </a>
        `,
      )}
      ${words && html`<p class="bubble">${words}</p>`}
      ${note}
    </div>
  `;
}

/** @param {Reply} reply */
const ReplyRow = ({ text, thinking }) => html`
  <div class="reply">
    ${
      thinking &&
      html`
        <details class="thinking">
          <summary>
            <${Icon} name="chevron" />
            Thinking
          </summary>
          <p class="verbatim">${thinking}</p>
        </details>
      `
    }
    <${Markdown} text=${text} />
  </div>
`;

/** @param {Speech} speech */
const SpeechRow = ({ role, text }) => html`
  <div class="speech ${role === "user" ? "from-user" : ""}">
    <span class="hint">
      <${Icon} name="microphone" />
      ${role === "user" ? "You said" : "Said aloud"}
    </span>
    <p class=${role === "user" ? "bubble" : ""}>${text || "…"}</p>
  </div>
`;

/** @param {import("../../protocol.js").Notice} notice */
const NoticeRow = ({ level, text }) =>
  level === "info"
    ? html`<p class="hint">${text}</p>`
    : html`
        <${Notice} level=${level} role=${level === "error" ? "alert" : undefined}>
          <span class="verbatim">${text} </span>
          ${
            level === "error" &&
            /key|model/i.test(text) &&
            html`<a href=${linkTo("settings")}>Open Settings</a>`
          }
        <//>
      `;

/** @param {Approval & Item} approval */
function ApprovalRow({ id, name, ...shown }) {
  /** @param {import("../../protocol.js").Answer} answer */
  const onAnswer = (answer) => {
    send({ type: "answer", item: id, ...answer });
    focusMessage();
  };
  return html`<${Question} title="Allow ${name}?" takesReason ...${shown} onAnswer=${onAnswer} />`;
}

const ROWS = {
  prompt: PromptRow,
  reply: ReplyRow,
  speech: SpeechRow,
  tool: ToolRow,
  approval: ApprovalRow,
  notice: NoticeRow,
};

/** @param {{ item: Item }} props */
export const Row = ({ item }) => useMemo(() => html`<${ROWS[item.kind]} ...${item} />`, [item]);
