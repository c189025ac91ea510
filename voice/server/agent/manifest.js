import { isMap, isScalar, parseDocument, stringify } from "yaml";
import { Failure } from "../failure.js";

/**
 * `agent.yaml` with another model, and the comments that it had.
 * @param {string} text
 * @param {string} model
 */
export function withModel(text, model) {
  const document = parseDocument(text);
  const [error] = document.errors;
  if (error)
    throw new Failure(
      422,
      `agent.yaml cannot be read: ${error.message.split("\n")[0]} Correct it under Files.`,
    );
  const path = isMap(document.get("model", true)) ? ["model", "preferred"] : ["model"];
  const node = document.getIn(path, true);

  // Where there is a value to replace, no other byte changes.
  if (isScalar(node) && node.range && node.source && !node.type?.startsWith("BLOCK")) {
    const isPlain = /^[\w:@/.-]+$/.test(model);
    const value = isPlain ? stringify(model).trimEnd() : JSON.stringify(model);
    return text.slice(0, node.range[0]) + value + text.slice(node.range[1]);
  }
  document.setIn(
    path,
    path.length === 1 && !node ? document.createNode({ preferred: model }) : model,
  );
  const changed = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  return text.includes("\r\n") ? changed.replace(/\r?\n/g, "\r\n") : changed;
}
