// A workflow's or a schedule's runs: the button that starts one, and their list.

import { inFull } from "../core/format.js";
import { useClickPause } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Icon } from "../ui/icon.js";
import { Badge } from "../ui/page.js";

/** @import { ComponentChildren } from "preact" */

export const RUNS_AT_ONCE = 5;

const STATES = {
  running: ["plain", "Running"],
  done: ["good", "Done"],
  failed: ["bad", "Did not finish"],
};

/** @param {{ label: string, isRunning: boolean, onRun: () => void, onStop: () => void }} props */
export function RunButton({ label, isRunning, onRun, onStop }) {
  // Run and Stop take each other's place.
  const pause = useClickPause(isRunning);
  return html`
    <button class=${pause} onClick=${isRunning ? onStop : onRun}>
      <${Icon} name=${isRunning ? "stop" : "play"} />
      ${isRunning ? "Stop" : label}
    </button>
  `;
}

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
