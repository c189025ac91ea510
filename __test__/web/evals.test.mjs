import { test } from "node:test";
import { cases, has, obedient } from "../support/evals.mjs";
import { commit } from "../support/files.mjs";
import { settles } from "../support/machine.mjs";
import { stall } from "../support/model.mjs";
import { button, card, goTo, openWeb, shows, submit } from "../support/pages.mjs";

test("the Evals page runs the cases, shows what failed, and charts each commit", async (t) => {
  let isStalled = true;
  const script = (request) => (isStalled ? stall("…") : obedient(request));
  const files = {
    "RULES.md": "Say yes",
    ...cases({
      agrees: { assert: [has("yes")] },
      brief: { assert: [{ type: "turns", value: 1 }] },
    }),
  };
  const web = await openWeb(t, files, script);
  const { page, dir } = web;
  commit(dir, { "RULES.md": "Say no" });
  await goTo(page, "evals");
  await button(page, "Run the cases").click();
  await shows(page, "0 of 2 runs");
  await button(page, "Stop").click();
  await shows(page, "Stopped.");
  isStalled = false;
  await button(page, "Run the cases").click();
  await shows(page, "1 of 2 passed");
  await card(page, "agrees").getByText('the answer was "no"').waitFor();
  await card(page, "agrees").getByText("Transcript").click();
  await card(page, "agrees").getByText("### Agent").waitFor();

  await button(page, "Run on a commit").click();
  await page.getByLabel("Commit", { exact: true }).selectOption({ index: 1 });
  await submit(page, "Run");
  await shows(page, "2 of 2 passed");
  await web.restart([]);
  const other = await web.another();
  await goTo(other, "evals");
  await shows(other, "2 of 2 passed");
  const points = () => other.locator(".chart circle title").allTextContents();
  await settles(async () => (await points()).map((it) => it.split(": ").at(-1)), ["100%", "50%"]);
});
