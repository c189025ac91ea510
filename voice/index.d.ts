/** It takes the core's `VoiceServerOptions`, which is not imported: the core may have an alias. */
export interface WebServerOptions {
  /** Both the agent and the workspace. `agent` and `cwd` win over it. */
  agentDir?: string;
  /** The agent: a folder, or a git URL with an optional `#ref`. */
  agent?: string;
  /** The workspace, where tools act. Default: `agentDir`, else the current folder. */
  cwd?: string;
  /** The folder for chats, uploads and logs. Default: the agent's `.gitagent/`. */
  stateDir?: string;
  adapter: "openai-realtime" | "gemini-live";
  /** With no `apiKey` here or in the service's variable, the web UI is text only. */
  adapterConfig: { apiKey: string; model?: string; voice?: string; instructions?: string };
  /** The agent's model. It wins over `agent.yaml` until one is chosen under Settings. */
  model?: string;
  /** The name of a file `config/<env>.yaml`. */
  env?: string;
  /** Default: `PORT`, then 3333. 0 takes a free one. */
  port?: number;
  /** Default: `GITAGENT_HOST`, then loopback. Any other address needs `GITAGENT_PASSWORD`. */
  host?: string;
  /**
   * `false` leaves out the folder's hooks, tools, plugins, servers and endpoints. `true`
   * also trusts an agent that is given by URL, and a separate workspace's servers.
   */
  trust?: boolean;
  /** For schedules and workflows, and what a chat starts with. */
  permissionMode?: "default" | "acceptEdits" | "plan" | "bypassPermissions";
}

/** Ends calls, runs and schedules, and frees the port. */
export interface StopServer {
  (): Promise<void>;
  /** The launch URL. */
  url: string;
}

/**
 * Serves the web UI of one agent, prints its launch URL and opens that in the browser. Rejects,
 * with the cause and the next step, if it cannot listen.
 */
export function startVoiceServer(options: WebServerOptions): Promise<StopServer>;
