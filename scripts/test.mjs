// `npm test`: gets what the tests need, builds the debug addon, and runs every test. It works in a
// fresh clone, so it imports no package.

import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));

/** By Debian package, the programs of which one must be there. */
const EVERYWHERE = {
  "build-essential": ["cc"],
  git: ["git"],
  openssl: ["openssl"],
  curl: ["curl"],
};
const ON_LINUX = {
  bubblewrap: ["bwrap"],
  procps: ["ps"],
  bsdutils: ["script"],
  faketime: ["faketime"],
};
const BROWSER = { chromium: ["chromium", "chromium-browser", "google-chrome"] };

/** @param {string} program */
const has = (program) =>
  (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, program)));

/**
 * @param {string} cause
 * @returns {never}
 */
function fail(cause) {
  console.error(`Error: ${cause}`);
  process.exit(1);
}

/** @param {string[]} command */
function run(...command) {
  console.error(`$ ${command.join(" ").slice(0, 200)}`);
  const { status, error } = spawnSync(command[0], command.slice(1), {
    cwd: root,
    stdio: "inherit",
  });
  if (error) fail(`${command[0]} could not be run: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

function installPrograms() {
  if (!has("cargo")) fail("The tests need Rust. https://rustup.rs installs it.");
  const wanted = {
    ...EVERYWHERE,
    ...(process.platform === "linux" && ON_LINUX),
    ...(!process.env.CHROMIUM && BROWSER),
  };
  const missing = Object.entries(wanted).filter(([, programs]) => !programs.some(has));
  if (missing.length === 0) return;
  const asRoot = process.getuid?.() === 0 ? [] : ["sudo"];
  if (!["apt-get", ...asRoot].every(has)) {
    const programs = missing.map(([, [program]]) => program).join(", ");
    fail(`The tests need ${programs}, and can install programs only as root through apt-get.`);
  }
  const apt = [...asRoot, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"];
  run(...apt, "update");
  run(...apt, "install", "-y", ...missing.map(([name]) => name));
}

function installPackages() {
  /** @param {string} file */
  const time = (file) => statSync(join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  // The scripts are left out, since one of them is the slow release build.
  if (time("node_modules/.package-lock.json") < time("package-lock.json")) {
    run("npm", "ci", "--ignore-scripts");
  }
}

installPrograms();
installPackages();
run(process.execPath, "scripts/build.mjs", "--debug");
run("cargo", "test", "--locked");
const files = readdirSync(join(root, "__test__"), { recursive: true, encoding: "utf8" });
const tests = files.filter((name) => name.endsWith(".test.mjs"));
// Node's default leaves a core free, but these tests spend much of their time waiting.
const concurrency = `--test-concurrency=${availableParallelism()}`;
run(process.execPath, "--test", concurrency, ...tests.map((name) => join("__test__", name)));
