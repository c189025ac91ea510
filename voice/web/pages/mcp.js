import { useEffect, useState } from "preact/hooks";
import { draftCommand } from "../chat/state.js";
import { api, messageOf } from "../core/api.js";
import { useAction, useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Field, submitting } from "../ui/form.js";
import { Badge, Empty, Page, Problem, whenLoaded } from "../ui/page.js";

/**
 * @import { McpOverview, McpServerStatus, McpSignIn } from "../../protocol.js"
 * @import { Loaded } from "../core/hooks.js"
 */

const STATES = {
  connected: ["good", "Connected"],
  needsSignIn: ["warning", "Needs sign-in"],
  failed: ["bad", "Failed"],
};

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function McpPage() {
  /** @type {Loaded<McpSignIn>} */
  const last = useLoaded("mcp/sign-in", "runs_changed");
  const [signIn, isKnown] = [last.data ?? {}, Boolean(last.data ?? last.error)];
  const [loaded, setLoaded] = useState(/** @type {Loaded<McpOverview>} */ ({}));
  const [checks, setChecks] = useState(0);
  const [isChecking, setChecking] = useState(true);
  const check = () => setChecks((it) => it + 1);
  // A check starts the servers that are programs, so it is not repeated on every focus.
  useEffect(() => {
    if (!isKnown) return;
    let isCurrent = true;
    setChecking(true);
    api("POST", "mcp/check", {})
      .then(
        (data) => ({ data: /** @type {McpOverview} */ (data) }),
        (error) => ({ error: messageOf(error) }),
      )
      .then((result) => {
        if (!isCurrent) return;
        setLoaded(result);
        setChecking(false);
      });
    return () => {
      isCurrent = false;
    };
  }, [checks, isKnown, signIn.finishedAt]);

  return html`
    <${Page}
      title="MCP servers"
      lead="Other programs and services that give the agent tools and prompts."
      action=${html`<button aria-busy=${isChecking} onClick=${() => isChecking || check()}>Check again</button>`}
    >
      ${whenLoaded(
        loaded,
        ({ servers, warnings }) => html`
          ${warnings.map((text) => html`<${Problem} text=${text} />`)}
          ${
            servers.length + warnings.length === 0 &&
            html`
              <${Empty} icon="mcp" title="No MCP servers yet">
                Add one to agent.yaml, under mcp_servers.
              <//>
            `
          }
          ${servers.map(
            (server) => html`
              <${ServerCard}
                key=${server.name}
                server=${server}
                signIn=${signIn.name === server.name ? signIn : {}}
                onChange=${check}
              />
            `,
          )}
        `,
      )}
    <//>
  `;
}

/** @param {{ server: McpServerStatus, signIn: McpSignIn, onChange: () => void }} props */
function ServerCard({ server, signIn, onChange }) {
  const { name, target, state, problem, protocol, canSignIn, isSignedIn, tools, prompts } = server;
  const action = useAction();
  const [tone, label] = STATES[state];
  const start = async () => {
    /** @type {McpSignIn} */
    const { url } = await api("POST", "mcp/sign-in", { name });
    // If the browser blocks this, the card has the link.
    if (url) window.open(url, "_blank", "noopener,noreferrer");
  };
  const signOut = () => api("POST", "mcp/sign-out", { name }).then(onChange);
  return html`
    <article class="card padded" aria-label=${name}>
      <header>
        <h2>${name}</h2>
        <${Badge} tone=${tone}>${state === "connected" && isSignedIn ? "Signed in" : label}<//>
      </header>
      <p class="muted">
        ${target}${protocol && ` · ${counted(tools.length, "tool")} · MCP ${protocol}`}
      </p>
      ${state === "failed" && html`<${Problem} text=${problem} />`}
      ${prompts.map(
        ({ name: command, description }) => html`
          <p>
            <button class="quiet" title="Use in chat" onClick=${() => draftCommand(command)}>/${command}</button>
            <span class="muted"> ${description}</span>
          </p>
        `,
      )}
      <${Problem} text=${action.error || signIn.error} />
      ${signIn.url && html`<${Waiting} url=${signIn.url} />`}
      ${
        canSignIn &&
        !signIn.url &&
        html`
          <footer class="actions is-left">
            <button
              class=${state === "needsSignIn" ? "primary" : ""}
              aria-busy=${action.isBusy}
              onClick=${() => action.run(start)}
            >
              ${isSignedIn ? "Sign in again" : "Sign in"}
            </button>
            ${isSignedIn && html`<button class="quiet" onClick=${() => action.run(signOut)}>Sign out</button>`}
          </footer>
        `
      }
    </article>
  `;
}

/** @param {{ url: string }} props */
function Waiting({ url }) {
  const action = useAction();
  const finish = submitting(action, (fields) => api("POST", "mcp/sign-in/finish", fields));
  const stop = () => action.run(() => api("POST", "mcp/sign-in/stop", {}));
  return html`
    <p role="status">
      Waiting for you to sign in at <a href=${url} target="_blank" rel="noopener noreferrer">${new URL(url).host}</a>.
    </p>
    <form id="last-address" onSubmit=${finish}>
      <${Field}
        label="Last address"
        name="address"
        required
        hint="Only if Gitagent runs on another machine: the sign-in then ends at a page that does not load. Paste its address here."
      />
    </form>
    <${Problem} text=${action.error} />
    <footer class="actions is-left">
      <button form="last-address">Finish</button>
      <button class="quiet" onClick=${stop}>Cancel</button>
    </footer>
  `;
}
