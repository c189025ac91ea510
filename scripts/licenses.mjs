// The licences of what a build compiled, which have to travel with the addon.

import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

const LICENSE_FILE = /^(licen[cs]e|copying|copyright|notice)/i;

/** @type {Record<string, string[]>} The folders of the C libraries that a crate compiles. */
const BUNDLED = {
  "aws-lc-sys": ["aws-lc/third_party/fiat"],
  "libgit2-sys": ["libgit2", "libgit2/deps/llhttp", "libgit2/deps/pcre2", "libgit2/deps/reftable"],
  "libz-sys": ["src/zlib"],
};

/** @param {string} dir */
const licenseFiles = (dir) =>
  readdirSync(dir, { withFileTypes: true })
    .filter((entry) => entry.isFile() && LICENSE_FILE.test(entry.name))
    .map((entry) => join(dir, entry.name));

/** @param {string} manifest The `Cargo.toml` of a published crate. */
function describe(manifest) {
  const text = readFileSync(manifest, "utf8");
  const [name, version, license] = ["name", "version", "license"].map(
    (field) => new RegExp(`^${field} = "(.*)"`, "m").exec(text)?.[1] ?? "",
  );
  const own = licenseFiles(dirname(manifest));
  // Where there is a choice, we take the short licence.
  const takesMit = !license.includes(" AND ") && own.some((file) => /\bMIT\b/.test(basename(file)));
  const files = [
    ...own.filter((file) => !(takesMit && /apache/i.test(basename(file)))),
    ...(BUNDLED[name] ?? []).flatMap((folder) => licenseFiles(join(dirname(manifest), folder))),
  ];
  return { title: `${name} ${version}`, license, files };
}

/**
 * Lists the crates, then gives each distinct text once.
 * @param {string[]} manifests
 */
export function licensesOf(manifests) {
  const crates = [...new Set(manifests)].sort().map(describe);
  /** @type {Map<string, { text: string, titles: string[] }>} By their words, however wrapped. */
  const texts = new Map();
  for (const { title, files } of crates) {
    for (const file of files) {
      const text = readFileSync(file, "utf8").trim();
      const words = text.replace(/\s+/g, " ");
      texts.set(words, { text, titles: [...(texts.get(words)?.titles ?? []), title] });
    }
  }
  const sections = [
    "Gitagent's engine is built from these Rust crates, whose published sources are unchanged:",
    crates.map(({ title, license }) => `${title}: ${license}`).join("\n"),
    ...[...texts.values()].map(({ text, titles }) => `===== ${titles.join(", ")} =====\n\n${text}`),
  ];
  return `${sections.join("\n\n")}\n`;
}
