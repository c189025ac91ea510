// Puts the web UI's parts together, and takes them apart again.

import { Gate } from "./access/gate.js";
import { Agent } from "./agent/agent.js";
import { chatRoutes } from "./api/chats.js";
import { Evals } from "./api/evals.js";
import { fileRoutes } from "./api/files.js";
import { historyRoutes } from "./api/history.js";
import { McpServers } from "./api/mcp.js";
import { memoryRoutes } from "./api/memory.js";
import { Schedules } from "./api/schedules.js";
import { settingsRoutes } from "./api/settings.js";
import { skillRoutes } from "./api/skills.js";
import { Workflows } from "./api/workflows.js";
import { Chats } from "./chat/chats.js";
import { configure } from "./config.js";
import { openBrowser } from "./desktop.js";
import { createHandler } from "./http/handler.js";
import { listen } from "./http/listen.js";
import { Sockets } from "./http/sockets.js";
import { Frames } from "./speech/frames.js";
import { Voices } from "./speech/voices.js";
import { Telegram } from "./telegram/index.js";
import { Visitor } from "./visitor.js";

/** @type {typeof import("../index.js").startVoiceServer} */
export async function startVoiceServer(options) {
  const config = configure(options);
  const agent = await Agent.open(config);
  const gate = new Gate(config);
  const voices = new Voices(config);
  const chats = new Chats(agent);
  const frames = new Frames(agent);
  const schedules = new Schedules(agent);
  const workflows = new Workflows(agent);
  const telegram = new Telegram(agent, workflows);
  const evals = new Evals(agent);
  const mcp = new McpServers(agent);

  const sockets = new Sockets(
    gate,
    agent.stringify,
    (send) => new Visitor({ agent, chats, voices, frames }, send),
  );
  agent.announce = (message) => {
    sockets.broadcast(message);
    chats.hear(message);
    telegram.hear(message);
  };
  /** @type {import("./http/handler.js").Routes} */
  const routes = {
    ...chatRoutes(agent, chats),
    ...fileRoutes(agent),
    ...historyRoutes(agent),
    ...memoryRoutes(agent),
    ...skillRoutes(agent),
    ...settingsRoutes(agent, voices),
    ...mcp.routes,
    ...schedules.routes,
    ...workflows.routes,
    ...telegram.routes,
    ...evals.routes,
  };
  const printUrl = () => console.error(`Gitagent's web UI is at ${gate.launchUrl(server.port)}`);
  const handler = createHandler(gate, agent, routes, (isEverywhere) => {
    sockets.dropSignedOut();
    if (isEverywhere) printUrl();
  });
  const server = await listen(config, handler, sockets.upgrade);
  schedules.start();
  telegram.start();

  printUrl();
  openBrowser(gate.singleUseUrl(server.port));

  /** @type {Promise<void> | undefined} */
  let stopped;
  const stop = async () => {
    agent.isRetired = true;
    sockets.close();
    await Promise.all([
      telegram.stop(),
      server.close(),
      chats.close(),
      mcp.stop(),
      schedules.stop(),
      workflows.stop(),
      evals.stop(),
      frames.clear(),
    ]);
  };
  const url = gate.launchUrl(server.port);
  return Object.assign(() => (stopped ??= stop()), { url });
}
