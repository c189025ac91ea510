import { modelName } from "../core/format.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { Time } from "../ui/time.js";

/**
 * When a commit was made, and by whom or by which chat.
 * @param {Partial<Omit<import("../../protocol.js").MemoryChange, "commit">> & { commit: string }} change
 */
export const Provenance = ({ commit, date = "", author, model, session }) => html`
  <p class="facts">
    <${Time} at=${date} />
    <span>${model ? modelName(model) : `${author}, outside a chat`}</span>
    <code>${commit.slice(0, 7)}</code>
    ${session && model && html`<a href=${linkTo("chat", session)}>Open the chat</a>`}
  </p>
`;
