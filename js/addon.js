// Finds the native addon: a local build first, then this platform's package.

const { existsSync, readFileSync } = require("node:fs");
const { join } = require("node:path");

/** @type {import("./protocol").Addon | undefined} */
let addon;

/** @returns {string} This machine's name among the folders of `npm/`. */
function platformName() {
  const { platform, arch } = process;
  if (platform !== "linux") return `${platform}-${arch}`;
  // process.report also tells, but costs more than the rest of start-up.
  const isMusl = readFileSync("/proc/self/maps", "latin1").includes("/ld-musl-");
  return `linux-${arch}-${isMusl ? "musl" : "gnu"}`;
}

/** @returns {import("./protocol").Addon} */
function loadAddon() {
  if (addon) return addon;
  // A local build needs no look at the C library.
  const machine = join(__dirname, "..", `gitagent.${process.platform}-${process.arch}`);
  const local = ["-gnu", "-musl", ""].map((libc) => `${machine}${libc}.node`).find(existsSync);
  try {
    addon = require(local ?? `@open-gitagent/gitagent-${platformName()}`);
  } catch (cause) {
    const reason = /** @type {Error} */ (cause).message.split("\n")[0];
    throw new Error(
      `Gitagent's engine for ${platformName()} could not be loaded (${reason}). ` +
        "Install again without --omit=optional, or build it in a clone with `npm install`, which needs Rust.",
      { cause },
    );
  }
  return /** @type {import("./protocol").Addon} */ (addon);
}

module.exports = { loadAddon, platformName };
