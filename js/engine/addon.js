// Finds the native addon: a local build first, then this platform's package.

const { existsSync, readFileSync } = require("node:fs");
const { join } = require("node:path");

/**
 * Written out, so that tools which trace a program's files find the one that is installed.
 * @type {Record<string, (() => string) | undefined>}
 */
const PUBLISHED = {
  "darwin-arm64": () => require.resolve("@open-gitagent/gitagent-darwin-arm64"),
  "darwin-x64": () => require.resolve("@open-gitagent/gitagent-darwin-x64"),
  "linux-arm64-gnu": () => require.resolve("@open-gitagent/gitagent-linux-arm64-gnu"),
  "linux-arm64-musl": () => require.resolve("@open-gitagent/gitagent-linux-arm64-musl"),
  "linux-x64-gnu": () => require.resolve("@open-gitagent/gitagent-linux-x64-gnu"),
  "linux-x64-musl": () => require.resolve("@open-gitagent/gitagent-linux-x64-musl"),
  "win32-arm64": () => require.resolve("@open-gitagent/gitagent-win32-arm64"),
  "win32-x64": () => require.resolve("@open-gitagent/gitagent-win32-x64"),
};

/** @type {import("./protocol").Addon | undefined} */
let addon;

/** @returns {string} This machine's name among the folders of `npm/`. */
function platformName() {
  const { platform, arch } = process;
  if (platform !== "linux") return `${platform}-${arch}`;
  // process.report also tells, but costs more than the rest of start-up.
  // Outside Alpine, musl's loader is a link to its libc.so. That of glibc has a version in its name.
  const isMusl = /\/(ld-musl-|libc\.so$)/m.test(readFileSync("/proc/self/maps", "latin1"));
  return `linux-${arch}-${isMusl ? "musl" : "gnu"}`;
}

/** @param {NodeJS.ErrnoException} cause */
function explain(cause) {
  const platform = platformName();
  const build =
    "it in a clone of its repository, with Rust and a C compiler: " +
    "`npm install && npm pack`, then install that tarball.";
  if (cause.code !== "MODULE_NOT_FOUND") {
    const reason = cause.message.split("\n")[0];
    return `Gitagent's engine for ${platform} could not be loaded (${reason}). Install again, or build ${build}`;
  }
  if (!PUBLISHED[platform]) {
    return `Gitagent has no ready engine for ${platform}, only for Linux, macOS and Windows on x64 and arm64. Build ${build}`;
  }
  return (
    `Gitagent's engine, @open-gitagent/gitagent-${platform}, is not installed. Install Gitagent ` +
    `again on this machine, without --omit=optional or another machine's lockfile. Or build ${build}`
  );
}

/** @returns {import("./protocol").Addon} */
function loadAddon() {
  if (addon) return addon;
  // A single local build needs no look at the C library.
  const machine = join(__dirname, "..", "..", `gitagent.${process.platform}-${process.arch}`);
  const built = ["-gnu", "-musl", ""].map((libc) => `${machine}${libc}.node`).filter(existsSync);
  const local = built.find((file) => built.length === 1 || file.endsWith(`${platformName()}.node`));
  try {
    addon = require(
      local ?? PUBLISHED[platformName()]?.() ?? `@open-gitagent/gitagent-${platformName()}`,
    );
  } catch (cause) {
    throw new Error(explain(/** @type {NodeJS.ErrnoException} */ (cause)), { cause });
  }
  return /** @type {import("./protocol").Addon} */ (addon);
}

module.exports = { loadAddon, platformName };
