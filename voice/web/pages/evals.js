// The agent's test cases: run them, read what failed, and see how each commit did.

import { useState } from "preact/hooks";
import { api, withQuery } from "../core/api.js";
import { percent } from "../core/format.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { Dialog, Field } from "../ui/form.js";
import { Badge, Empty, Page, Problem, whenLoaded } from "../ui/page.js";
import { FileProblems, useProblems } from "../ui/problems.js";
import { Time } from "../ui/time.js";
import { complain } from "../ui/toasts.js";
import { PassRateChart } from "./eval-chart.js";

/**
 * @import { EvalActivity, EvalCaseInfo, EvalCaseReport, EvalOverview, EvalReport, EvalRun, History, Overview } from "../../protocol.js"
 * @import { Loaded } from "../core/hooks.js"
 */

const SHOWN_RUNS = 5;
const OFFERED_COMMITS = 50;

/** @param {{ agent?: Overview }} props */
export function EvalsPage({ agent }) {
  /** @type {Loaded<EvalOverview>} */
  const loaded = useLoaded("evals");
  /** @type {Loaded<EvalActivity>} */
  const { data: activity } = useLoaded("evals/activity", "runs_changed");
  const problems = useProblems("evals/");
  const [isChoosing, setChoosing] = useState(false);
  const post = (/** @type {string} */ route) => () => api("POST", route, {}).catch(complain);
  const action =
    !!loaded.data?.cases.length &&
    html`
      <div class="actions">
        ${
          activity?.isRunning
            ? html`<button onClick=${post("evals/stop")}>Stop</button>`
            : html`
                <button onClick=${() => setChoosing(true)}>Run on a commit</button>
                <button class="primary" onClick=${post("evals/run")}>Run the cases</button>
              `
        }
      </div>
    `;
  return html`
    <${Page} title="Evals" lead="Test cases for the agent. Each run has its own folder and memory, so it changes nothing." action=${action}>
      <${FileProblems} problems=${problems} />
      ${activity && html`<${Activity} ...${activity} />`}
      ${whenLoaded(
        loaded,
        ({ cases, history, last }) => html`
          ${
            cases.length + problems.length === 0 &&
            html`
              <${Empty} icon="evals" title="No cases yet">
                A case is a file in evals/ with a prompt and what must be true afterwards. To make one from a chat, run <code>${"gitagent eval add <session>"}</code>.
              <//>
            `
          }
          ${history.length > 0 && html`<${PassRateChart} history=${history} />`}
          ${last && html`<${Summary} ...${last} />`}
          ${cases.map((info) => {
            const report = last?.cases.find(({ name }) => name === info.name);
            return html`<${Case} key=${info.name} info=${info} report=${report} root=${agent?.agentRoot ?? ""} />`;
          })}
        `,
      )}
      ${isChoosing && html`<${CommitChoice} onClose=${() => setChoosing(false)} />`}
    <//>
  `;
}

/** @param {EvalActivity} props */
function Activity({ isRunning, progress, warnings, error }) {
  const done = progress && progress.passed + progress.failed + progress.errors;
  const text = progress
    ? `${done} of ${progress.planned} runs, ${progress.failed} failed`
    : "Starting…";
  return html`
    <${Problem} text=${error} />
    ${warnings.map((warning) => html`<div class="notice is-warning" role="status"><p>${warning}</p></div>`)}
    ${isRunning && html`<p class="loading" role="status"><span class="spinner" />${text}</p>`}
  `;
}

/** @param {EvalReport} props */
function Summary({ time, version, cases, spent }) {
  const subject = version.commit
    ? `commit ${version.commit.slice(0, 7)}`
    : "the files as they were";
  return html`
    <p class="facts">
      <b>${cases.filter(({ ok }) => ok).length} of ${cases.length} passed</b>
      <${Time} at=${time} label="Run" />
      <span>On ${subject}, with ${version.model}</span>
      <span>${spent.tokens.toLocaleString()} tokens</span>
      ${!spent.costUnknown && html`<span>$${spent.costUsd.toFixed(4)}</span>`}
    </p>
  `;
}

