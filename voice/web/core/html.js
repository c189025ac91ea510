import htm from "htm";
import { h } from "preact";

/**
 * Markup as virtual nodes. What is put into it is never parsed, so it stays text.
 * @type {(strings: TemplateStringsArray, ...values: unknown[]) => import("preact").ComponentChild}
 */
export const html = /** @type {typeof htm.default} */ (/** @type {unknown} */ (htm)).bind(h);
