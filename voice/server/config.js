// The options of `startVoiceServer`, with the variables and defaults behind them.

const DEFAULT_PORT = 3333;
const DEFAULT_MAX_FILE_BYTES = 20 << 20;
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];
const MODES = ["default", "acceptEdits", "plan", "bypassPermissions"];

/** @typedef {ReturnType<typeof configure>} Config */

/** @param {import("../index.js").WebServerOptions} options */
export function configure(options) {
  const { env } = process;
  const { agentDir: dir, agent, cwd, stateDir } = options;
  if (!dir && !agent) throw new Error("No agent is named. Set agent, or agentDir.");
  if (!["openai-realtime", "gemini-live"].includes(options.adapter))
    throw new Error(
      `There is no adapter "${options.adapter}". Use openai-realtime or gemini-live.`,
    );
  if (!MODES.includes(options.permissionMode ?? "default"))
    throw new Error(
      `There is no permissionMode "${options.permissionMode}". Use ${MODES.join(", ")}.`,
    );

  const host = (options.host || env.GITAGENT_HOST || "localhost").toLowerCase();
  const isLoopback = LOOPBACK.includes(host);
  const allowedHosts = env.GITAGENT_ALLOWED_HOSTS?.toLowerCase().match(/[^\s,]+/g) ?? [];
  const password = env.GITAGENT_PASSWORD || undefined;
  if (!password && (!isLoopback || allowedHosts.length > 0)) {
    const where = isLoopback ? allowedHosts.join(", ") : host;
    throw new Error(
      `Serving the web UI at ${where} would let others run commands as you. Set GITAGENT_PASSWORD, or leave it on localhost.`,
    );
  }
  return {
    location: { dir, agent, cwd, stateDir },
    host,
    isLoopback,
    allowedHosts,
    password,
    username: env.GITAGENT_USERNAME || "admin",
    port: whole("The port", options.port ?? (env.PORT || DEFAULT_PORT), 0, 65535),
    maxFileBytes: whole(
      "GITAGENT_MAX_FILE_BYTES",
      env.GITAGENT_MAX_FILE_BYTES || DEFAULT_MAX_FILE_BYTES,
      1,
      256 << 20,
    ),
    model: options.model,
    env: options.env,
    trust: options.trust,
    permissionMode: options.permissionMode ?? "default",
    adapter: options.adapter,
    adapterConfig: options.adapterConfig ?? { apiKey: "" },
  };
}

/**
 * @param {string} name
 * @param {string | number} value
 * @param {number} least
 * @param {number} most
 */
function whole(name, value, least, most) {
  const number = /^\s*\d+\s*$/.test(String(value)) ? Number(value) : Number.NaN;
  if (number >= least && number <= most) return number;
  throw new Error(`${name} is "${value}". Give a whole number from ${least} to ${most}.`);
}
