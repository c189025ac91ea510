// How to start each agent, with its default settings, in an empty home folder.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../measure.mjs";

const PI = "@earendil-works/pi-coding-agent@1.11.0";

/**
 * Each gives the arguments for Node.
 * @type {Record<string, (run: { home: string, url: string, model: string, prompt: string }) => string[]>}
 */
export const AGENTS = {
  gitagent: ({ url, model, prompt }) => [
    join(ROOT, "js/cli.js"),
    ...["--model", `local:${model}@${url}`, "--prompt", prompt],
  ],

  pi({ home, url, model, prompt }) {
    const dir = join(ROOT, ".cache/peer-pi");
    const program = join(dir, "node_modules/.bin/pi");
    if (!existsSync(program)) {
      const install = ["install", "--ignore-scripts", "--engine-strict", "--prefix", dir, PI];
      execFileSync(process.execPath, [String(process.env.npm_execpath), ...install]);
    }
    const local = { baseUrl: url, api: "openai-completions", apiKey: "x", models: [{ id: model }] };
    mkdirSync(join(home, ".pi/agent"), { recursive: true });
    writeFileSync(join(home, ".pi/agent/models.json"), JSON.stringify({ providers: { local } }));
    return [program, "--offline", "--print", "--model", `local/${model}`, prompt];
  },
};
