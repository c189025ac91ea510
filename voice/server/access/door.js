// The page for someone who is not signed in. It says nothing about the agent.

import { createHash } from "node:crypto";

const STYLE = `
:root { color-scheme: light dark; font: 16px/1.55 system-ui, sans-serif; }
body { margin: 0; min-height: 100vh; display: grid; place-items: center;
  background: light-dark(#f5f3ef, #141312); color: light-dark(#211f1c, #ece9e4); }
main { box-sizing: border-box; width: min(27rem, 100vw - 2rem); padding: 2rem; border-radius: 16px;
  background: light-dark(#fff, #22201e); box-shadow: 0 8px 30px #0002; }
h1 { margin: 0 0 .75rem; font-size: 1.3rem; }
p { margin: .75rem 0 0; }
code { white-space: nowrap; font-size: .88em; padding: .1em .35em; border-radius: 5px; background: #8882; }
label { display: block; margin-top: 1rem; font-size: .9rem; font-weight: 600; }
input, button { box-sizing: border-box; width: 100%; margin-top: .3rem; padding: .6rem .75rem;
  font: inherit; font-size: 1rem; color: inherit; background: none; border: 1px solid #888; border-radius: 9px; }
button { margin-top: 1.5rem; border: 0; background: #c8431f; color: #fff; font-weight: 600; cursor: pointer; }
[role=alert] { color: light-dark(#b3261e, #ff9b8f); }
`;

const HOW_TO = `<h1>Open the launch link</h1>
<p>This browser is not signed in to Gitagent yet.</p>
<p>The terminal that runs <code>gitagent --voice</code> shows a link with <code>?token=</code> in it.
Open that link once, and this address works from then on.</p>`;

/** @param {string} username */
const form = (username) => `<h1>Sign in to Gitagent</h1>
<form method="post" action="/sign-in">
<label>User name <input name="username" autocomplete="username" autocapitalize="none" required value="${escaped(username)}" ${username ? "" : "autofocus"}></label>
<label>Password <input name="password" type="password" autocomplete="current-password" required ${username ? "autofocus" : ""}></label>
<button>Sign in</button>
</form>`;

/** A browser sends no server the page that was asked for. `web/core/key.js` goes there afterwards. */
const SCRIPT = `if (location.hash.startsWith("#/")) sessionStorage.setItem("gitagent-wanted", location.hash);`;

/** @param {string} text */
const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
/** @param {string} text */
const escaped = (text) => text.replace(/[&<>"']/g, (it) => `&#${it.charCodeAt(0)};`);

export const DOOR_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": `default-src 'none'; style-src ${hash(STYLE)}; script-src ${hash(SCRIPT)}; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
};

/**
 * @param {boolean} wantsPassword
 * @param {string} [problem] Our own words, never a visitor's: it is not escaped.
 * @param {string} [username] What was typed in the last try.
 */
export function doorPage(wantsPassword, problem, username = "") {
  return `<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · Gitagent</title><style>${STYLE}</style><script>${SCRIPT}</script>
<main>${wantsPassword ? form(username) : HOW_TO}${problem ? `<p role="alert">${problem}</p>` : ""}</main></html>`;
}
