// How to start each coding agent with its default settings, and how it spells each step of the job.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../measure.mjs";

const PEERS = join(ROOT, ".cache/bench/clis");
const VERSIONS = {
  "@anthropic-ai/claude-code": "2.1.358",
  "@earendil-works/pi-coding-agent": "1.11.0",
  "@openai/codex": "0.177.4",
  "opencode-ai": "1.19.5",
};
export const PROMPT = "Raise the limits";

/**
 * @typedef {import("./steps.mjs").Step} Step
 * @typedef {object} Agent
 * @property {string} id
 * @property {string} name
 * @property {(run: { home: string, url: string }) => { line: string[], env?: Record<string, string> }} start
 * @property {(step: Step, dir: string) => [name: string, input: object | string]} call
 */

export function installPeers() {
  if (existsSync(join(PEERS, "installed"))) return;
  /** @param {string[]} args */
  const node = (...args) => execFileSync(process.execPath, args, { stdio: "inherit" });
  const packages = Object.entries(VERSIONS).map((entry) => entry.join("@"));
  node(
    String(process.env.npm_execpath),
    "install",
    "--ignore-scripts",
    "--prefix",
    PEERS,
    ...packages,
  );
  // Each of these links a native program into place.
  node(join(PEERS, "node_modules/opencode-ai/postinstall.mjs"));
  node(join(PEERS, "node_modules/@anthropic-ai/claude-code/install.cjs"));
  writeFileSync(join(PEERS, "installed"), "");
}

/** @param {string} name */
const program = (name) => join(PEERS, "node_modules/.bin", name);
/** @param {string} pattern */
const ripgrep = (pattern) => `rg -n '${pattern}' .`;
/** @param {string[]} names */
const switchedOn = (names) => Object.fromEntries(names.map((name) => [name, "1"]));

/** @type {(file: string, text: string) => void} */
function configure(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

/** @type {Agent[]} */
export const AGENTS = [
  {
    id: "gitagent",
    name: `Gitagent ${JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).version}`,
    start: ({ url }) => ({
      line: [process.execPath, join(ROOT, "js/cli.js"), "-m", `openai:bench@${url}/v1`, PROMPT],
      env: { OPENAI_API_KEY: "sk-for-the-scripted-server" },
    }),
    call(step) {
      if (step.kind === "search") return ["grep", { pattern: step.pattern }];
      if (step.kind === "command") return ["cli", { command: step.command }];
      if (step.kind === "read") return ["read", { path: step.path }];
      if (step.kind === "write") return ["write", { path: step.path, content: step.text }];
      return ["edit", { path: step.path, old_string: step.old, new_string: step.text }];
    },
  },
  {
    id: "claude",
    name: `Claude Code ${VERSIONS["@anthropic-ai/claude-code"]}`,
    start: ({ url }) => ({
      line: [
        program("claude"),
        "--print",
        PROMPT,
        "--permission-mode",
        "acceptEdits",
        "--allowedTools",
        "Bash",
      ],
      env: {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: "sk-for-the-scripted-server",
        ...switchedOn([
          "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
          "DISABLE_TELEMETRY",
          "DISABLE_ERROR_REPORTING",
          "DISABLE_AUTOUPDATER",
        ]),
      },
    }),
    call(step, dir) {
      if (step.kind === "search") return ["Bash", { command: ripgrep(step.pattern) }];
      if (step.kind === "command") return ["Bash", { command: step.command }];
      const file_path = join(dir, step.path);
      if (step.kind === "read") return ["Read", { file_path }];
      if (step.kind === "write") return ["Write", { file_path, content: step.text }];
      return ["Edit", { file_path, old_string: step.old, new_string: step.text }];
    },
  },
  {
    id: "pi",
    name: `pi ${VERSIONS["@earendil-works/pi-coding-agent"]}`,
    start({ home, url }) {
      const mock = {
        baseUrl: `${url}/v1`,
        api: "openai-completions",
        apiKey: "x",
        models: [{ id: "m" }],
      };
      configure(join(home, ".pi/agent/models.json"), JSON.stringify({ providers: { mock } }));
      return {
        line: [program("pi"), "--print", "--model", "mock/m", PROMPT],
        env: { PI_OFFLINE: "1" },
      };
    },
    call(step) {
      if (step.kind === "search") return ["bash", { command: ripgrep(step.pattern) }];
      if (step.kind === "command") return ["bash", { command: step.command }];
      if (step.kind === "read") return ["read", { path: step.path }];
      if (step.kind === "write") return ["write", { path: step.path, content: step.text }];
      return ["edit", { path: step.path, edits: [{ oldText: step.old, newText: step.text }] }];
    },
  },
  {
    id: "codex",
    name: `Codex ${VERSIONS["@openai/codex"]}`,
    start({ home, url }) {
      const settings = [
        'model_provider = "mock"',
        `model_providers.mock = { name = "mock", base_url = "${url}/v1", env_key = "MOCK_KEY", wire_api = "responses" }`,
        'otel.metrics_exporter = "none"',
        ...["check_for_update_on_startup", "analytics.enabled", "feedback.enabled"].map(
          (it) => `${it} = false`,
        ),
        ...["plugins", "apps", "api_key_model_discovery", "daemon_updates"].map(
          (it) => `features.${it} = false`,
        ),
      ];
      configure(join(home, ".codex/config.toml"), settings.join("\n"));
      const line = [program("codex"), "exec", "--dangerously-bypass-approvals-and-sandbox", PROMPT];
      return { line, env: { MOCK_KEY: "x" } };
    },
    call(step) {
      /** @type {(tool: string, input: unknown) => [string, string]} */
      const use = (tool, input) => ["exec", `text(await tools.${tool}(${JSON.stringify(input)}));`];
      /** @param {string} body */
      const patch = (body) => use("apply_patch", `*** Begin Patch\n${body}*** End Patch\n`);
      if (step.kind === "search") return use("exec_command", { cmd: ripgrep(step.pattern) });
      if (step.kind === "command") return use("exec_command", { cmd: step.command });
      if (step.kind === "read") return use("exec_command", { cmd: `cat ${step.path}` });
      if (step.kind === "write") return patch(`*** Add File: ${step.path}\n+${step.text}`);
      return patch(`*** Update File: ${step.path}\n@@\n-const ${step.old}\n+const ${step.text}\n`);
    },
  },
  {
    id: "opencode",
    name: `opencode ${VERSIONS["opencode-ai"]}`,
    start({ url }) {
      const mock = {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${url}/v1`, apiKey: "x" },
        models: { m: {} },
      };
      return {
        line: [program("opencode"), "run", "--auto", "--model", "mock/m", PROMPT],
        env: {
          OPENCODE_CONFIG_CONTENT: JSON.stringify({ share: "disabled", provider: { mock } }),
          ...switchedOn(
            ["MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD"].map((it) => `OPENCODE_DISABLE_${it}`),
          ),
        },
      };
    },
    call(step, dir) {
      if (step.kind === "search") return ["grep", { pattern: step.pattern }];
      if (step.kind === "command") return ["bash", { command: step.command }];
      const filePath = join(dir, step.path);
      if (step.kind === "read") return ["read", { filePath }];
      if (step.kind === "write") return ["write", { filePath, content: step.text }];
      return ["edit", { filePath, oldString: step.old, newString: step.text }];
    },
  },
];
