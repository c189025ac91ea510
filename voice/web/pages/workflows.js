import { useState } from "preact/hooks";
import { Question } from "../chat/tools.js";
import { api, withQuery } from "../core/api.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { DeleteButton, Dialog, Field, NameField } from "../ui/form.js";
import { Icon } from "../ui/icon.js";
import { Markdown } from "../ui/markdown.js";
import { AddButton, Empty, Page, whenLoaded } from "../ui/page.js";
import { FileProblems, useProblems } from "../ui/problems.js";
import { change, complain } from "../ui/toasts.js";
import { OlderRuns, RUNS_AT_ONCE, RunButton, RunRow } from "./runs.js";

/**
 * @import { Skill, Workflow, WorkflowRun } from "../../protocol.js"
 * @import { Loaded } from "../core/hooks.js"
 */

export function WorkflowsPage() {
  /** @type {Loaded<Workflow[]>} */
  const loaded = useLoaded("workflows");
  const problems = useProblems("workflows/");
  const [isAdding, setAdding] = useState(false);
  return html`
    <${Page}
      title="Workflows"
      lead="Steps that run in a fixed order, and stop where they need your approval."
      action=${html`<${AddButton} label="New workflow" onClick=${() => setAdding(true)} />`}
    >
      <${FileProblems} problems=${problems} />
      ${whenLoaded(loaded, (workflows) =>
        workflows.length + problems.length === 0
          ? html`
              <${Empty} icon="workflows" title="No workflows yet">
                Chain a few prompts and skills into one job that you can run again.
              <//>
            `
          : workflows.map(
              (it) => html`
                <${WorkflowCard} key=${it.name} workflow=${it} />
              `,
            ),
      )}
      ${isAdding && html`<${NewWorkflow} onClose=${() => setAdding(false)} />`}
    <//>
  `;
}

/** @param {{ workflow: Workflow }} props */
function WorkflowCard({ workflow }) {
  const { name, description, file, origin, inputs, steps } = workflow;
  const [limit, setLimit] = useState(RUNS_AT_ONCE);
  /** @type {Loaded<WorkflowRun[]>} */
  const { data: runs = [] } = useLoaded(
    withQuery("workflows/runs", { name, limit: String(limit) }),
    "runs_changed",
  );
  const [run] = runs;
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
  return html`
    <article class="card padded" aria-label=${name}>
      <header>
        <h2>${name}</h2>
        ${
          origin === "agent" &&
          html`
            <a class="button quiet" href=${linkTo("files", file)}>Edit</a>
            <${DeleteButton} name=${name} onDelete=${() => change("DELETE", "workflows", { name })}>
              This removes the workflow and its runs. If it was committed, it can be brought back under History.
            <//>
          `
        }
        <${RunButton} label="Run" isRunning=${run?.state === "running"} onRun=${start} onStop=${() => post("stop").catch(complain)} />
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
      ${runs.map((it) => html`<${Run} key=${it.id} run=${it} isLast=${it === run} />`)}
      <${OlderRuns} count=${runs.length} limit=${limit} setLimit=${setLimit} />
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

/** @param {{ run: WorkflowRun, isLast: boolean }} props */
function Run({ run: { name, startedAt, state, log, steps, question, answer }, isLast }) {
  /** @param {{ isAllowed: boolean }} given */
  const onAnswer = ({ isAllowed }) =>
    api("POST", "workflows/answer", { name, question: question?.id, isAllowed }).catch(complain);
  const results = steps.filter(({ output }) => output);
  return html`
    <${RunRow} startedAt=${startedAt} state=${state} isLast=${isLast}>
      ${log && html`<div class="log" tabindex="0"><pre>${log.trim()}</pre></div>`}
      ${results.map(({ id, output }) => html`<h3 class="hint">Result of ${id}</h3><${Markdown} text=${output} />`)}
      ${answer && answer !== results.at(-1)?.output && html`<h3 class="hint">Outputs</h3><${Markdown} text=${answer} />`}
      ${
        question &&
        html`
          <${Question}
            key=${question.id}
            title=${question.tool ? `Allow ${question.tool}?` : "The workflow waits for you"}
            args=${question.args}
            diff=${question.diff}
            note=${question.note}
            text=${!question.args && question.text}
            onAnswer=${onAnswer}
          />
        `
      }
    <//>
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
    const steps = form
      .getAll("prompt")
      .map((prompt, at) => ({ prompt, skill: chosen[at], asksFirst: form.has(`asks-${at}`) }));
    return change("POST", "workflows", { name, description, steps });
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
              ${skills.map(({ name }) => html`<option>${name}</option>`)}
            <//>
            <label class="choice">
              <input type="checkbox" name="asks-${at}" />
              Ask me before step ${at + 1}
            </label>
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
