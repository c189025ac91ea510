import { useState } from "preact/hooks";
import { api, withQuery } from "../core/api.js";
import { inFull } from "../core/format.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { DeleteButton, Dialog, Field, NameField } from "../ui/form.js";
import { Markdown } from "../ui/markdown.js";
import { AddButton, Badge, Empty, Page, whenLoaded } from "../ui/page.js";
import { FileProblems, useProblems } from "../ui/problems.js";
import { Time } from "../ui/time.js";
import { change, complain } from "../ui/toasts.js";
import { OlderRuns, RUNS_AT_ONCE, RunButton, RunRow } from "./runs.js";

/** @import { Job, Overview } from "../../protocol.js" */

const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const COMMON_TIMES = new Map([
  ["0 9 * * *", "Every day at 9:00"],
  ["0 9 * * mon-fri", "Weekdays at 9:00"],
  ["0 9 * * mon", "Mondays at 9:00"],
  ["0 * * * *", "Every hour"],
]);

/** @param {{ agent?: Overview }} props */
export function SchedulesPage({ agent }) {
  const problems = useProblems("schedules/");
  /** @type {import("../core/hooks.js").Loaded<Job[]>} */
  const loaded = useLoaded("schedules");
  const [isAdding, setAdding] = useState(false);
  return html`
    <${Page}
      title="Schedules"
      lead="Prompts that run on time while this server is up, with nobody to ask for approval."
      action=${html`<${AddButton} label="New schedule" onClick=${() => setAdding(true)} />`}
    >
      <${FileProblems} problems=${problems} />
      ${whenLoaded(loaded, (jobs) =>
        jobs.length + problems.length === 0
          ? html`
              <${Empty} icon="schedules" title="Nothing is scheduled">
                Have the agent sum up your day each evening, or check on something every hour.
              <//>
            `
          : jobs.map(
              (job) => html`<${JobCard} key=${job.id} job=${job} serverZone=${agent?.timezone} />`,
            ),
      )}
      ${isAdding && html`<${NewSchedule} onClose=${() => setAdding(false)} />`}
    <//>
  `;
}

/** @param {{ job: Job, serverZone?: string }} props */
function JobCard({ job, serverZone }) {
  const { id, enabled, cron, runAt, nextRunAt, lastRunAt, isRunning } = job;
  const toggle = () => change("PATCH", "schedules", { id, enabled: !enabled }).catch(complain);
  const isFixed = job.mode === "once" && runAt;
  const isFinished =
    job.mode === "once" && lastRunAt && (!runAt || Date.parse(lastRunAt) >= Date.parse(runAt));
  const when = isFixed
    ? `Once, ${inFull(runAt)}`
    : (COMMON_TIMES.get(cron) ?? html`<code>${cron}</code>`);
  /** @param {string} action */
  const post = (action) => api("POST", `schedules/${action}`, { id }).catch(complain);
  return html`
    <article class="card padded" aria-label=${id}>
      <header>
        <h2>${id}</h2>
        ${isRunning && html`<${Badge}>Running<//>`}
        <button class="switch" role="switch" aria-checked=${enabled} aria-label="Enabled" onClick=${toggle} />
      </header>
      <p class="verbatim muted">${job.prompt}</p>
      <p class="facts">
        <span>${when}</span>
        ${!isFixed && html`<span>${job.timezone ? `${job.timezone} time` : `The server's time (${serverZone})`}</span>`}
        ${!enabled && html`<span>${isFinished ? "Finished" : "Paused"}</span>`}
        ${nextRunAt && html`<${Time} label="Next" at=${nextRunAt} now="in a moment" />`}
        ${lastRunAt && html`<${Time} label="Last ran" at=${lastRunAt} />`}
      </p>
      <${Runs} id=${id} />
      <footer class="actions is-left">
        <${RunButton} label="Run now" isRunning=${isRunning} onRun=${() => post("run")} onStop=${() => post("stop")} />
        <a class="button quiet" href=${linkTo("files", job.file)}>Edit</a>
        <span class="grow" />
        <${DeleteButton} name=${id} onDelete=${() => change("DELETE", "schedules", { id })}>
          This removes the schedule${isRunning ? ", and stops its run" : ""}. If it was committed, it can be brought back under History.
        <//>
      </footer>
    </article>
  `;
}

/** @param {{ id: string }} props */
function Runs({ id }) {
  const [limit, setLimit] = useState(RUNS_AT_ONCE);
  /** @type {import("../core/hooks.js").Loaded<import("@open-gitagent/gitagent").ScheduleRun[]>} */
  const { data: runs = [] } = useLoaded(withQuery("schedules/runs", { id, limit: String(limit) }));
  return html`
    ${runs.map(
      ({ startedAt, success, result }, at) => html`
        <${RunRow} key=${startedAt} startedAt=${startedAt} state=${success ? "done" : "failed"} isLast=${at === 0}>
          <${Markdown} text=${result} />
        <//>
      `,
    )}
    <${OlderRuns} count=${runs.length} limit=${limit} setLimit=${setLimit} />
  `;
}

/** @param {{ onClose: () => void }} props */
function NewSchedule({ onClose }) {
  const [when, setWhen] = useState("0 9 * * *");
  /** @type {import("../ui/form.js").Submit} */
  const create = ({ name, prompt, cron = when, runAt }) =>
    change("POST", "schedules", {
      name,
      prompt,
      cron,
      timezone: OWN_ZONE,
      runAt: runAt && new Date(runAt).toISOString(),
    });
  return html`
    <${Dialog} title="New schedule" verb="Create" onSubmit=${create} onClose=${onClose}>
      <${NameField} example="morning-summary" />
      <${Field} as="textarea" label="Prompt" name="prompt" rows="3" required />
      <${Field}
        as="select"
        label="When"
        hint="In your time zone, ${OWN_ZONE}."
        value=${when}
        onChange=${(/** @type {{ currentTarget: HTMLSelectElement }} */ event) => setWhen(event.currentTarget.value)}
      >
        ${[...COMMON_TIMES].map(([cron, words]) => html`<option value=${cron}>${words}</option>`)}
        <option value="once">Once…</option>
        <option value="cron">By a cron line…</option>
      <//>
      ${
        when === "once" &&
        html`<${Field} label="Time" name="runAt" type="datetime-local" required />`
      }
      ${
        when === "cron" &&
        html`
          <${Field}
            label="Cron line"
            name="cron"
            placeholder="30 17 * * fri"
            required
            hint="Minute, hour, day, month and weekday."
          />
        `
      }
    <//>
  `;
}
