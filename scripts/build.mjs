// Builds the addon and collects its licences. `--debug` builds faster, and `CARGO_BUILD_TARGET`
// builds for another platform.

import { spawnSync } from "node:child_process";
import { copyFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { platformName } from "../js/engine/addon.js";
import { licensesOf } from "./licenses.mjs";

// When npm 10 packs, it runs `prepare` in spite of --ignore-scripts.
const { npm_lifecycle_event: event, npm_config_ignore_scripts: ignoresScripts } = process.env;
if (event === "prepare" && ignoresScripts === "true") process.exit(0);

const root = fileURLToPath(new URL("..", import.meta.url));
const profile = process.argv.includes("--debug") ? "dev" : "release";

/** @param {string} target One of Rust's, such as `aarch64-unknown-linux-musl`. */
function platformOf(target) {
  const arch = target.split("-")[0].replace("x86_64", "x64").replace("aarch64", "arm64");
  if (target.includes("-linux-"))
    return `linux-${arch}-${target.includes("musl") ? "musl" : "gnu"}`;
  return `${target.split("-")[2].replace("windows", "win32")}-${arch}`;
}

const args = [
  "build",
  "--locked",
  "--profile",
  profile,
  "--message-format=json-render-diagnostics",
];
const cargo = spawnSync("cargo", args, {
  cwd: root,
  encoding: "utf8",
  maxBuffer: 1 << 26,
  stdio: ["ignore", "pipe", "inherit"],
});
if (cargo.error) {
  console.error(
    `Building Gitagent needs Rust (https://rustup.rs) and a C compiler: ${cargo.error.message}`,
  );
}
if (cargo.status !== 0) process.exit(1);

const artifacts = cargo.stdout
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .filter((message) => message.reason === "compiler-artifact");
const library = artifacts
  .find(({ target }) => target.kind.includes("cdylib") && target.name === "gitagent_node")
  .filenames.find((/** @type {string} */ file) => /\.(so|dylib|dll)$/.test(file));
const target = process.env.CARGO_BUILD_TARGET;
const stem = join(root, `gitagent.${target ? platformOf(target) : platformName()}`);
// A process that has the old addon loaded would crash if it were overwritten in place.
copyFileSync(library, `${stem}.new`);
renameSync(`${stem}.new`, `${stem}.node`);

const crates = artifacts.filter(({ package_id }) => package_id.startsWith("registry+"));
writeFileSync(`${stem}.licenses.txt`, licensesOf(crates.map((crate) => crate.manifest_path)));
