// Short messages that belong to no page. An error stays until it is dismissed, or the page is left.

import { api, messageOf, UNREACHABLE } from "../core/api.js";
import { html } from "../core/html.js";
import { route } from "../core/route.js";
import { on } from "../core/socket.js";
import { Store, useStore } from "../core/store.js";
import { Icon, IconButton } from "./icon.js";

const SHOWN_MS = 4000;

const toasts = new Store({ list: /** @type {{ text: string, isError: boolean }[]} */ ([]) });

let shownOn = route.value.page;
route.subscribe(({ page }) => {
  if (page !== shownOn) toasts.set({ list: toasts.value.list.filter((it) => !it.isError) });
  shownOn = page;
});

on("connected", () =>
  toasts.set({ list: toasts.value.list.filter((it) => !it.text.includes(UNREACHABLE)) }),
);

/** @param {string} text */
const others = (text) => toasts.value.list.filter((it) => it.text !== text);

/** @param {string} text */
export function toast(text, isError = false) {
  const shown = { text, isError };
  toasts.set({ list: [...others(text).slice(-2), shown] });
  const hide = () => toasts.set({ list: toasts.value.list.filter((it) => it !== shown) });
  if (!isError) setTimeout(hide, SHOWN_MS);
}

/** @param {unknown} error */
export const complain = (error) => toast(messageOf(error), true);

/**
 * A request that changes the agent. The user is told if the change could not be committed.
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} body
 */
export async function change(method, path, body) {
  /** @type {T & { warning?: string }} */
  const reply = await api(method, path, body);
  if (reply.warning) toast(reply.warning, true);
  return reply;
}

export function Toasts() {
  const { list } = useStore(toasts);
  return html`
    <div class="toasts" aria-live="polite">
      ${list.map(
        ({ text, isError }) => html`
          <div
            key=${text}
            class="toast ${isError ? "is-error" : ""}"
            role=${isError ? "alert" : "status"}
          >
            <${Icon} name=${isError ? "alert" : "check"} />
            <p>${text}</p>
            <${IconButton}
              icon="close"
              label="Dismiss"
              onClick=${() => toasts.set({ list: others(text) })}
            />
          </div>
        `,
      )}
    </div>
  `;
}
