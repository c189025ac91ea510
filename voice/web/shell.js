// What surrounds every page.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { CallBar } from "./chat/call-bar.js";
import { ChatPage } from "./chat/page.js";
import { chat } from "./chat/state.js";
import { useLoaded } from "./core/hooks.js";
import { html } from "./core/html.js";
import { route } from "./core/route.js";
import { connection } from "./core/socket.js";
import { useStore } from "./core/store.js";
import { EvalsPage } from "./pages/evals.js";
import { FilesPage } from "./pages/files.js";
import { HistoryPage } from "./pages/history.js";
import { McpPage } from "./pages/mcp.js";
import { MemoryPage } from "./pages/memory.js";
import { SchedulesPage } from "./pages/schedules.js";
import { SettingsPage } from "./pages/settings.js";
import { SkillsPage } from "./pages/skills.js";
import { WorkflowsPage } from "./pages/workflows.js";
import { Sidebar } from "./sidebar.js";
import { IconButton } from "./ui/icon.js";
import { Places } from "./ui/markdown.js";
import { Toasts } from "./ui/toasts.js";

const CHAT = { name: "chat", title: "Chat", View: ChatPage };
const PAGES = [
  CHAT,
  { name: "memory", title: "Memory", View: MemoryPage },
  { name: "skills", title: "Skills", View: SkillsPage },
  { name: "mcp", title: "MCP servers", View: McpPage },
  { name: "workflows", title: "Workflows", View: WorkflowsPage },
  { name: "schedules", title: "Schedules", View: SchedulesPage },
  { name: "evals", title: "Evals", View: EvalsPage },
  { name: "history", title: "History", View: HistoryPage },
  { name: "files", title: "Files", View: FilesPage },
  { name: "settings", title: "Settings", View: SettingsPage },
];

export function Shell() {
  const { page, rest } = useStore(route);
  const { isLost } = useStore(connection);
  /** @type {import("./core/hooks.js").Loaded<import("../protocol.js").Overview>} */
  const { data: agent } = useLoaded("overview");
  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const { name, title, View } = PAGES.find((it) => it.name === page) ?? CHAT;

  const { folder } = useStore(chat).status;
  const places = useMemo(() => {
    const folders = agent?.folders ?? [];
    const own = name === "chat" ? folders.find(({ path }) => path === folder) : undefined;
    return { start: own?.prefix ?? "", folders };
  }, [agent, name, folder]);

  useEffect(() => {
    document.title = `${title} · ${agent?.name ?? "Gitagent"}`;
  }, [title, agent?.name]);
  // The chat puts the focus in its own box.
  useEffect(() => {
    if (name !== "chat") main.current?.focus();
  }, [name]);

  /** @param {KeyboardEvent} event */
  const closeOnEscape = (event) => {
    if (event.key !== "Escape" || !isMenuOpen) return;
    setMenuOpen(false);
    document.getElementById("menu")?.focus();
  };

  return html`
    <div class="shell ${isMenuOpen ? "has-menu" : ""}" onKeyDown=${closeOnEscape}>
      <button class="skip" onClick=${() => main.current?.focus()}>Skip to the page</button>
      <header class="top-bar">
        <${IconButton}
          id="menu"
          icon=${isMenuOpen ? "close" : "menu"}
          label="Menu"
          aria-expanded=${isMenuOpen}
          onClick=${() => setMenuOpen(!isMenuOpen)}
        />
        <strong>${agent?.name}</strong>
      </header>
      <${Sidebar}
        agent=${agent}
        pages=${PAGES}
        current=${name}
        onChoose=${() => setMenuOpen(false)}
      />
      <main ref=${main} tabindex="-1">
        ${
          isLost &&
          html`
            <p class="banner" role="status">
              <span class="spinner" />
              The server cannot be reached. Trying again…
            </p>
          `
        }
        <${CallBar} />
        <${Places.Provider} value=${places}><${View} agent=${agent} rest=${rest} /><//>
      </main>
      <${Toasts} />
    </div>
  `;
}
