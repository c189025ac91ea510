import { useEffect, useState } from "preact/hooks";
import { fromNow, inFull } from "../core/format.js";
import { html } from "../core/html.js";

const TICK_MS = 15_000;

/**
 * How long ago or ahead a time is, kept current.
 * @param {{ at: string, label?: string, now?: string }} props `now` is the words for this moment.
 */
export function Time({ at, label, now }) {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick(Date.now()), TICK_MS);
    return () => clearInterval(timer);
  }, []);
  const words = [label, fromNow(at, now)].filter(Boolean).join(" ");
  return html`<time datetime=${at} title=${inFull(at)}>${words}</time>`;
}
