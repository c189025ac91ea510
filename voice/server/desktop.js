import { spawn } from "node:child_process";

const CLOUD = ["KUBERNETES_SERVICE_HOST", "RENDER", "FLY_APP_NAME"];

/** @returns {string[] | undefined} A program and its first arguments, if there is a desktop. */
function opener() {
  const { env, platform } = process;
  if (env.BROWSER) return env.BROWSER.toLowerCase() === "none" ? undefined : [env.BROWSER];
  if (env.GITAGENT_CLOUD === "true" || CLOUD.some((name) => env[name])) return undefined;
  if (platform === "win32") return ["rundll32", "url.dll,FileProtocolHandler"];
  if (platform === "darwin") return env.SSH_CONNECTION ? undefined : ["open"];
  return env.DISPLAY || env.WAYLAND_DISPLAY ? ["xdg-open"] : undefined;
}

/** @param {string} url */
export function openBrowser(url) {
  const [program, ...args] = opener() ?? [];
  if (!program) return;
  spawn(program, [...args, url], { stdio: "ignore", detached: true })
    .on("error", () =>
      console.error(`${program} could not be started. Open that address yourself.`),
    )
    .unref();
}
