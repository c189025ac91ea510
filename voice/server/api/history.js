// The agent's own history: each change to what it is, and taking one back.

import { showChange } from "../chat/diff.js";
import { count, optional, required } from "../http/fields.js";

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @returns {import("../http/handler.js").Routes}
 */
export function historyRoutes(agent) {
  const { service, files, folders } = agent;
  return {
    /** @returns {Promise<import("../../protocol.js").History>} */
    "GET /api/history": async (fields) => ({
      changes: await service.history({ limit: count(fields, "limit") }),
      uncommitted: await service.uncommitted(),
      isEditable: !folders.isFetched,
    }),

    /** @returns {Promise<import("../../protocol.js").FileDiff[]>} */
    async "GET /api/history/change"(fields) {
      const changes = await service.changes(optional(fields, "commit") || undefined);
      return changes.map((change) => ({
        path: change.path,
        ...showChange(change, { path: change.path }),
      }));
    },

    async "POST /api/history/commit"(fields) {
      const paths = [fields.paths ?? []].flat().map(String);
      await service.commit(paths, required(fields, "subject"));
      agent.edited();
    },

    "POST /api/history/revert": (fields) =>
      service.revert(required(fields, "commit")).finally(() => agent.edited()),

    "GET /api/problems": async () =>
      (await service.validate()).problems.map((problem) => ({
        ...problem,
        link: files.agent.link(problem.file),
      })),
  };
}
