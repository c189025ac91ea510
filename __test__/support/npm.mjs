// npm as a user has it: with this machine's registry and cache, no Rust, and none of `npm run`'s settings.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { folder, launch, list, OUTER_ENV } from "./machine.mjs";

const PATH = process.env.PATH.split(delimiter)
  .filter((dir) => !existsSync(join(dir, "cargo")) || existsSync(join(dir, "node")))
  .join(delimiter);
const outer = Object.entries(OUTER_ENV).filter(
  ([name]) =>
    /^(npm_config_|node_extra_ca|ssl_cert|(https?|no)_proxy)/i.test(name) &&
    !/prefix|globalconfig/i.test(name),
);
const home = OUTER_ENV.HOME ?? homedir();

export const NPM_ENV = {
  npm_config_userconfig: join(home, ".npmrc"),
  npm_config_cache: join(home, ".npm"),
  ...Object.fromEntries(outer),
  PATH,
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_update_notifier: "false",
};

export async function succeed(program, args, options) {
  const ended = await launch(program, args, options);
  assert.equal(ended.code, 0, ended.stderr);
  return ended.stdout;
}

/** Packs a package into a folder, and gives the tarball. */
export async function pack(cwd, into = folder()) {
  const before = list(into);
  const args = ["pack", "--ignore-scripts", "--pack-destination", into];
  await succeed("npm", args, { cwd, env: NPM_ENV });
  return join(
    into,
    list(into).find((name) => !before.includes(name)),
  );
}
