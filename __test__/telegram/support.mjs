// A server whose agent has a bot, in this process or in one that can be killed.

import { join } from "node:path";
import { obedient } from "../support/evals.mjs";
import { agent, folder, launch, put, ROOT, setEnv } from "../support/machine.mjs";
import { serveModel } from "../support/model.mjs";
import { signIn, start } from "../support/web.mjs";
import { GUEST, OWNER, serveTelegram, TOKEN } from "./stand-in.mjs";

export const dotenv = (url, more) =>
  Object.entries({
    TELEGRAM_API_ROOT: url,
    TELEGRAM_BOT_TOKEN: TOKEN,
    TELEGRAM_OWNER_ID: OWNER.id,
    TELEGRAM_ALLOWED_USERS: GUEST.id,
    ...more,
  })
    .map(([name, value]) => `${name}=${value}\n`)
    .join("");

export const ASKING = { "agent.yaml": "name: a\npermissions: { ask: [cli, write] }\n" };

/** The model is {@link obedient}, unless there is a `script`. */
export async function stage(t, { files, variables, script = obedient, telegram } = {}) {
  setEnv(t, { HOME: folder(), GITAGENT_MAX_RETRIES: "0" });
  const bot = telegram ?? (await serveTelegram(t));
  const dir = put(agent({ ".gitignore": ".env\n", ...files }), {
    ".env": dotenv(bot.url, variables),
  });
  const { model, requests } = await serveModel(t, script);
  return { telegram: bot, dir, model, requests };
}

/** `log()` is what the server has warned of. */
export async function serveBot(t, { options, ...given } = {}) {
  const staged = await stage(t, given);
  const warn = t.mock.method(console, "warn", () => {});
  const log = () => warn.mock.calls.map((it) => it.arguments.join(" ")).join("\n");
  async function serve() {
    const server = await start(t, { agentDir: staged.dir, model: staged.model, ...options });
    return { ...server, ...(await signIn(server.url)) };
  }
  return { ...staged, ...(await serve()), log, serve };
}

/** `gitagent --voice`, with no browser. */
export function spawnBot(t, { dir, model }, nodeFlags = []) {
  const flags = ["--voice", "--port", "0", "--dir", dir, "--model", model];
  const server = launch(process.execPath, [...nodeFlags, join(ROOT, "js/cli.js"), ...flags]);
  function kill(signal = "SIGKILL") {
    server.child.kill(signal);
    return server;
  }
  t.after(() => kill());
  return { kill, log: () => server.output.stdout + server.output.stderr };
}
