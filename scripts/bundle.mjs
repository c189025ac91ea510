// Joins the files that every program loads into `js/bundle.js`, the package's entry. Resolving their
// paths one by one is enough work to start V8's optimising compiler, which costs 4 ms and 5 MB.
// No bundler does it, because a release installs no package.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const JS = new URL("../js/", import.meta.url);
/** Each comes after those that it requires. None may keep state: other files load it again. */
const JOINED = [
  "json",
  "schema",
  "tools",
  "handlers",
  "bridge",
  "feed",
  "options",
  "query",
  "costs",
  "voice-instructions",
  "index",
];

/** @param {string} name */
const variable = (name) => `$${name.replaceAll("-", "_")}`;

/** @param {string} name */
function define(name) {
  const source = readFileSync(new URL(`${name}.js`, JS), "utf8").replace(
    /require\("\.\/([\w-]+)\.js"\)/g,
    (call, other) => (JOINED.includes(other) ? variable(other) : call),
  );
  return `const ${variable(name)} = (function (module) {\n${source}return module.exports;\n})({});\n`;
}

/** @param {string} root The package that gets it. */
export function writeBundle(root) {
  const parts = [
    "// Written by scripts/bundle.mjs. Change the files beside it instead.\n",
    ...JOINED.map(define),
    `module.exports = ${variable("index")};\n`,
  ];
  writeFileSync(join(root, "js/bundle.js"), parts.join("\n"));
}
