// `gitagent --voice`: finds the voice package and runs its server. `src/cli/web.rs` is the other side.

const { lstatSync, readlinkSync, realpathSync } = require("node:fs");
const Module = require("node:module");
const { basename, dirname, resolve, sep } = require("node:path");
const { initTelemetry, shutdownTelemetry } = require("../sdk/telemetry.js");

const PACKAGE = "@open-gitagent/voice";

/** @type {(() => Promise<void>) | undefined} */
let stopServer;

/** @param {import("../engine/protocol").WebUi} webUi */
async function start({ variables, hasTelemetry, adapter, apiKey, agentDir, model, env, ...rest }) {
  Object.assign(process.env, variables);
  if (hasTelemetry) await initTelemetry({});
  const { startVoiceServer } = await importPackage();
  if (typeof startVoiceServer !== "function") {
    throw new Error(`${PACKAGE} has no startVoiceServer. Update it: npm install -g ${PACKAGE}`);
  }
  stopServer = await startVoiceServer({
    adapter,
    adapterConfig: { apiKey },
    agentDir,
    model: model ?? undefined,
    env: env ?? undefined,
    ...Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== null)),
  });
}

async function stop() {
  await stopServer?.();
  await shutdownTelemetry();
}

/**
 * Looks beside this package only. The agent's folder and the current one may be a stranger's, and
 * what is imported from there would run whether or not the user trusts them.
 */
async function importPackage() {
  for (const place of [__filename, ...linkedPlaces()]) {
    try {
      return await importFrom(place);
    } catch (error) {
      const { code, message } = /** @type {NodeJS.ErrnoException} */ (error);
      if (code !== "ERR_MODULE_NOT_FOUND" || !message.includes(`'${PACKAGE}'`)) {
        throw new Error(`${PACKAGE} could not be loaded: ${message}`, { cause: error });
      }
    }
  }
  throw new Error(`The web UI is a package of its own. Install it: npm install -g ${PACKAGE}`);
}

/**
 * The command's paths in a `node_modules`. Node forgets them if this package is a link there, as
 * after `npm link`.
 */
function linkedPlaces() {
  const paths = [process.argv[1]];
  while (lstatSync(paths[0], { throwIfNoEntry: false })?.isSymbolicLink()) {
    paths.unshift(resolve(realpathSync(dirname(paths[0])), readlinkSync(paths[0])));
  }
  return paths.filter(
    (path) => basename(path) === "cli.js" && path.includes(`${sep}node_modules${sep}`),
  );
}

/**
 * `import()` as a module at `file` would do it. `createRequire` cannot see an entry that is
 * exported for `import` alone.
 * @param {string} file
 * @returns {Promise<{ startVoiceServer?: (options: import("../../index").VoiceServerOptions) => Promise<() => Promise<void>> }>}
 */
function importFrom(file) {
  const importer = /** @type {any} */ (new Module(file));
  importer._compile("module.exports = (name) => import(name);", file);
  return importer.exports(PACKAGE);
}

module.exports = { start, stop };
