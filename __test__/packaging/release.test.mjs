// What a release publishes, and what a user is told when the engine is not there.

import assert from "node:assert/strict";
import { cpSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { platformName } from "../../js/engine/addon.js";
import { CLI, folder, launch, list, OUTER_ENV, put, ROOT, read } from "../support/machine.mjs";
import { NPM_ENV, succeed } from "../support/npm.mjs";

const { name, version } = JSON.parse(read(ROOT, "package.json"));
const PLATFORMS = list(ROOT, "npm");
const REPOSITORY = "https://example.com/owner/repository";

async function layOut(tag = `v${version}`, platforms = PLATFORMS) {
  const built = (it) => ["node", "licenses.txt"].map((ending) => [`gitagent.${it}.${ending}`, it]);
  const addons = folder(Object.fromEntries(platforms.flatMap(built)));
  const out = join(folder(), "packages");
  const script = join(ROOT, "scripts/release.mjs");
  return { ...(await launch(process.execPath, [script, tag, REPOSITORY, addons, out])), out };
}

async function packedFiles(...folders) {
  const args = ["pack", "--dry-run", "--json", ...folders];
  const packed = Object.values(JSON.parse(await succeed("npm", args, { env: NPM_ENV })));
  return packed.map(({ files }) => files.map(({ path }) => path));
}

test("the engines come first, then a core with no binary and no script, then the UI", async () => {
  const { out, stderr } = await layOut();
  assert.equal(stderr, "");
  const manifests = list(out).map((it) => JSON.parse(read(out, `${it}/package.json`)));
  const engines = PLATFORMS.map((platform) => `${name}-${platform}`);
  assert.deepEqual(
    manifests.map((it) => [it.name, it.version, it.scripts, it.repository.url]),
    [...engines, name, "@open-gitagent/fleet", "@open-gitagent/voice"].map((it) => [
      it,
      version,
      undefined,
      `git+${REPOSITORY}.git`,
    ]),
  );
  assert.deepEqual(
    manifests.at(-3).optionalDependencies,
    Object.fromEntries(engines.map((it) => [it, version])),
  );
  for (const [at, platform] of PLATFORMS.entries()) {
    const { os, cpu, libc = [], main } = manifests[at];
    assert.equal([...os, ...cpu, ...libc].join("-").replace("glibc", "gnu"), platform);
    assert.equal(read(out, `1-${platform}/${main}`), platform);
  }

  const [engine, core, fleet, voice] = await packedFiles(
    ...list(out)
      .slice(-4)
      .map((it) => join(out, it)),
  );
  assert.deepEqual(engine.sort(), [
    "LICENSE",
    "gitagent.win32-x64.licenses.txt",
    "gitagent.win32-x64.node",
    "package.json",
  ]);
  assert.ok(
    ["js/cli.js", "index.d.ts", "docs/cli.md", "README.md"].every((it) => core.includes(it)),
  );
  assert.deepEqual(
    core.filter((path) => /\.(node|gyp|rs|html|css)$/.test(path)),
    [],
  );
  assert.ok(["postgres.js", "schema.js", "temporal/main.js"].every((it) => fleet.includes(it)));
  assert.ok(voice.includes(manifests.at(-1).main) && voice.some((it) => it.endsWith(".html")));
});

test("the published core runs on its platform's package", async () => {
  const { out } = await layOut();
  const scope = join(folder(), "node_modules/@open-gitagent");
  const [platform, cli] = [platformName(), join(scope, "gitagent/js/cli.js")];
  cpSync(join(out, "2-gitagent"), join(scope, "gitagent"), { recursive: true });
  const missing = await launch(process.execPath, [cli, "--version"]);
  assert.match(missing.stderr, /^Error: .*-\w+, is not installed\. .*--omit=optional.*\n$/);

  cpSync(join(out, `1-${platform}`), join(scope, `gitagent-${platform}`), { recursive: true });
  const broken = await launch(process.execPath, [cli, "--version"]);
  assert.match(broken.stderr, /^Error: .* could not be loaded \(.+\)\. Install again.*\n$/);

  const addon = join(scope, `gitagent-${platform}/gitagent.${platform}.node`);
  rmSync(addon);
  symlinkSync(join(ROOT, `gitagent.${platform}.node`), addon);
  assert.equal(await succeed(process.execPath, [cli, "--version"]), `gitagent ${version}\n`);
});

test("a build gives the licences of the crates and the C libraries in it", () => {
  const licenses = read(ROOT, `gitagent.${platformName()}.licenses.txt`);
  assert.match(licenses, /^tokio [\d.]+: MIT$/m);
  assert.match(licenses, /^===== .*\btokio [\d.]+.* =====\n\nMIT License/m);
  for (const words of ["LINKING EXCEPTION", "Jean-loup Gailly", "AWS Libcrypto", "Apache License"])
    assert.ok(licenses.includes(words), words);
});

test("a wrong tag or a missing engine stops the release", async () => {
  assert.match((await layOut("v0.0.1")).stderr, /The tag is v0\.0\.1, but Cargo\.toml has/);
  const { code, stderr } = await layOut(undefined, PLATFORMS.slice(1));
  assert.deepEqual([code, stderr.includes(`no gitagent.${PLATFORMS[0]}.node`)], [1, true]);
});

test("the workflow builds every platform that has a package", () => {
  const built = read(ROOT, ".github/workflows/release.yml").match(/(?<=\{ platform: )[\w-]+/g);
  assert.deepEqual(built.sort(), PLATFORMS);
});

test("a platform with no binary is told how to build one", async () => {
  const pose = 'Object.defineProperty(process, "arch", { value: "riscv64" })';
  const preload = join(put(folder(), { "pose.cjs": pose }), "pose.cjs");
  const { code, stderr } = await launch(process.execPath, ["-r", preload, CLI, "Hello"]);
  assert.match(stderr, /^Error: Gitagent has no ready engine for \w+-riscv64.*Rust.*npm pack.*\n$/);
  assert.equal(code, 1);
});

test("a new version reaches every manifest, and both lockfiles still match", async () => {
  const copy = folder({ "src/lib.rs": "", "src/node/lib.rs": "", "__test__/rust/main.rs": "" });
  const manifests = [
    "Cargo.toml",
    "src/node/Cargo.toml",
    "package.json",
    "voice/package.json",
    "fleet/package.json",
  ];
  for (const path of [...manifests, "Cargo.lock", "package-lock.json", "npm", "scripts"]) {
    cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  }
  const script = join(copy, "scripts/version.mjs");
  assert.equal((await launch(process.execPath, [script, "v3"])).code, 2);
  await succeed(process.execPath, [script, "3.9.1-beta.2"]);

  const options = { cwd: copy, env: OUTER_ENV };
  const tree = ["tree", "--locked", "--offline", "--workspace", "--depth", "0"];
  assert.deepEqual((await succeed("cargo", tree, options)).match(/ v\S+/g), [
    " v3.9.1-beta.2",
    " v3.9.1-beta.2",
  ]);
  const { packages } = JSON.parse(read(copy, "package-lock.json"));
  const folders = [".", "voice", "fleet", ...PLATFORMS.map((it) => `npm/${it}`)];
  const all = folders.map((it) => JSON.parse(read(copy, `${it}/package.json`)));
  assert.deepEqual(
    [...new Set([packages[""], packages.voice, packages.fleet, ...all].map((it) => it.version))],
    ["3.9.1-beta.2"],
  );
  assert.equal(all[1].peerDependencies[name], "^3.9.1-beta.2");
});

test("the release publishes by its identity, and uses no stored token", () => {
  const workflow = read(ROOT, ".github/workflows/release.yml");
  assert.match(workflow, /id-token: write/);
  assert.doesNotMatch(workflow, /secrets\.|_authToken/);
});
