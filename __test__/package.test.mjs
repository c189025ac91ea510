// The packed package, installed outside the checkout with no Rust on PATH.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { agent, folder, launch, list, OUTER_ENV, put, ROOT, read } from "./support/machine.mjs";
import { call, say, serveModel } from "./support/model.mjs";

const PATH = process.env.PATH.split(delimiter)
  .filter((dir) => !existsSync(join(dir, "cargo")) || existsSync(join(dir, "node")))
  .join(delimiter);
const outer = Object.entries(OUTER_ENV).filter(
  ([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/.test(name),
);
const env = {
  ...Object.fromEntries(outer),
  PATH,
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};

async function succeed(program, args, options) {
  const ended = await launch(program, args, options);
  assert.equal(ended.code, 0, ended.stderr);
  return ended.stdout;
}

test("the tarball works as a command, and through import and require", async (t) => {
  const packed = folder();
  await succeed("npm", ["pack", "--ignore-scripts", "--pack-destination", packed], {
    cwd: ROOT,
    env,
  });
  const tarball = join(packed, list(packed)[0]);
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

test("every platform's package has the main package's version", () => {
  const { name, version } = JSON.parse(read(ROOT, "package.json"));
  for (const platform of list(ROOT, "npm")) {
    const manifest = JSON.parse(read(ROOT, `npm/${platform}/package.json`));
    assert.deepEqual(
      [manifest.name, manifest.version, manifest.main],
      [`${name}-${platform}`, version, `gitagent.${platform}.node`],
    );
  }
});
