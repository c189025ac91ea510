import assert from "node:assert/strict";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { launchBrowser, openPage } from "../support/browser.mjs";
import { doing, obedient } from "../support/evals.mjs";
import { folder, list, ROOT } from "../support/machine.mjs";
import { serveModel } from "../support/model.mjs";
import { remember } from "../support/projects.mjs";
import { serve } from "../support/servers.mjs";
import { lacksPostgres, startPostgres } from "../support/store.mjs";

/** A copy, so that the example's own folder gets no state. */
function copyExample() {
  const dir = folder();
  cpSync(join(ROOT, "examples/chat-app"), join(dir, "app"), {
    recursive: true,
    filter: (it) => !it.endsWith(".gitagent"),
  });
  for (const name of ["package.json", "js", "node_modules"])
    symlinkSync(join(ROOT, name), join(dir, name));
  return join(dir, "app");
}

for (const [where, skip] of [
  ["files", false],
  ["Postgres", lacksPostgres],
]) {
  test(`the chat app keeps two users apart, and an approval across a restart, on ${where}`, {
    skip,
  }, async (t) => {
    const [dir, { model }] = [copyExample(), await serveModel(t, obedient)];
    const env = {
      ...process.env,
      MODEL: model,
      PORT: "0",
      DATABASE_URL: where === "files" ? "" : await startPostgres(t),
    };
    const page = await openPage(await launchBrowser(t));
    const start = async () => {
      const server = await serve(t, process.execPath, [join(dir, "server.mjs")], /http:\S+\n/, {
        env,
      });
      await page.goto(/http:\S+/.exec(server.output)[0]);
      return server;
    };
    const first = await start();
    await page
      .getByLabel("Message")
      .fill(doing(remember("- Likes oolong"), ["refund", { order: 7 }]));
    await page.getByRole("button", { name: "Send" }).click();
    await page.getByText("- Likes oolong", { exact: true }).waitFor();
    first.child.kill("SIGKILL");

    const second = await start();
    await page.getByRole("button", { name: /^do / }).click();
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText(/saved and committed.*\nOrder 7 is refunded/).waitFor();
    assert.deepEqual((first.output + second.output).match(/Refunded.*/g), [
      "Refunded order 7 of customer-1",
    ]);
    const loaded = page.waitForResponse((it) => it.request().headers()["x-user"] === "customer-2");
    await page.getByLabel("Signed in as").selectOption("customer-2");
    assert.deepEqual(await (await loaded).json(), { chats: [], memory: [] });
    assert.equal(list(dir, "agent").includes(".gitagent"), where === "files");
    assert.deepEqual(page.problems, []);
  });
}
