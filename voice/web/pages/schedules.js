import { useState } from "preact/hooks";
import { api } from "../core/api.js";
import { fromNow, inFull } from "../core/format.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { Dialog, Field, NameField } from "../ui/form.js";
import { Icon, IconButton } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { AddButton, Badge, Empty, Page, Problem, whenLoaded } from "../ui/page.js";
import { complain } from "../ui/toasts.js";

/** @import { Job } from "../../protocol.js" */

const COMMON_TIMES = new Map([
  ["0 9 * * *", "Every day at 9:00"],
  ["0 9 * * mon-fri", "Weekdays at 9:00"],
  ["0 9 * * mon", "Mondays at 9:00"],
  ["0 * * * *", "Every hour"],
]);

export function SchedulesPage() {
  /** @type {import("../core/hooks.js").Loaded<Job[]>} */
  const loaded = useLoaded("schedules");
  const [isAdding, setAdding] = useState(false);
  return html`
    <${Page}
      title="Schedules"
      lead="Prompts that run on time while this server is up, with nobody to ask for approval."
      action=${html`<${AddButton} label="New schedule" onClick=${() => setAdding(true)} />`}
    >
      ${whenLoaded(loaded, (jobs) =>
        jobs.length === 0
          ? html`
              <${Empty} icon="schedules" title="Nothing is scheduled">
                Have the agent sum up your day each evening, or check on something every hour.
              <//>
            `
          : jobs.map((job) => html`<${JobCard} key=${job.id} job=${job} />`),
      )}
      ${isAdding && html`<${NewSchedule} onClose=${() => setAdding(false)} />`}
    <//>
  `;
}

/** @param {{ job: Job }} props */
function JobCard({ job }) {
  const { id, enabled, cron, runAt, nextRunAt, lastRunAt } = job;
  const [isDeleting, setDeleting] = useState(false);
  const toggle = () => api("PATCH", "schedules", { id, enabled: !enabled }).catch(complain);
  const when =
    job.mode === "once" && runAt
      ? `Once, ${inFull(runAt)}`
      : (COMMON_TIMES.get(cron) ?? html`<code>${cron}</code>`);
  return html`
    <article class="card padded" aria-label=${id}>
      <header>
        <h2>${id}</h2>
        ${job.isRunning && html`<${Badge}>Running<//>`}
        ${
          !job.isRunning &&
          job.lastResult === "error" &&
          html`<${Badge} tone="bad">Last run failed<//>`
        }
        <button
          class="switch"
          role="switch"
          aria-checked=${enabled}
          aria-label="Enabled"
          onClick=${toggle}
        />
      </header>
      <p class="verbatim muted">${job.prompt}</p>
      <p class="facts">
        <span>${when}</span>
        ${!enabled && html`<span>Paused</span>`}
        ${
          nextRunAt &&
          html`
            <time datetime=${nextRunAt} title=${inFull(nextRunAt)}>Next ${fromNow(nextRunAt, "in a moment")}</time>
          `
        }
        ${
          lastRunAt &&
          html`
            <time datetime=${lastRunAt} title=${inFull(lastRunAt)}>
              Last ran ${fromNow(lastRunAt)}
            </time>
          `
        }
      </p>
      <${Problem} text=${job.problem} />
      ${
        job.lastAnswer &&
        html`<blockquote class="last-answer"><${Markdown} text=${job.lastAnswer} /></blockquote>`
      }
      <footer class="actions is-left">
        <button
          disabled=${job.isRunning}
          onClick=${() => api("POST", "schedules/run", { id }).catch(complain)}
        >
          <${Icon} name="play" />
          Run now
        </button>
        <a class="button quiet" href=${linkTo("files", job.file)}>Edit</a>
        <span class="grow" />
        <${IconButton} icon="trash" label="Delete ${id}" onClick=${() => setDeleting(true)} />
      </footer>
      ${
        isDeleting &&
        html`
          <${Dialog}
            title="Delete ${id}?"
            verb="Delete"
            isDanger
            onClose=${() => setDeleting(false)}
            onSubmit=${() => api("DELETE", "schedules", { id })}
          >
            <p>This removes ${job.file}.</p>
          <//>
        `
      }
    </article>
  `;
}

/** @param {{ onClose: () => void }} props */
function NewSchedule({ onClose }) {
  const [when, setWhen] = useState("0 9 * * *");
  /** @type {import("../ui/form.js").Submit} */
  const create = ({ name, prompt, cron = when, runAt }) =>
    api("POST", "schedules", { name, prompt, cron, runAt: runAt && new Date(runAt).toISOString() });
  return html`
    <${Dialog} title="New schedule" verb="Create" onSubmit=${create} onClose=${onClose}>
      <${NameField} example="morning-summary" />
      <${Field} as="textarea" label="Prompt" name="prompt" rows="3" required />
      <${Field}
        as="select"
        label="When"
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
            hint="Minute, hour, day, month and weekday, in the server's time zone."
          />
        `
      }
    <//>
  `;
}
