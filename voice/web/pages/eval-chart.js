// The pass rate of each commit that the cases were run on, with one line for each model.

import { percent } from "../core/format.js";
import { html } from "../core/html.js";

/** @import { EvalHistoryPoint } from "../../protocol.js" */

const MAX_COMMITS = 30;
const MAX_LABELS = 6;
const COLOURS = 4;

/** @param {EvalHistoryPoint} point */
const labelOf = ({ commit, isChanged }) => `${commit.slice(0, 7)}${isChanged ? "+" : ""}`;

/** @param {{ history: EvalHistoryPoint[] }} props Oldest first. */
export function PassRateChart({ history }) {
  const labels = [...new Set(history.map(labelOf))].slice(-MAX_COMMITS);
  const points = history.filter((point) => labels.includes(labelOf(point)));
  const models = [...new Set(points.map(({ model }) => model))];
  // Places are in percent, so that the chart takes any width and its text keeps its size.
  const x = (/** @type {string} */ label) =>
    `${((labels.indexOf(label) + 0.5) / labels.length) * 100}%`;
  const y = (/** @type {number} */ rate) => `${(1 - rate) * 100}%`;
  const step = Math.ceil(labels.length / MAX_LABELS);
  const shown = labels.filter((_, index) => (labels.length - 1 - index) % step === 0);

  /** @type {(model: string, index: number) => unknown} */
  const series = (model, index) => html`
    <g class="series-${index % COLOURS}">
      ${points
        .filter((point) => point.model === model)
        .map((point, at, own) => {
          const [label, { passRate, subject }, last] = [labelOf(point), point, own[at - 1]];
          return html`
            ${last && html`<line x1=${x(labelOf(last))} y1=${y(last.passRate)} x2=${x(label)} y2=${y(passRate)} />`}
            <circle cx=${x(label)} cy=${y(passRate)} r="4.5"><title>${`${label} ${subject}: ${percent(passRate)}`}</title></circle>
          `;
        })}
    </g>
  `;
  return html`
    <section class="card padded" aria-label="Pass rate by commit">
      <header>
        <h2>Pass rate by commit</h2>
        ${models.map((model, index) => html`<span class="legend series-${index % COLOURS}">${model}</span>`)}
      </header>
      <div class="chart">
        <svg role="img" aria-label="A line chart of the figures that are listed below">
          ${[0, 0.5, 1].map(
            (rate) => html`
              <line class="rule" x1="0" x2="100%" y1=${y(rate)} y2=${y(rate)} />
              <text x="-8" y=${y(rate)} dy="4" text-anchor="end">${percent(rate)}</text>
            `,
          )}
          ${shown.map((label) => html`<text x=${x(label)} y="100%" dy="22" text-anchor="middle">${label}</text>`)}
          ${models.map(series)}
        </svg>
      </div>
      <details>
        <summary>The figures</summary>
        <ul class="list">
          ${[...points].reverse().map(
            (point) => html`
              <li>
                <code>${labelOf(point)}</code>
                <span class="grow">${point.subject}${point.isChanged && ", with changes that are not committed"}</span>
                <span class="hint">${point.cases} ${point.cases === 1 ? "case" : "cases"} on ${point.model}</span>
                <b>${percent(point.passRate)}</b>
              </li>
            `,
          )}
        </ul>
      </details>
    </section>
  `;
}
