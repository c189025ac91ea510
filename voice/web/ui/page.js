// The frame of a page, and its loading, empty and failed states.

import { html } from "../core/html.js";
import { Icon } from "./icon.js";

/**
 * @import { ComponentChild, ComponentChildren } from "preact"
 * @import { IconName } from "./icon.js"
 */

/** @param {{ title: string, lead: string, action?: ComponentChild, children: ComponentChildren }} props */
export const Page = ({ title, lead, action, children }) => html`
  <div class="page">
    <div class="column">
      <header class="page-head">
        <div>
          <h1>${title}</h1>
          <p>${lead}</p>
        </div>
        ${action}
      </header>
      ${children}
    </div>
  </div>
`;

/** @param {{ label: string, onClick: () => void }} props */
export const AddButton = ({ label, onClick }) => html`
  <button class="primary" onClick=${onClick}>
    <${Icon} name="plus" />
    ${label}
  </button>
`;

/** @param {{ level?: string, icon?: IconName, role?: string, children: ComponentChildren }} props */
export const Notice = ({ level = "info", icon = "alert", role, children }) => html`
  <div class="notice is-${level}" role=${role}>
    <${Icon} name=${icon} />
    <p>${children}</p>
  </div>
`;

/** @param {{ text?: string | null }} props */
export const Problem = ({ text }) =>
  text
    ? html`<${Notice} level="error" role="alert"><span class="verbatim">${text}</span><//>`
    : null;

/** @param {{ icon: IconName, title: string, children: ComponentChildren }} props */
export const Empty = ({ icon, title, children }) => html`
  <div class="empty">
    <${Icon} name=${icon} />
    <h2>${title}</h2>
    <p>${children}</p>
  </div>
`;

/** @param {{ tone?: string, children: ComponentChildren }} props */
export const Badge = ({ tone = "plain", children }) => html`
  <span class="badge is-${tone}">${children}</span>
`;

/**
 * What was last loaded stays in view under an error.
 * @template T
 * @param {import("../core/hooks.js").Loaded<T>} loaded
 * @param {(data: T) => ComponentChild} show
 */
export const whenLoaded = ({ data, error }, show) => html`
  <${Problem} text=${error} />
  ${
    data !== undefined
      ? show(data)
      : !error &&
        html`
          <p class="loading" role="status">
            <span class="spinner" />
            Loading…
          </p>
        `
  }
`;
