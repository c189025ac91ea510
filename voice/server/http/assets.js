// The page's own files and libraries. Only those listed here at the start are ever served.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";
import { fileURLToPath } from "node:url";

const WEB = fileURLToPath(new URL("../../web", import.meta.url));
const { resolve } = createRequire(import.meta.url);

/** @type {Record<string, string>} */
const TYPES = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

/**
 * @param {string} folder
 * @returns {[url: string, path: string][]}
 */
function filesUnder(folder) {
  return readdirSync(join(WEB, folder), { withFileTypes: true }).flatMap((entry) => {
    const url = `${folder}/${entry.name}`;
    if (entry.isDirectory()) return filesUnder(url);
    return extname(url) in TYPES ? [[url, join(WEB, url)]] : [];
  });
}

/**
 * @param {string} name
 * @param {string} file
 */
const inPackage = (name, file) => join(dirname(resolve(`${name}/package.json`)), file);

const PATHS = new Map([
  ...filesUnder(""),
  ["/lib/preact.js", inPackage("preact", "dist/preact.mjs")],
  ["/lib/hooks.js", inPackage("preact", "hooks/dist/hooks.mjs")],
  ["/lib/htm.js", join(dirname(resolve("htm")), "htm.mjs")],
  ["/lib/marked.js", inPackage("marked", "lib/marked.esm.js")],
  ["/lib/entities.js", resolve("character-entities")],
  ["/lib/inter.woff2", resolve("@fontsource-variable/inter/files/inter-latin-wght-normal.woff2")],
]);

// A browser reads a page's line ends as LF before it takes the hash.
const importMap = /<script type="importmap">(.*?)<\/script>/s
  .exec(readFileSync(join(WEB, "index.html"), "utf8"))?.[1]
  ?.replaceAll("\r\n", "\n");
const importMapHash = createHash("sha256")
  .update(importMap ?? "")
  .digest("base64");

/** @param {string} host */
const policy = (host) =>
  [
    "default-src 'none'",
    `script-src 'self' 'sha256-${importMapHash}'`,
    "style-src 'self'",
    "font-src 'self'",
    "img-src 'self' blob:",
    `connect-src 'self' ws://${host} wss://${host}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");

/**
 * @param {string} pathname
 * @param {string} host One that the gate has checked.
 */
export function findAsset(pathname, host) {
  const url = pathname === "/" ? "/index.html" : pathname;
  const path = PATHS.get(url);
  if (!path) return undefined;
  const headers = { "content-type": TYPES[extname(url)], "content-security-policy": policy(host) };
  return { headers, body: readFileSync(path) };
}
