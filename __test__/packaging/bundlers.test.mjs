// The package as npm lays it out, with its engine in a package of its own, under each bundler.

import assert from "node:assert/strict";
import { cpSync, existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { nodeFileTrace } from "@vercel/nft";
import { build } from "esbuild";
import { platformName } from "../../js/engine/addon.js";
import { pluginYaml } from "../support/files.mjs";
import { agent, folder, launch, MANIFEST, needsNode20, ROOT } from "../support/machine.mjs";
import { calls, say, serveModel } from "../support/model.mjs";
import { freePort, serve } from "../support/servers.mjs";

/** Next and Bun are large, so `.ci/run` installs them apart from the other packages. */
const LARGE = join(ROOT, ".cache/bundlers/node_modules");
const lacks = (name) => !existsSync(join(LARGE, name)) && `${name} is not installed: see .ci/run`;

function project(files) {
  const [dir, platform] = [folder({ "package.json": "{}", ...files }), platformName()];
  const copy = (from, to) =>
    cpSync(join(ROOT, from), join(dir, "node_modules", to), { recursive: true });
  for (const name of ["package.json", "js"]) copy(name, `@open-gitagent/gitagent/${name}`);
  copy(`npm/${platform}`, `@open-gitagent/gitagent-${platform}`);
  copy(
    `gitagent.${platform}.node`,
    `@open-gitagent/gitagent-${platform}/gitagent.${platform}.node`,
  );
  copy("node_modules/jiti", "jiti");
  return dir;
}

/** It uses the parts that are loaded late: a plugin in TypeScript, a worker thread and the service. */
const WORK = `async function work() {
  const place = { agent: process.env.AGENT, user: "a" };
  const tools = [tool("own", "", {}, () => "own")];
  const { result } = await query({ ...place, model: process.env.MODEL, prompt: "Go", tools }).result();
  return result + " " + (await listSessions(place)).length;
}`;
const NAMES = "{ listSessions, query, tool }";
const ESM = `import ${NAMES} from "@open-gitagent/gitagent";\n${WORK}\n`;
const CJS = `const ${NAMES} = require("@open-gitagent/gitagent");\n${WORK}\n`;
const APPS = {
  "app.mjs": `${ESM}work().then(console.log);`,
  "app.cjs": `${CJS}work().then(console.log);`,
};
const EXPECTED = "own,plugin,bb 1";

async function environment(t) {
  const edit = { path: "a", old_string: "a+", new_string: "bb", regex: true };
  const work = calls(
    ["own"],
    ["plugin"],
    ["write", { path: "a", content: "aaa" }],
    ["edit", edit],
    ["read", { path: "a" }],
  );
  const { model } = await serveModel(t, ({ messages }) => {
    const results = messages.filter((it) => it.role === "tool").map((it) => it.content.trim());
    return results.length > 0 ? say([results[0], results[1], results[4]].join()) : work;
  });
  const AGENT = agent({
    "agent.yaml": `${MANIFEST}plugins:\n  p: {}\n`,
    "plugins/p/plugin.yaml": pluginYaml("p", "entry: index.ts\n"),
    "plugins/p/index.ts": `import { tool } from "@open-gitagent/gitagent";
      export const register = (api: any) => api.registerTool(tool("plugin", "", {}, () => "plugin"));`,
  });
  return { ...process.env, AGENT, MODEL: model, NEXT_TELEMETRY_DISABLED: "1", DO_NOT_TRACK: "1" };
}

async function check(t, file, runtime = process.execPath) {
  const { stdout, stderr } = await launch(runtime, [file], { env: await environment(t) });
  assert.equal(stdout.trim(), EXPECTED, `${file}: ${stderr}`);
}

test("esbuild bundles either kind of module as either", async (t) => {
  const dir = project(APPS);
  for (const app of Object.keys(APPS)) {
    for (const [format, ending] of [
      ["esm", "mjs"],
      ["cjs", "cjs"],
    ]) {
      const outfile = join(dir, "dist", `${app}.${ending}`);
      const { warnings } = await build({
        entryPoints: [join(dir, app)],
        bundle: true,
        minify: true,
        platform: "node",
        format,
        outfile,
      });
      assert.deepEqual(warnings, []);
      await check(t, outfile);
    }
  }
});

test("the files that @vercel/nft traces run elsewhere", async (t) => {
  const dir = project(APPS);
  for (const app of Object.keys(APPS)) {
    const [{ fileList }, elsewhere] = [
      await nodeFileTrace([join(dir, app)], { base: dir }),
      folder(),
    ];
    for (const file of fileList) cpSync(join(dir, file), join(elsewhere, file));
    await check(t, join(elsewhere, app));
  }
});

test("Next's standalone output runs elsewhere", {
  skip: lacks("next") || needsNode20("Next"),
}, async (t) => {
  const dir = project({
    "next.config.mjs":
      'export default { output: "standalone", serverExternalPackages: ["@open-gitagent/gitagent"] };',
    "app/route.js": `${ESM}export const POST = async () => new Response(await work());`,
  });
  const filter = (path) => !/node_modules\/(bun|@oven|\.bin)$/.test(path);
  cpSync(LARGE, join(dir, "node_modules"), { recursive: true, filter });
  const env = await environment(t);
  const built = await launch(process.execPath, ["node_modules/next/dist/bin/next", "build"], {
    cwd: dir,
    env,
  });
  assert.equal(built.code, 0, built.stdout + built.stderr);
  const moved = join(folder(), "app");
  renameSync(join(dir, ".next/standalone"), moved);
  rmSync(dir, { recursive: true });
  const settings = { env: { ...env, HOSTNAME: "127.0.0.1", PORT: await freePort() } };
  const server = await serve(t, process.execPath, [join(moved, "server.js")], /Ready/, settings);
  const response = await fetch(`http://127.0.0.1:${settings.env.PORT}/`, { method: "POST" });
  assert.equal(await response.text(), EXPECTED, server.output);
});

test("Bun runs either kind of module", { skip: lacks("bun") }, async (t) => {
  const dir = project(APPS);
  for (const app of Object.keys(APPS))
    await check(t, join(dir, app), join(LARGE, "bun/bin/bun.exe"));
});
