import { options, render } from "preact";
import { followChats } from "./chat/state.js";
import { html } from "./core/html.js";
import { connect } from "./core/socket.js";
import { applyTheme } from "./core/theme.js";
import { Shell } from "./shell.js";

// A reply streams in faster than a screen is drawn.
options.debounceRendering = (draw) => requestAnimationFrame(draw);

applyTheme();
followChats();
connect();
render(html`<${Shell} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
