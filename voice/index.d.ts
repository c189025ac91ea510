import type { QueryOptions, VoiceServerOptions } from "@open-gitagent/gitagent";

export interface WebServerOptions extends VoiceServerOptions {
  /** Default: `PORT`, then 3333. 0 takes a free one. */
  port?: number;
  /** Default: `GITAGENT_HOST`, then loopback. Any other address needs `GITAGENT_PASSWORD`. */
  host?: string;
  /** `false` leaves out the folder's hooks, tools, plugins, servers and endpoints. */
  trust?: boolean;
  /** For schedules and workflows, and what a chat starts with. */
  permissionMode?: QueryOptions["permissionMode"];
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
