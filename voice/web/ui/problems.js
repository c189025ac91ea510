// What is wrong in the agent's files. A part that does not load is in no list, so this stands for it.

import { useLoaded } from "../core/hooks.js";
import { html } from "../core/html.js";
import { linkTo } from "../core/route.js";
import { Notice } from "./page.js";

/** @import { FileProblem } from "../../protocol.js" */

/**
 * @param {string} start Of the paths, from the agent's folder. An error in `agent.yaml` always counts.
 */
export function useProblems(start) {
  /** @type {import("../core/hooks.js").Loaded<FileProblem[]>} */
  const { data = [] } = useLoaded("problems");
  return data.filter(
    ({ file, severity }) =>
      file.startsWith(start) || (file === "agent.yaml" && severity === "error"),
  );
}

/** @param {{ problems: FileProblem[], isInEditor?: boolean }} props */
export const FileProblems = ({ problems, isInEditor }) =>
  problems.map(
    ({ file, link, line, message, severity }) => html`
      <${Notice} level=${severity} role="status">
        <b>${file}, line ${line}:</b> <span class="verbatim">${message}</span>${" "}
        ${!isInEditor && html`<a href=${linkTo("files", link)} aria-label="Edit ${file}">Edit</a>`}
      <//>
    `,
  );
