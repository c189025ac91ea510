// The packed packages, installed outside the checkout with no Rust on PATH.

import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { launchBrowser, openPage, sendMessage } from "../support/browser.mjs";
import { agent, folder, git, launch, list, put, ROOT } from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { NPM_ENV, pack, succeed } from "../support/npm.mjs";

const tarball = await pack(ROOT);

test("the installer takes an empty home to a chat that uses a tool and remembers", async (t) => {
  const beside = folder();
  symlinkSync(tarball, join(beside, basename(tarball)));
  await pack(join(ROOT, "voice"), beside);
  // One server stands in for both of Lyzr's APIs.
  const { url, requests } = await serveModel(t, [
    { status: 200, body: { agent_id: "a1" } },
    call("cli", { command: "echo $((6 * 7))" }),
    call("memory", { action: "append", content: "- Likes green tea" }),
    say("I will remember that."),
  ]);
  const HOME = folder();
  const env = {
    ...NPM_ENV,
    HOME,
    npm_config_prefix: join(HOME, "npm"),
    PORT: "0",
    BROWSER: "none",
  };
  const installer = launch("bash", [join(ROOT, "install.sh")], {
    env: {
      ...env,
      GITAGENT_PACKAGE: join(beside, basename(tarball)),
      GITAGENT_LYZR_URL: new URL(url).origin,
    },
    input: "1\nlyzr-key\n\n",
  });
  t.after(() => installer.child.kill("SIGKILL"));
  const address = await Promise.race([
    installer.then(({ stderr }) => assert.fail(stderr)),
    new Promise((resolve) => {
      for (const stream of ["stdout", "stderr"]) {
        installer.child[stream].on("data", () => {
          const found = /(http:\/\/localhost:\d+\/\?token=\S+)\s/.exec(installer.output[stream]);
          if (found) resolve(found[1]);
        });
      }
    }),
  ]);

  const page = await openPage(await launchBrowser(t), address);
  await sendMessage(page, "Multiply 6 by 7, and note that I like green tea");
  await page.getByRole("main").getByText("I will remember that.").first().waitFor();
  assert.equal(requests[2].messages.at(-1).content.trim(), "42");
  assert.equal(requests[2].headers.authorization, "Bearer lyzr-key");
  assert.match(git(join(HOME, "assistant"), "show", "HEAD:memory/MEMORY.md"), /Likes green tea/);
  assert.deepEqual(page.problems, []);
  installer.child.kill("SIGINT");
  assert.equal((await installer).code, 0);
});

test("the core's tarball works alone as a command, and through import and require", async (t) => {
  const env = NPM_ENV;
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
