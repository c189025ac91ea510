// The model, the voice service and the keys. A key can be set and removed, but never read.

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { withVariable } from "../agent/dotenv.js";
import { replaceFile } from "../agent/folder.js";
import { keepOutOfGit } from "../agent/git.js";
import { withModel } from "../agent/manifest.js";
import { Failure, messageOf, required } from "../failure.js";

/**
 * @import { Overview, Settings } from "../../protocol.js"
 * @typedef {{ provider: string, id: string, keyVariable: string, hasKey: boolean, legacy: boolean }} Listing
 */

const MAX_MANIFEST_BYTES = 1 << 20;
/** No variable of this shape picks an endpoint or a program. */
const KEY_NAME = /^([A-Z][A-Z0-9_]*_API_KEY|HF_TOKEN|AWS_BEARER_TOKEN_BEDROCK)$/;
const KEY_VALUE = /^[!$-&(-~]{1,4096}$/;

/**
 * @param {import("../agent/agent.js").Agent} agent
 * @param {import("../speech/voices.js").Voices} voices
 * @returns {import("../http/handler.js").Routes}
 */
export function settingsRoutes(agent, voices) {
  const { dir, folder, config } = agent;

  /** @returns {Promise<Pick<Overview, "name" | "description" | "model" | "problem">>} */
  const describe = () =>
    agent.command(["info", ...agent.envFlags]).catch((error) => ({
      name: basename(dir),
      description: "",
      model: null,
      problem: messageOf(error),
    }));

  /** @type {(model: string) => Promise<void>} The core judges it, in an agent that has nothing else. */
  async function checkModel(model) {
    const trial = await mkdtemp(join(tmpdir(), "gitagent-model-"));
    try {
      await writeFile(join(trial, "agent.yaml"), withModel("name: trial\n", model));
      /** @type {{ problems: { message: string }[] }} */
      const { problems } = await agent.command(["validate"], [], trial);
      if (problems[0]) throw new Failure(400, problems[0].message);
    } finally {
      await rm(trial, { recursive: true });
    }
  }

  /** @type {(name: string, value: string) => Promise<void>} */
  async function storeKey(name, value) {
    if (!KEY_NAME.test(name))
      throw new Failure(400, "A key's name is in capitals and ends in _API_KEY.");
    await keepOutOfGit(dir, ".env");
    const path = join(dir, ".env");
    const [real, old] = existsSync(path)
      ? [realpathSync(path), readFileSync(path, "utf8")]
      : [path, ""];
    replaceFile(real, withVariable(old, name, value), 0o600);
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
        isTrusted: config.isTrusted,
        maxFileBytes: config.maxFileBytes,
        voice: { adapter, keyName, inputRate, hasKey: apiKey !== "" },
      };
    },

    /** @returns {Promise<Settings>} */
    async "GET /api/settings"() {
      /** @type {Listing[]} */
      const listings = await agent.command(["models"]);
      const keys = new Map(listings.map((it) => [it.keyVariable, it.hasKey]));
      for (const [name, value] of Object.entries(process.env)) if (value) keys.set(name, true);
      return {
        models: listings
          .filter((it) => it.hasKey && !it.legacy)
          .map((it) => `${it.provider}:${it.id}`),
        keys: [...keys]
          .filter(([name]) => KEY_NAME.test(name))
          .map(([name, isSet]) => ({ name, isSet })),
      };
    },

    async "PUT /api/settings/model"(fields) {
      const model = required(fields, "model");
      if (/\s/.test(model)) throw new Failure(400, "A model is provider:id, with no spaces.");
      await checkModel(model);
      const file =
        !folder.has("agent.yaml") && folder.has("agent.yml") ? "agent.yml" : "agent.yaml";
      const old = folder.has(file) ? String(folder.read(file, MAX_MANIFEST_BYTES)) : "";
      folder.write(file, withModel(old, model));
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
