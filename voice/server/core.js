// The only door to the core: its SDK.

import { createRequire } from "node:module";

const NAME = "@open-gitagent/gitagent";

function find() {
  const installed = createRequire(import.meta.url);
  // In a checkout the core is the folder above, and a package can import itself by name.
  const checkout = createRequire(new URL("../../package.json", import.meta.url));
  /** @type {[NodeRequire, string][]} */
  const places = [
    [installed, NAME],
    [installed, "gitagent"],
    [checkout, NAME],
  ];
  for (const [load, name] of places) {
    try {
      const manifest = load(`${name}/package.json`);
      if (manifest.name === NAME && manifest.version.startsWith("3.")) return { load, name };
    } catch {
      // It is not in this place.
    }
  }
  throw new Error(`The web UI needs version 3 of ${NAME} beside it. Install that package.`);
}

const { load, name } = find();

/** @type {typeof import("@open-gitagent/gitagent")} */
export const sdk = load(name);
