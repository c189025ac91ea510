// Sets the version in every manifest and in both lockfiles: `node scripts/version.mjs 3.0.1`.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const CORE = "@open-gitagent/gitagent";
const version = process.argv[2] ?? "";

/**
 * @param {string} file
 * @param {(text: string) => string} change
 */
function edit(file, change) {
  writeFileSync(join(root, file), change(readFileSync(join(root, file), "utf8")));
}

/**
 * @param {string} file
 * @param {(json: any) => any[]} partsOf The objects in it that describe one of our packages.
 */
function editJson(file, partsOf = (json) => [json]) {
  edit(file, (text) => {
    const json = JSON.parse(text);
    for (const part of partsOf(json)) {
      part.version = version;
      // No other range takes a prerelease.
      if (part.peerDependencies?.[CORE]) part.peerDependencies[CORE] = `^${version}`;
    }
    return `${JSON.stringify(json, null, 2)}\n`;
  });
}

if (!/^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$/.test(version)) {
  console.error("Error: give a version such as 3.0.1 or 3.1.0-beta.1.");
  process.exit(2);
}
const platforms = readdirSync(join(root, "npm")).map((name) => `npm/${name}`);
for (const folder of [".", "voice", "fleet", ...platforms]) editJson(`${folder}/package.json`);
editJson("package-lock.json", (lock) => [
  lock,
  lock.packages[""],
  lock.packages.voice,
  lock.packages.fleet,
]);
edit("Cargo.toml", (text) => text.replace(/^version = ".*"/m, `version = "${version}"`));
edit("Cargo.lock", (text) =>
  text.replace(/^(name = "gitagent(?:-node)?"\r?\nversion = )".*"/gm, `$1"${version}"`),
);
