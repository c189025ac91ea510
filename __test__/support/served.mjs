// Queries of an agent that serves users, on files or on a store.

import { query } from "@open-gitagent/gitagent";
import { obedient } from "./evals.mjs";
import { agent } from "./machine.mjs";
import { serveModel } from "./model.mjs";
import { memoryStore } from "./store.mjs";

export const BACKENDS = { "on files": () => undefined, "in a store": memoryStore };

/** `ask` gives a query's result, with its `id` and `messages`. The model is {@link obedient}. */
export async function served(t, { files, store, script = obedient } = {}) {
  const server = await serveModel(t, script);
  const place = { agent: agent(files), store };
  const options = { ...place, model: server.model };
  async function ask(user, prompt, more) {
    const q = query({ ...options, user, prompt, ...more });
    return { ...(await q.result()), id: q.sessionId(), messages: q.messages() };
  }
  return { ...server, dir: place.agent, place, options, ask };
}
