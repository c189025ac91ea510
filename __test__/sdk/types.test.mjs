import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import * as sdk from "@open-gitagent/gitagent";
import { launch, ROOT, read } from "../support/machine.mjs";

test("a program that uses every type and export compiles under --strict", async () => {
  const source = read(ROOT, "__test__/types/program.mts");
  assert.equal(source.match(/import type \{([^}]*)\}/)[1].match(/\w+/g).length, 59);
  assert.deepEqual(
    Object.keys(sdk).filter((name) => !source.includes(`sdk.${name}`)),
    [],
  );
  // The project's noUnusedLocals refuses a type that is imported and not used.
  const tsc = join(ROOT, "node_modules/.bin/tsc");
  const { code, stdout, stderr } = await launch(tsc, ["-p", join(ROOT, "__test__/types")]);
  assert.equal(stdout + stderr, "");
  assert.equal(code, 0);
});
