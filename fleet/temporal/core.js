// The core's SDK: the installed package, or in a checkout the folder above this package.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";

const checkout = new URL("../../Cargo.toml", import.meta.url);

/** @type {typeof import("@open-gitagent/gitagent")} */
export const sdk = createRequire(existsSync(checkout) ? checkout : import.meta.url)(
  "@open-gitagent/gitagent",
);
