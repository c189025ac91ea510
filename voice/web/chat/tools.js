// Tool calls: as they ran, and as they ask for approval.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useClickPause } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Store, useStore } from "../core/store.js";
import { Icon } from "../ui/icon.js";

/** @import { Args, DiffLine, ShownChange, ToolCall } from "../../protocol.js" */

const LINES_AT_ONCE = 300;
const IN_THE_DIFF = ["content", "old_string", "new_string"];
const TELLING = ["command", "pattern", "path", "query", "content", "action"];
const LINE_KINDS = { "+": "is-added", "-": "is-removed", " ": "", "…": "is-gap" };

/**
 * Characters that would hide or reorder the text of a command are spelt out.
 * @param {unknown} value
 */
const plainly = (value) =>
  (typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "")).replace(
    /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu,
    (character) => `\\u{${character.charCodeAt(0).toString(16)}}`,
  );

/** @param {{ lines: DiffLine[] }} props */
export function Diff({ lines }) {
  const [count, setCount] = useState(LINES_AT_ONCE);
  const more = lines.length - count;
  return html`
    <div class="diff" tabindex="0">
      ${lines.slice(0, count).map(
        ({ sign, text, number }) => html`
          <div class=${LINE_KINDS[sign]}>
            <span class="number">${number}</span>
            <span class="sign">${sign}</span>
            ${plainly(text)}
          </div>
        `,
      )}
      ${
        more > 0 &&
        html`
          <button class="quiet" onClick=${() => setCount(count * 4)}>${more} more lines</button>
        `
      }
    </div>
  `;
}

/** @param {{ args: Args, except?: string } & ShownChange} props */
function Details({ args, diff, note, except }) {
  const listed = Object.entries(args).filter(
    ([name]) => !(diff && IN_THE_DIFF.includes(name)) && name !== except,
  );
  return html`
    ${
      listed.length > 0 &&
      html`
        <dl class="args">
          ${listed.map(
            ([name, value]) => html`
              <dt>${name}</dt>
              <dd>${plainly(value)}</dd>
            `,
          )}
        </dl>
      `
    }
    ${note && html`<p class="change-note">${plainly(note)}</p>`}
    ${diff && html`<${Diff} lines=${diff} />`}
  `;
}

/** @param {ToolCall} call */
export function ToolRow({ name, args, state, result, progress, diff, note }) {
  /** @type {[boolean | undefined, (isOpen: boolean) => void]} */
  const [choice, setChoice] = useState();
  const isChange = diff !== undefined && state === "done";
  const isOpen = choice ?? (isChange || state === "failed");
  const gist = TELLING.map((key) => args[key]).find(Boolean) ?? Object.values(args)[0];
  /** @param {string} sign */
  const count = (sign) => diff?.filter((line) => line.sign === sign).length;
  return html`
    <div class="tool is-${state}">
      <button class="tool-head" aria-expanded=${isOpen} onClick=${() => setChoice(!isOpen)}>
        ${
          state === "running"
            ? html`<span class="spinner" />`
            : html`<${Icon} name=${state === "done" ? "check" : "close"} />`
        }
        <b>${name}</b>
        <code class="clip">${plainly(gist).slice(0, 200)}</code>
        <span class="unseen">${state}</span>
        ${
          isChange &&
          html`
            <span class="counts">
              <ins>+${count("+")}</ins>
              <del>−${count("-")}</del>
            </span>
          `
        }
        <${Icon} name="chevron" />
      </button>
      ${progress && html`<pre class="result clip">${plainly(progress)}</pre>`}
      ${
        isOpen &&
        html`
          <${Details} args=${args} diff=${diff} note=${note} except=${isChange ? "path" : undefined} />
          ${result && !isChange && html`<pre class="result" tabindex="0">${result}</pre>`}
        `
      }
    </div>
  `;
}

/** Counts the questions that have gone, since the others then move. */
const questions = new Store({ gone: 0 });

/** @param {{ title: string, text?: string, args?: Args, always?: string, takesReason?: boolean, onAnswer: (answer: import("../../protocol.js").Answer) => void } & ShownChange} props */
export function Question({ title, text, args, diff, note, always, takesReason, onAnswer }) {
  const box = useRef(/** @type {HTMLInputElement | null} */ (null));
  // State would be a render behind when Enter comes right after the last letter.
  const reason = () => box.current?.value ?? "";
  const deny = () => onAnswer({ isAllowed: false, reason: reason() });
  const pause = useClickPause(useStore(questions).gone);
  useLayoutEffect(() => () => questions.set({ gone: questions.value.gone + 1 }), []);
  return html`
    <section class="question" aria-label=${title}>
      <h2>
        <${Icon} name="shield" />
        ${title}
      </h2>
      ${text && html`<p class="verbatim">${plainly(text)}</p>`}
      ${args && html`<${Details} args=${args} diff=${diff} note=${note} />`}
      <footer class="actions">
        ${
          takesReason &&
          html`
            <input
              ref=${box}
              class="grow"
              aria-label="Reason for a no"
              placeholder="If not, say why"
              onKeyDown=${(/** @type {KeyboardEvent} */ event) => event.key === "Enter" && !event.isComposing && reason() && deny()}
            />
          `
        }
        <button class=${pause} onClick=${deny}>Deny</button>
        ${
          always &&
          html`
            <button
              class=${pause}
              title="From now on, ${plainly(always)} runs in this folder without a question"
              onClick=${() => onAnswer({ isAllowed: true, isAlways: true })}
            >
              Always
            </button>
          `
        }
        <button class="solid ${pause}" onClick=${() => onAnswer({ isAllowed: true })}>Allow</button>
      </footer>
    </section>
  `;
}
