// The list of a workflow's or a schedule's runs.

import { inFull } from "../core/format.js";
import { html } from "../core/html.js";
import { Badge } from "../ui/page.js";

/** @import { ComponentChildren } from "preact" */

export const RUNS_AT_ONCE = 5;

const STATES = {
  running: ["plain", "Running"],
  done: ["good", "Done"],
  failed: ["bad", "Did not finish"],
};

/** @param {{ startedAt: string, state: keyof typeof STATES, isLast: boolean, children: ComponentChildren }} props */
export const RunRow = ({ startedAt, state, isLast, children }) => html`
  <details class="run" open=${isLast}>
    <summary>
      <time datetime=${startedAt}>${inFull(startedAt)}</time>${" "}
      <${Badge} tone=${STATES[state][0]}>${STATES[state][1]}<//>
    </summary>
    <div>${children}</div>
  </details>
`;

/** @param {{ count: number, limit: number, setLimit: (limit: number) => void }} props */
export const OlderRuns = ({ count, limit, setLimit }) =>
  count >= limit &&
  html`<button class="quiet" onClick=${() => setLimit(limit * 4)}>Show older runs</button>`;
