// The model, the voice service and the keys. A key can be set and removed, but never read.

import { basename } from "node:path";
import { KEY_NAME } from "../agent/variables.js";
import { Failure, messageOf } from "../failure.js";
import { required } from "../http/fields.js";

/** @import { Overview, Settings } from "../../protocol.js" */

const KEY_VALUE = /^[!$-&(-~]{1,4096}$/;

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @param {import("../speech/voices.js").Voices} voices
 * @returns {import("../http/handler.js").Routes}
 */
export function settingsRoutes(agent, voices) {
  const { service, folders, config, variables, workspaces } = agent;
  variables.onChange = (name) => voices.forgetKey(name);

  /** @returns {Promise<Pick<Overview, "name" | "description" | "model" | "problem">>} */
  const describe = () =>
    service.info().catch((error) => ({
      name: basename(folders.agent),
      description: "",
      model: null,
      problem: messageOf(error),
    }));

  /** @type {(name: string, value: string) => Promise<void>} */
  async function storeKey(name, value) {
    if (!KEY_NAME.test(name))
      throw new Failure(400, "A key's name is in capitals and ends in _API_KEY.");
    await service.setVariable(name, value || null);
    await variables.refresh();
    if (value) variables.prefer(name);
    agent.edited();
  }

  function foldersChanged() {
    agent.announce({ type: "files_changed" });
    agent.announce({ type: "chats_changed" });
  }

  return {
    /** @returns {Promise<Overview>} */
    async "GET /api/overview"() {
      await variables.refresh();
      const { name, description, model, problem } = await describe();
      const { adapter, keyName, apiKey, inputRate } = voices.current();
      return {
        name,
        description,
        problem,
        model: agent.model ?? model,
        storedModel: agent.model && model !== agent.model ? model : undefined,
        timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
        folders: workspaces.list().map(({ path, name, prefix }) => ({ path, name, prefix })),
        agentRoot: agent.files.agent.link(""),
        isTrusted: agent.isTrusted,
        workspace: folders.workspace === folders.agent ? undefined : basename(folders.workspace),
        maxFileBytes: config.maxFileBytes,
        voice: { adapter, keyName, inputRate, hasKey: apiKey !== "" },
      };
    },

    /** @returns {Promise<Settings>} */
    async "GET /api/settings"() {
      await variables.refresh();
      const [listings, sources] = [await service.models(), variables.keys()];
      const names = new Set([...listings.map((it) => it.keyVariable), ...sources.keys()]);
      return {
        models: listings.filter((it) => it.hasKey && !it.isLegacy).map((it) => it.name),
        keys: [...names]
          .filter((name) => KEY_NAME.test(name))
          .map((name) => ({ name, source: sources.get(name) })),
        addedFolders: workspaces.added(),
      };
    },

    "POST /api/settings/folder"(fields) {
      workspaces.add(required(fields, "path"));
      foldersChanged();
    },

    "DELETE /api/settings/folder"(fields) {
      workspaces.remove(required(fields, "path"));
      foldersChanged();
    },

    async "PUT /api/settings/model"(fields) {
      const model = required(fields, "model");
      if (/\s/.test(model)) throw new Failure(400, "A model is provider:id, with no spaces.");
      await service.setModel(model);
      agent.model = undefined;
      const file = agent.files.agent.has("agent.yaml") ? "agent.yaml" : "agent.yml";
      const committed = await agent.commit(file, `Use the model ${model}`);
      const used = (await describe()).model;
      if (used && used !== model)
        throw new Failure(
          409,
          `It is saved, but model_override in config/ wins with ${used}. Remove that.`,
        );
      return committed;
    },

    "PUT /api/settings/voice"(fields) {
      voices.choose(required(fields, "adapter"));
      agent.announce({ type: "files_changed" });
    },

    "PUT /api/settings/key"(fields) {
      const key = required(fields, "key");
      if (!KEY_VALUE.test(key))
        throw new Failure(400, "A key has no spaces, quotes or #. Paste the key alone.");
      return storeKey(required(fields, "name"), key);
    },

    "DELETE /api/settings/key": (fields) => storeKey(required(fields, "name"), ""),
  };
}