/** @param {EvalCaseReport} [report] */
function outcomeOf(report) {
  if (report?.ok) return ["good", "Passed"];
  if (report && (report.passRate ?? 1) < report.threshold) return ["bad", "Failed"];
  return report?.errors ? ["warning", "Error"] : ["plain", "Not run"];
}

/** @param {{ info: EvalCaseInfo, report?: EvalCaseReport, root: string }} props */
function Case({ info, report, root }) {
  const [tone, outcome] = outcomeOf(report);
  const troubled = report?.results.filter(({ status }) => status !== "passed") ?? [];
  const runs = troubled.length ? troubled.slice(0, SHOWN_RUNS) : report?.results.slice(0, 1);
  return html`
    <article class="card padded" aria-label=${info.name}>
      <header>
        <h2>${info.name}</h2>
        <${Badge} tone=${tone}>${outcome}<//>
        <a class="button quiet" href=${linkTo("files", root + info.file)} aria-label="Edit ${info.name}">Edit</a>
      </header>
      ${info.description && html`<p>${info.description}</p>`}
      ${
        typeof report?.passRate === "number" &&
        html`
          <p class="facts">
            <span>${report.passed} of ${report.passed + report.failed} runs passed</span>
            <span>95% interval: ${report.interval.map(percent).join(" to ")}</span>
            <span>${Math.round(report.tokens).toLocaleString()} tokens a run</span>
          </p>
        `
      }
      ${runs?.map((run) => html`<${Run} key=${run.id} run=${run} />`)}
    </article>
  `;
}

/** @param {{ run: EvalRun }} props */
function Run({ run }) {
  const [isOpen, setOpen] = useState(false);
  const checks = run.checks.filter(({ passed, judge }) => !passed || judge);
  return html`
    ${run.cause && html`<p class="verbatim">${run.cause}</p>`}
    ${checks.map(
      ({ assertion, passed, reason, judge }) => html`
        <p>
          <code>${assertion}</code> ${passed ? "holds" : "does not hold"}${judge && `, in the opinion of the model ${judge}`}: ${reason}
        </p>
      `,
    )}
    ${run.notes.map((note) => html`<p class="hint">${note}</p>`)}
    <details onToggle=${(/** @type {{ currentTarget: HTMLDetailsElement }} */ event) => setOpen(event.currentTarget.open)}>
      <summary>Transcript</summary>
      ${isOpen && html`<${Transcript} id=${run.id} />`}
    </details>
  `;
}

/** @param {{ id: string }} props */
function Transcript({ id }) {
  /** @type {Loaded<{ text: string }>} */
  const loaded = useLoaded(withQuery("evals/transcript", { id }));
  return whenLoaded(loaded, ({ text }) => html`<pre class="transcript" tabindex="0">${text}</pre>`);
}

/** @param {{ onClose: () => void }} props */
function CommitChoice({ onClose }) {
  /** @type {Loaded<History>} */
  const loaded = useLoaded(withQuery("history", { limit: String(OFFERED_COMMITS) }));
  /** @type {import("../ui/form.js").Submit} */
  const run = ({ commit }) => api("POST", "evals/run", { commit });
  return html`
    <${Dialog} title="Run today's cases on a commit" verb="Run" isDisabled=${!loaded.data?.changes.length} onSubmit=${run} onClose=${onClose}>
      ${whenLoaded(
        loaded,
        ({ changes }) => html`
          <${Field} as="select" label="Commit" name="commit" hint="Nothing is checked out.">
            ${changes.map(({ commit, subject }) => html`<option value=${commit}>${commit.slice(0, 7)} ${subject}</option>`)}
          <//>
        `,
      )}
    <//>
  `;
}
