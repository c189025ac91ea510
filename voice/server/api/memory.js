import { Failure } from "../failure.js";
import { count, optional, required } from "../http/fields.js";

/** @import { MemoryEntry } from "@open-gitagent/gitagent" */

const MAX_FOUND = 20;

/** @param {string} text */
const wordsOf = (text) => [...new Set(text.toLowerCase().match(/[\p{L}\p{N}\p{M}]+/gu) ?? [])];

/**
 * The entries that hold `text`, or else those that have the most of its words, the rarest first.
 * @param {MemoryEntry[]} entries
 * @param {string} text
 */
function search(entries, text) {
  const holding = (/** @type {string} */ part) =>
    entries.filter((entry) => entry.text.toLowerCase().includes(part));
  const exact = holding(text.toLowerCase());
  if (exact.length > 0) return exact;
  /** @type {Map<MemoryEntry, number>} */
  const scores = new Map();
  for (const word of wordsOf(text)
    .filter((it) => it.length > 2)
    .slice(0, 50)) {
    const found = holding(word);
    for (const entry of found)
      scores.set(entry, (scores.get(entry) ?? 0) + word.length / found.length);
  }
  return [...scores].sort((a, b) => b[1] - a[1]).map(([entry]) => entry);
}

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @returns {import("../http/handler.js").Routes}
 */
export function memoryRoutes(agent) {
  const { files, workspaces } = agent;
  /** @param {Record<string, unknown>} fields Each project has a layer of its own. */
  const serviceOf = (fields) => workspaces.find(optional(fields, "folder")).service;

  /** @type {(path: string) => string | undefined} A project's private memory has no page. */
  function link(path) {
    try {
      return files.learning.has(path) ? files.learning.link(path) : undefined;
    } catch {
      return undefined;
    }
  }

  return {
    /** @returns {Promise<import("../../protocol.js").Memory>} */
    "GET /api/memory": async (fields) => ({
      changes: await serviceOf(fields).memoryLog({ limit: count(fields, "limit") }),
      entries: (await serviceOf(fields).memory()).map(({ text, commit, olderThanHistory }) => ({
        text,
        isCommitted: commit !== null || olderThanHistory === true,
      })),
    }),

    async "GET /api/memory/search"(fields) {
      const service = serviceOf(fields);
      const found = search(await service.memory(), required(fields, "text"));
      const entries = [];
      for (const entry of found.slice(0, MAX_FOUND)) {
        const blamed = entry.session ? await service.blame(entry.text) : [];
        const prompt = blamed.find((it) => it.text === entry.text)?.prompt ?? null;
        entries.push({ ...entry, prompt, file: link(entry.path) });
      }
      return { entries, total: found.length };
    },

    async "POST /api/memory/forget"(fields) {
      const forgetting = serviceOf(fields).forget(required(fields, "text"), { exact: true });
      await forgetting.catch((error) => {
        if (error.kind !== "not_found") throw error;
        throw new Failure(409, "The memory no longer has that entry.");
      });
      agent.edited();
    },

    async "POST /api/memory/unforget"(fields) {
      await serviceOf(fields).unforget(required(fields, "commit"));
      agent.edited();
    },
  };
}
