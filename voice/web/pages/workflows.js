import { useState } from "preact/hooks";
import { Question } from "../chat/tools.js";
import { api } from "../core/api.js";
import { useClickPause, useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { Dialog, Field, NameField } from "../ui/form.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { AddButton, Badge, Empty, Page, whenLoaded } from "../ui/page.js";
import { complain } from "../ui/toasts.js";

/**
 * @import { Skill, Workflow, WorkflowRun } from "../../protocol.js"
 * @import { Loaded } from "../core/hooks.js"
 */

const STATES = {
  running: ["plain", "Running"],
  done: ["good", "Done"],
  failed: ["bad", "Did not finish"],
};

export function WorkflowsPage() {
  /** @type {Loaded<Workflow[]>} */
  const loaded = useLoaded("workflows");
  /** @type {Loaded<Record<string, WorkflowRun>>} */
  const { data: byName = {} } = useLoaded("workflows/runs", "runs_changed");
  const runs = new Map(Object.entries(byName));
  const [isAdding, setAdding] = useState(false);
  return html`
    <${Page}
      title="Workflows"
      lead="Steps that run in a fixed order, and stop where they need your approval."
      action=${html`<${AddButton} label="New workflow" onClick=${() => setAdding(true)} />`}
    >
      ${whenLoaded(loaded, (workflows) =>
        workflows.length === 0
          ? html`
              <${Empty} icon="workflows" title="No workflows yet">
                Chain a few prompts and skills into one job that you can run again.
              <//>
            `
          : workflows.map(
              (it) => html`
                <${WorkflowCard} key=${it.name} workflow=${it} run=${runs.get(it.name)} />
              `,
            ),
      )}
      ${isAdding && html`<${NewWorkflow} onClose=${() => setAdding(false)} />`}
    <//>
  `;
}

/** @param {{ workflow: Workflow, run?: WorkflowRun }} props */
function WorkflowCard({ workflow, run }) {
  const { name, description, file, origin, inputs, steps } = workflow;
  const [isAsking, setAsking] = useState(false);
  /** @type {(action: string, fields?: object) => Promise<unknown>} */
  const post = (action, fields) => api("POST", `workflows/${action}`, { name, ...fields });
  const hasFailed = run?.state === "failed";
  const start = () =>
    inputs.length > 0 || hasFailed ? setAsking(true) : post("run").catch(complain);
  /** @type {import("../ui/form.js").Submit} */
  const startWith = (fields) =>
    post("run", {
      restart: "restart" in fields,
      inputs: Object.fromEntries(inputs.map((input, at) => [input.name, fields[at]])),
    });
  // Run and Stop take each other's place.
  const pause = useClickPause(run?.state === "running");
  return html`
    <article class="card padded" aria-label=${name}>
      <header>
        <h2>${name}</h2>
        ${run && html`<${Badge} tone=${STATES[run.state][0]}>${STATES[run.state][1]}<//>`}
        ${
          origin === "agent" && html`<a class="button quiet" href=${linkTo("files", file)}>Edit</a>`
        }
        ${
          run?.state === "running"
            ? html`
                <button class=${pause} onClick=${() => post("stop").catch(complain)}>
                  <${Icon} name="stop" />
                  Stop
                </button>
              `
            : html`
                <button class=${pause} onClick=${start}>
                  <${Icon} name="play" />
                  Run
                </button>
              `
        }
      </header>
      <p class="muted">${description}</p>
      ${
        steps.length > 0 &&
        html`
          <ol class="steps">
            ${steps.map((step) => html`<li><span class="clip">${step}</span></li>`)}
          </ol>
        `
      }
      ${run?.log && html`<div class="log"><pre>${run.log.trim()}</pre></div>`}
      ${
        run?.question &&
        html`
          <${Question}
            key=${run.question.id}
            title=${run.question.tool ? `Allow ${run.question.tool}?` : "The workflow waits for you"}
            args=${run.question.args}
            diff=${run.question.diff}
            note=${run.question.note}
            text=${!run.question.args && run.question.text}
            onAnswer=${(/** @type {{ isAllowed: boolean }} */ { isAllowed }) => post("answer", { question: run.question?.id, isAllowed }).catch(complain)}
          />
        `
      }
      ${run?.answer && html`<${Markdown} text=${run.answer} />`}
      ${
        isAsking &&
        html`
          <${Dialog}
            title="Run ${name}"
            verb="Run"
            onSubmit=${startWith}
            onClose=${() => setAsking(false)}
          >
            ${inputs.map(
              (input, at) => html`
                <${Field}
                  label=${input.name}
                  name=${at}
                  hint=${input.description}
                  placeholder=${input.default}
                  required=${input.isRequired}
                />
              `,
            )}
            <label class="choice">
              <input type="checkbox" name="restart" />
              Start over, if an earlier run stopped partway
            </label>
          <//>
        `
      }
    </article>
  `;
}

/** @param {{ onClose: () => void }} props */
function NewWorkflow({ onClose }) {
  /** @type {Loaded<Skill[]>} */
  const { data: skills = [] } = useLoaded("skills");
  const [count, setCount] = useState(1);
  /** @type {import("../ui/form.js").Submit} */
  const create = ({ name, description }, form) => {
    const chosen = form.getAll("skill");
    const steps = form.getAll("prompt").map((prompt, at) => ({ prompt, skill: chosen[at] }));
    return api("POST", "workflows", { name, description, steps });
  };
  return html`
    <${Dialog} title="New workflow" verb="Create" onSubmit=${create} onClose=${onClose}>
      <${NameField} example="release-notes" />
      <${Field} label="Description" name="description" required />
      ${Array.from(
        { length: count },
        (_, at) => html`
          <div class="pair">
            <${Field} label="Step ${at + 1}" name="prompt" placeholder="What to do" required />
            <${Field} as="select" label="With" name="skill">
              <option value="">No skill</option>
              <option value="__approval_gate__">My approval</option>
              ${skills.map(({ name }) => html`<option>${name}</option>`)}
            <//>
          </div>
        `,
      )}
      <div class="actions is-left">
        <button type="button" onClick=${() => setCount(count + 1)}>
          <${Icon} name="plus" />
          Add a step
        </button>
        ${
          count > 1 &&
          html`
            <button type="button" class="quiet" onClick=${() => setCount(count - 1)}>
              Remove the last
            </button>
          `
        }
      </div>
    <//>
  `;
}
