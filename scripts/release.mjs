// Lays out what a release publishes, one folder a package, named so that they sort in the order of
// publishing. The checkout's own manifest cannot name the platform packages: `npm ci` fails on a
// version that is not published yet.
//
//   node scripts/release.mjs <tag> <repository URL> <folder of addons> <new folder>

import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
/** What a build writes. It goes into the platforms' packages alone. */
const BUILT = /\.(node|licenses\.txt)$/;
const [tag, repository, addons, out] = process.argv.slice(2);

/** @param {string} directory */
const manifestOf = (directory) =>
  JSON.parse(readFileSync(join(root, directory, "package.json"), "utf8"));

/**
 * @param {string} directory The package's place in the repository.
 * @param {string} folder
 * @param {object} [additions] To its manifest.
 */
function layOut(directory, folder, additions) {
  const { scripts, devDependencies, workspaces, ...manifest } = manifestOf(directory);
  const target = join(out, folder);
  /** @type {string[]} */
  const files = manifest.files.filter(
    (/** @type {string} */ entry) => directory !== "" || !BUILT.test(entry),
  );
  mkdirSync(target);
  cpSync(join(root, "LICENSE"), join(target, "LICENSE"));
  for (const entry of files.filter((entry) => !entry.startsWith("!"))) {
    const path = entry.includes("*") ? dirname(entry) : entry;
    const from = BUILT.test(entry) ? addons : join(root, directory);
    cpSync(join(from, path), join(target, path), { recursive: true });
  }
  const readme = join(root, directory, "README.md");
  if (existsSync(readme)) cpSync(readme, join(target, "README.md"));
  // The registry accepts a provenance only from the repository that the manifest names.
  const source = { type: "git", url: `git+${repository}.git`, directory: directory || undefined };
  const published = { ...manifest, files, repository: source, ...additions };
  writeFileSync(join(target, "package.json"), `${JSON.stringify(published, null, 2)}\n`);
}

function main() {
  if (!out)
    throw new Error("Give a tag, the repository's URL, the addons' folder and a new folder.");
  const platforms = readdirSync(join(root, "npm")).map((name) => `npm/${name}`);
  const crate = /^version = "(.*)"/m.exec(readFileSync(join(root, "Cargo.toml"), "utf8"))?.[1];
  if (tag !== `v${crate}`) throw new Error(`The tag is ${tag}, but Cargo.toml has ${crate}.`);
  for (const { name, version, main } of [...platforms, "", "fleet", "voice"].map(manifestOf)) {
    if (version !== crate) throw new Error(`The tag is ${tag}, but ${name} has ${version}.`);
    if (main?.endsWith(".node") && !existsSync(join(addons, main))) {
      throw new Error(`${addons} has no ${main}.`);
    }
  }
  mkdirSync(out);
  for (const platform of platforms) layOut(platform, platform.replace("npm/", "1-"));
  const optional = platforms.map(manifestOf).map(({ name, version }) => [name, version]);
  layOut("", "2-gitagent", { optionalDependencies: Object.fromEntries(optional) });
  layOut("fleet", "3-fleet");
  layOut("voice", "3-voice");
}

try {
  main();
} catch (error) {
  console.error(`Error: ${/** @type {Error} */ (error).message}`);
  process.exitCode = 1;
}
