// The packed package, installed outside the checkout with no Rust on PATH.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { agent, folder, list, put, ROOT } from "./support/machine.mjs";
import { call, say, serveModel } from "./support/model.mjs";
import { NPM_ENV, pack, succeed } from "./support/npm.mjs";

test("the tarball works as a command, and through import and require", async (t) => {
  const [tarball, env] = [await pack(ROOT), NPM_ENV];
  const { model } = await serveModel(t, ({ messages }) =>
    messages.at(-1).role === "tool"
      ? say(messages.at(-1).content)
      : call("read", { path: "a.txt" }),
  );
  const dir = agent({ "a.txt": "It works" });

  const prefix = folder();
  await succeed("bash", [join(ROOT, "install.sh")], {
    env: { ...env, npm_config_prefix: prefix, GITAGENT_PACKAGE: tarball },
  });
  assert.equal(
    await succeed(join(prefix, "bin/gitagent"), ["-m", model, "-p", "Read it"], { cwd: dir }),
    "It works\n",
  );

  const body = `(async () => { for await (const m of query(${JSON.stringify({ prompt: "Read it", dir, model })})) if (m.stopReason === "stop") console.log(m.content); })();`;
  const cwd = put(folder(), {
    "package.json": "{}",
    "a.mjs": `import { query } from "gitagent";\n${body}`,
    "a.cjs": `const { query } = require("gitagent");\n${body}`,
  });
  await succeed("npm", ["install", `gitagent@file:${tarball}`], { cwd, env });
  for (const file of ["a.mjs", "a.cjs"])
    assert.equal(await succeed(process.execPath, [file], { cwd }), "It works\n");
  assert.deepEqual(
    list(cwd, "node_modules").filter((name) => !name.startsWith(".")),
    ["gitagent", "jiti"],
  );
});
