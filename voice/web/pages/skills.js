import { useState } from "preact/hooks";
import { draftCommand } from "../chat/state.js";
import { percent } from "../core/format.js";
import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { DeleteButton, Dialog, Field, NameField } from "../ui/form.js";
import { AddButton, Badge, Empty, Page, whenLoaded } from "../ui/page.js";
import { FileProblems, useProblems } from "../ui/problems.js";
import { change } from "../ui/toasts.js";

/** @import { Skill } from "../../protocol.js" */

/** Below this the core flags a skill for review. */
const LOW_CONFIDENCE = 0.4;

export function SkillsPage() {
  /** @type {import("../core/hooks.js").Loaded<Skill[]>} */
  const loaded = useLoaded("skills");
  const [isAdding, setAdding] = useState(false);
  const problems = useProblems("skills/");
  return html`
    <${Page}
      title="Skills"
      lead="Instructions that the agent picks up when a task calls for them."
      action=${html`<${AddButton} label="New skill" onClick=${() => setAdding(true)} />`}
    >
      <${FileProblems} problems=${problems} />
      ${whenLoaded(loaded, (skills) =>
        skills.length + problems.length === 0
          ? html`
              <${Empty} icon="skills" title="No skills yet">
                Write one, or ask the agent to keep what it learned from a task that went well.
              <//>
            `
          : html`
              <div class="grid">
                ${skills.map((skill) => html`<${SkillCard} key=${skill.name} ...${skill} />`)}
              </div>
            `,
      )}
      ${
        isAdding &&
        html`
          <${Dialog}
            title="New skill"
            verb="Create"
            onClose=${() => setAdding(false)}
            onSubmit=${(/** @type {object} */ fields) => change("POST", "skills", fields)}
          >
            <${NameField} example="weekly-report" />
            <${Field}
              label="When to use it"
              name="description"
              required
              hint="The agent reads this to decide."
            />
            <${Field} as="textarea" label="Instructions" name="instructions" rows="6" required />
          <//>
        `
      }
    <//>
  `;
}

/** @param {Skill} skill */
function SkillCard({ name, description, file, origin, confidence }) {
  const use = () => draftCommand(`skill:${name}`);
  return html`
    <article class="card padded" aria-label=${name}>
      <header>
        <h2>${name}</h2>
        ${origin !== "agent" && html`<${Badge}>${origin}<//>`}
        ${
          confidence !== null &&
          html`
            <${Badge} tone=${confidence < LOW_CONFIDENCE ? "warning" : "good"}>
              ${percent(confidence)} confidence
            <//>
          `
        }
      </header>
      <p class="muted grow">${description}</p>
      <footer class="actions is-left">
        <button onClick=${use}>Use in chat</button>
        ${
          origin === "agent" &&
          html`
            <a class="button quiet" href=${linkTo("files", file)}>Edit</a>
            <span class="grow" />
            <${DeleteButton} name=${name} onDelete=${() => change("DELETE", "skills", { name })}>
              This removes the skill with all of its files. What was committed can be brought back under History.
            <//>
          `
        }
      </footer>
    </article>
  `;
}
