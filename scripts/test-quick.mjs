// `npm run test:quick`: the main paths of each area, against the addon as it is built.

import { spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";

const QUICK = [
  "agent/agent",
  "agent/declared-tools",
  "agent/file-kinds",
  "agent/hooks",
  "cli/mistakes",
  "cli/validate",
  "folders/home-agent",
  "memory/forget",
  "model/overflow",
  "model/whole-answers",
  "remote/sandbox-parts",
  "sdk/delegate",
  "sdk/exports",
  "sdk/helpers",
  "sdk/parts",
  "sdk/query",
  "sdk/session",
  "sdk/types",
  "sessions/rewind-writers",
  "sessions/sessions",
  "tools/search-tools",
  "tools/secrets",
  "tools/sloppy-calls",
  "tools/tools",
  "web/access",
];

const files = QUICK.map((name) => `__test__/${name}.test.mjs`);
// Node's default leaves a core free, but these tests spend much of their time waiting.
const flags = ["--test", "--test-reporter=dot", `--test-concurrency=${availableParallelism() + 1}`];
const cwd = fileURLToPath(new URL("..", import.meta.url));
process.exit(
  spawnSync(process.execPath, [...flags, ...files], { cwd, stdio: "inherit" }).status ?? 1,
);
