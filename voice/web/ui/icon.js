import { html } from "../core/html.js";

/** @type {(x: number, y: number, radius: number) => string} */
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  alert: `${circle(12, 12, 9)}M12 7.5v5.5M12 16.4v.1`,
  attach:
    "M19 11.5l-7 7a4.6 4.6 0 0 1-6.5-6.5l7.3-7.3a3.1 3.1 0 0 1 4.4 4.4l-7.2 7.2a1.5 1.5 0 0 1-2.2-2.2l6.5-6.5",
  camera:
    "M5 6.5h8.5a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2zM15.5 10.5L21 8v8l-5.5-2.5",
  chat: "M6.5 4.5h11a3 3 0 0 1 3 3V14a3 3 0 0 1-3 3H11l-4.5 3.5V17a3 3 0 0 1-3-3V7.5a3 3 0 0 1 3-3z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9.5 6l6 6-6 6",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M10 8.5h8.5A1.5 1.5 0 0 1 20 10v8.5a1.5 1.5 0 0 1-1.5 1.5H10a1.5 1.5 0 0 1-1.5-1.5V10A1.5 1.5 0 0 1 10 8.5zM15.5 5.5A1.5 1.5 0 0 0 14 4H5.5A1.5 1.5 0 0 0 4 5.5V14a1.5 1.5 0 0 0 1.5 1.5",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  evals: "M4 4v16h16M8 15l3.5-4.5 3 2.5L19 7",
  file: "M7 3.5h6.5L19 9v10a1.5 1.5 0 0 1-1.5 1.5H7A1.5 1.5 0 0 1 5.5 19V5A1.5 1.5 0 0 1 7 3.5zM13.5 3.5V9H19",
  files: "M3.5 7a2 2 0 0 1 2-2h4l2 2.5h7a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2h-13a2 2 0 0 1-2-2z",
  history: "M4.5 12a7.5 7.5 0 1 0 2.3-5.4L4.5 9M4.5 4.5V9H9M12 8.5V12l2.5 2",
  mcp: "M9 3.5V8M15 3.5V8M6.5 8h11v3.5a5.5 5.5 0 0 1-11 0zM12 17v3.5",
  memory: `${circle(12, 12, 3.5)}M12 3v5.5M12 15.5V21`,
  menu: "M4 7h16M4 12h16M4 17h16",
  microphone: "M9 6a3 3 0 0 1 6 0v5.5a3 3 0 0 1-6 0zM5.5 11.5a6.5 6.5 0 0 0 13 0M12 18v3",
  muted: "M9 6a3 3 0 0 1 6 0v5.5a3 3 0 0 1-6 0zM5.5 11.5a6.5 6.5 0 0 0 13 0M12 18v3M4 3.5l16 17",
  play: "M8 5.5v13l10.5-6.5z",
  plus: "M12 5v14M5 12h14",
  schedules: `${circle(12, 12, 8.5)}M12 7.5V12l3 2`,
  screen:
    "M5 4.5h14a2 2 0 0 1 2 2V14a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6.5a2 2 0 0 1 2-2zM8.5 20h7M12 16v4",
  search: `${circle(11, 11, 6.5)}M16 16l4.5 4.5`,
  send: "M12 19V5.5M6 11l6-6 6 6",
  settings: `M4 7.5h8M17 7.5h3M4 16.5h3M12 16.5h8${circle(14.5, 7.5, 2.5)}${circle(9.5, 16.5, 2.5)}`,
  shield: "M12 3.5l7 2.5v5.5c0 4.2-2.8 7.4-7 9-4.2-1.6-7-4.8-7-9V6z",
  skills: "M13 3L5.5 13.5H11L10.5 21l8-11H13z",
  stop: "M8 7h8a1 1 0 0 1 1 1v8a1 1 0 0 1-1 1H8a1 1 0 0 1-1-1V8a1 1 0 0 1 1-1z",
  trash: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 13h9l1-13",
  workflows: "M4 4h6.5v6.5H4zM13.5 13.5H20V20h-6.5zM7.25 10.5v3.75a2.5 2.5 0 0 0 2.5 2.5h3.75",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {{ name: IconName }} props */
export const Icon = ({ name }) => html`
  <svg class="icon icon-${name}" viewBox="0 0 24 24" aria-hidden="true">
    <path d=${PATHS[name]} />
  </svg>
`;

/** @param {{ icon: IconName, label: string, kind?: string } & Record<string, unknown>} props */
export const IconButton = ({ icon, label, kind = "", ...rest }) => html`
  <button type="button" class="icon-button ${kind}" aria-label=${label} title=${label} ...${rest}>
    <${Icon} name=${icon} />
  </button>
`;
