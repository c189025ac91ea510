import { Failure, required } from "../failure.js";

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @returns {import("../http/handler.js").Routes}
 */
export function memoryRoutes(agent) {
  const { service, files } = agent;

  /** @type {(path: string) => string | undefined} A project's private memory has no page. */
  function link(path) {
    try {
      return files.learning.has(path) ? files.learning.link(path) : undefined;
    } catch {
      return undefined;
    }
  }

  return {
    "GET /api/memory": (fields) => service.memoryLog({ limit: Number(required(fields, "limit")) }),

    async "GET /api/memory/blame"(fields) {
      const entries = await service.blame(required(fields, "text"));
      return entries.map((entry) => ({ ...entry, file: link(entry.path) }));
    },

    // The text takes every entry that holds it, so the page names those that the user agreed to.
    async "POST /api/memory/forget"(fields) {
      const text = required(fields, "text");
      const entries = (await service.blame(text)).map((entry) => entry.text);
      if (JSON.stringify(entries) !== JSON.stringify(fields.entries))
        throw new Failure(
          409,
          "The memory has changed meanwhile, so nothing was forgotten. Try again.",
        );
      const forgotten = await service.forget(text);
      agent.edited();
      return forgotten;
    },
  };
}
