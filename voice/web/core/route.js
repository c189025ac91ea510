// The address names a page and a thing on it: `#/files/memory/MEMORY.md`.

import "./key.js";
import { Store } from "./store.js";

function parse() {
  const [, page = "", ...rest] = location.hash.split("/");
  try {
    return { page: page || "chat", rest: rest.map(decodeURIComponent).join("/") };
  } catch {
    return { page: "chat", rest: "" };
  }
}

export const route = new Store(parse());
addEventListener("hashchange", () => route.set(parse()));

/**
 * @param {string} page
 * @param {string} [rest]
 */
export const linkTo = (page, rest) =>
  `#/${page}${rest ? `/${rest.split("/").map(encodeURIComponent).join("/")}` : ""}`;

/** @type {(page: string, rest?: string) => void} */
export function goTo(page, rest) {
  history.pushState(null, "", linkTo(page, rest));
  route.set(parse());
}

/** @type {(page: string, rest?: string) => void} Changes the address, and adds no step to go back. */
export function renameRoute(page, rest) {
  history.replaceState(null, "", linkTo(page, rest));
  route.set(parse());
}
