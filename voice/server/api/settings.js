// The model, the voice service and the keys. A key can be set and removed, but never read.

import { basename } from "node:path";
import { Failure, messageOf, required } from "../failure.js";

/** @import { Overview, Settings } from "../../protocol.js" */

/** No variable of this shape picks an endpoint or a program. */
const KEY_NAME = /^([A-Z][A-Z0-9_]*_API_KEY|HF_TOKEN|AWS_BEARER_TOKEN_BEDROCK)$/;
const KEY_VALUE = /^[!$-&(-~]{1,4096}$/;

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @param {import("../speech/voices.js").Voices} voices
 * @returns {import("../http/handler.js").Routes}
 */
export function settingsRoutes(agent, voices) {
  const { service, folders, config } = agent;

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
    // In the SDK the process's own variables win over the file.
    if (value) process.env[name] = value;
    else delete process.env[name];
    voices.forgetKey(name);
    agent.edited();
  }

  return {
    /** @returns {Promise<Overview>} */
    async "GET /api/overview"() {
      const { name, description, model, problem } = await describe();
      const { adapter, keyName, apiKey, inputRate } = voices.current();
      return {
        name,
        description,
        problem,
        model: agent.model ?? model,
        isTrusted: agent.isTrusted,
        workspace: folders.workspace === folders.agent ? undefined : basename(folders.workspace),
        maxFileBytes: config.maxFileBytes,
        voice: { adapter, keyName, inputRate, hasKey: apiKey !== "" },
      };
    },

    /** @returns {Promise<Settings>} */
    async "GET /api/settings"() {
      const listings = await service.models();
      const keys = new Map(listings.map((it) => [it.keyVariable, it.hasKey]));
      for (const [name, value] of Object.entries(process.env)) if (value) keys.set(name, true);
      return {
        models: listings.filter((it) => it.hasKey && !it.isLegacy).map((it) => it.name),
        keys: [...keys]
          .filter(([name]) => KEY_NAME.test(name))
          .map(([name, isSet]) => ({ name, isSet })),
      };
    },

    async "PUT /api/settings/model"(fields) {
      const model = required(fields, "model");
      if (/\s/.test(model)) throw new Failure(400, "A model is provider:id, with no spaces.");
      await service.setModel(model);
      agent.model = undefined;
      agent.edited();
      const used = (await describe()).model;
      if (used && used !== model)
        throw new Failure(
          409,
          `It is saved, but model_override in config/ wins with ${used}. Remove that.`,
        );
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
