// Runs a plugin's entry module, in JavaScript or TypeScript. Loaded only when there is one.

const { readFileSync } = require("node:fs");
const { homedir } = require("node:os");
const { join, sep } = require("node:path");
const { createJiti } = require("jiti");
const { createPluginApi } = require("../sdk/plugin-api.js");

/** @param {Extract<import("./protocol").Request, { kind: "loadPlugin" }>} request */
async function runEntry({ id, dir, entry, config }) {
  const sdk = require("@open-gitagent/gitagent");
  const jiti = createJiti(entry, {
    // The default may be the temporary folder, where another user could plant code.
    fsCache: join(process.env.HOME || homedir(), ".gitagent", "cache", "plugins"),
    // Each query reads its files afresh.
    moduleCache: false,
    virtualModules: { gitagent: sdk, "@open-gitagent/gitagent": sdk },
  });
  // jiti leaves CommonJS files to Node, which has a cache of its own.
  for (const file of Object.keys(require.cache)) {
    if (file.startsWith(dir + sep) && !file.includes("node_modules", dir.length))
      delete require.cache[file];
  }
  // Untranspiled, the entry would go to Node's `import()`, which never forgets a file.
  const options = { filename: entry, async: true, forceTranspile: true };
  const module = /** @type {any} */ (await jiti.evalModule(readFileSync(entry, "utf8"), options));
  const candidates = [module.register, module.default?.register, module.default, module];
  const register = candidates.find((candidate) => typeof candidate === "function");
  if (!register) throw new Error("it exports no register function");
  const api = createPluginApi(id, dir, config);
  await register(api);
  return api;
}

module.exports = { runEntry };
