// What can be done to a chat besides talking: its name, its settings, and going back in it.

import { Failure } from "../failure.js";
import { count, optional, required } from "../http/fields.js";

/** @import { Effort, RewindPlan } from "@open-gitagent/gitagent" */

const EFFORTS = ["low", "medium", "high", "max"];

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @param {import("../chat/chats.js").Chats} chats
 * @returns {import("../http/handler.js").Routes}
 */
export function chatRoutes(agent, chats) {
  /** @param {Record<string, unknown>} fields */
  const chatOf = (fields) => chats.open(required(fields, "id"));
  /** @type {(fields: Record<string, unknown>, work: (session: import("@open-gitagent/gitagent").Session) => Promise<unknown>) => Promise<unknown>} */
  const use = async (fields, work) => (await chatOf(fields)).use(work);
  return {
    "GET /api/chats": () => chats.list(),
    "PUT /api/chats/title": (fields) =>
      chats.rename(required(fields, "id"), required(fields, "title")),
    "DELETE /api/chats": (fields) => chats.delete(required(fields, "id")),
    async "PUT /api/chats/settings"(fields) {
      const [model, effort] = [optional(fields, "model").trim(), optional(fields, "effort")];
      if (effort && !EFFORTS.includes(effort))
        throw new Failure(400, `The effort is one of ${EFFORTS.join(", ")}.`);
      const changes = {
        ...(model && { model }),
        ...("effort" in fields && { effort: /** @type {Effort} */ (effort) || undefined }),
      };
      await (await chatOf(fields)).configure(changes);
    },
    "PUT /api/chats/folder": async (fields) =>
      (await chatOf(fields)).moveTo(agent.workspaces.find(required(fields, "folder")).path),
    async "POST /api/chats/version"(fields) {
      const chat = await chats.open(null);
      await chat.useVersion(required(fields, "commit"));
      return { id: chat.id };
    },
    "GET /api/chats/changes": (fields) => use(fields, async (it) => ({ diff: await it.diff() })),
    "GET /api/chats/permissions": (fields) => use(fields, (it) => it.permissions()),
    "DELETE /api/chats/permissions": (fields) => use(fields, (it) => it.forgetApprovals()),
    async "DELETE /api/chats/job"(fields) {
      (await chatOf(fields)).runner.session?.stopJob(count(fields, "job"));
    },
    "GET /api/chats/rewind": (fields) =>
      use(fields, (it) => it.planRewind({ prompt: count(fields, "prompt") })),
    // The core does nothing unless the plan that the page showed is still the plan.
    async "POST /api/chats/rewind"(fields) {
      const chat = await chatOf(fields);
      return chat.use(async (session) => {
        const plan = /** @type {RewindPlan} */ (Object(fields.plan));
        // After a refusal too, so that the page shows the new plan.
        const rewound = await session
          .rewind(plan)
          .finally(() => agent.announce({ type: "files_changed" }));
        await chat.load();
        return rewound;
      });
    },
    async "POST /api/chats/fork"(fields) {
      const text = required(fields, "text");
      const fork = await chats.fork(required(fields, "id"), count(fields, "prompt"), text);
      fork.type(text, []);
      return { id: fork.id };
    },
  };
}
