import { Failure, required } from "../failure.js";

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @returns {import("../http/handler.js").Routes}
 */
export function memoryRoutes(agent) {
  /** @type {(action: string[], ...words: string[]) => Promise<{ text: string }[]>} */
  const memory = (action, ...words) =>
    agent.command(["memory", ...action, ...agent.envFlags], words);
  return {
    "GET /api/memory": (fields) => memory(["log", `--limit=${required(fields, "limit")}`]),
    "GET /api/memory/blame": (fields) => memory(["blame"], required(fields, "text")),

    // The text takes every entry that holds it, so the page names those that the user agreed to.
    async "POST /api/memory/forget"(fields) {
      const text = required(fields, "text");
      const entries = (await memory(["blame"], text)).map((entry) => entry.text);
      if (JSON.stringify(entries) !== JSON.stringify(fields.entries))
        throw new Failure(
          409,
          "The memory has changed meanwhile, so nothing was forgotten. Try again.",
        );
      const forgotten = await memory(["forget", "--yes"], text);
      agent.edited();
      return forgotten;
    },
  };
}
