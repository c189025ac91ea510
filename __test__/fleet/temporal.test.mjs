import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { createFleet } from "@open-gitagent/fleet/temporal";
import { getSessionMessages, openAgent } from "@open-gitagent/gitagent";
import { doing, obedient } from "../support/evals.mjs";
import { scriptTool } from "../support/files.mjs";
import { folder, launch, put, ROOT, read, until } from "../support/machine.mjs";
import { refuse, serveModel } from "../support/model.mjs";
import { lacksTemporal } from "../support/store.mjs";
import { chaos } from "./chaos.mjs";
import { actTool, startFleet } from "./support.mjs";

const WORKFLOW = `name: ship
inputs: [{ name: what }]
steps:
  - { id: count, tool: count }
  - { id: draft, prompt: "Draft \${{ inputs.what }}" }
  - { id: gate, skill: __approval_gate__, prompt: "Send \${{ inputs.what }}?" }
  - { id: send, tool: write, inputs: { path: sent.txt, content: "\${{ steps.draft.output }}" } }
  - { id: check, tool: read, inputs: { path: sent.txt } }
`;
const allowing = ({ pending }) => ({ [pending[0].toolCallId]: { behavior: "allow" } });
const all = async (items) => {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
};

test("an agent on Temporal", { skip: lacksTemporal }, async (t) => {
  const notes = folder({ acts: "", counts: "" });
  const script = (request) =>
    /Refuse/.test(request.raw) ? refuse(400, "secret refusal") : obedient(request);
  const { model, requests } = await serveModel(t, script);
  const files = {
    "agent.yaml": `name: helper\nmodel: ${model}\npermissions:\n  ask: [write]\n`,
    "workflows/ship.yaml": WORKFLOW,
    ...scriptTool("count", `echo "$GITAGENT_USER" >> ${notes}/counts`),
    "schedules/tick.yaml": 'id: tick\nprompt: Tick\ncron: "*/2 * * * * *"\nmode: once\n',
    "schedules/daily.yaml":
      'id: daily\nprompt: Daily\ncron: "30 9 * * monday-friday"\ntimezone: Asia/Tokyo\n',
    "schedules/later.yaml": "id: later\nprompt: Later\nmode: once\nrunAt: 2081-05-17T09:30:00Z\n",
  };
  const options = `export default { tools: [${actTool(join(notes, "acts"))}] };`;
  const { fleet, client, place, dir, startWorker } = await startFleet(t, files, options);
  let worker = await startWorker();
  const at = (session) => ({ user: "secret-user", session: `secret-${session}` });
  const finish = async (started) => (await started).result();
  const acts = (name) =>
    read(notes, "acts")
      .split("\n")
      .filter((it) => it === name).length;

  await t.test("answers prompts in order, each id once", async () => {
    const send = (prompt, id) => fleet.send({ ...at("order"), prompt, id });
    const runs = [await send(doing(["act", { name: "secret", ms: 300 }]), "1"), await send("Two")];
    assert.deepEqual(
      (await Promise.all(runs.map(finish))).map((it) => it.result),
      ["Did secret", "Two"],
    );
    assert.deepEqual(
      [(await finish(send("Other", "1"))).result, acts("secret")],
      ["Did secret", 1],
    );
    const refused = await finish(fleet.send({ ...at("refused"), prompt: "Refuse" }));
    assert.deepEqual(
      [refused.errorKind, /secret refusal/.test(refused.error)],
      ["model_refused", true],
    );
  });

  await t.test(
    "a start that Temporal refuses as a repeat is sent anew, and runs once",
    async () => {
      let starts = 0;
      async function startUpdateWithStart(...args) {
        const update = await client.workflow.startUpdateWithStart(...args);
        if (++starts > 1) return update;
        await update.result();
        throw Object.assign(new Error("Workflow was not started: StartDeduped"), { code: 14 });
      }
      const flaky = createFleet({
        client: { workflow: { startUpdateWithStart } },
        store: place.store,
      });
      const prompt = doing(["act", { name: "anew" }]);
      const { result } = await finish(flaky.send({ ...at("anew"), prompt }));
      assert.deepEqual([result, acts("anew"), starts], ["Did anew", 1, 2]);
    },
  );

  await t.test("an approval waits with no workflow running", async () => {
    const prompt = doing(["write", { path: "a", content: "secret" }], ["read", { path: "a" }]);
    const first = await finish(fleet.send({ ...at("approve"), prompt }));
    assert.equal(first.pending[0].toolName, "write");
    assert.match(
      (await finish(fleet.approve({ ...at("approve"), approvals: allowing(first) }))).result,
      /secret$/,
    );
  });

  await t.test("steering joins the prompt without stopping its call", async () => {
    const run = await fleet.send({
      ...at("steer"),
      prompt: doing(["act", { name: "slow", ms: 6000 }]),
    });
    await until(() => acts("slow"));
    const steering = await fleet.steer({ ...at("steer"), prompt: "Turn left" });
    assert.deepEqual(
      [(await run.result()).result, (await steering.result()).result],
      ["Turn left", "Turn left"],
    );
    const messages = await getSessionMessages("secret-steer", { ...place, user: "secret-user" });
    assert.deepEqual(
      messages.slice(3).map((it) => it.content),
      ["Did slow", "Turn left", "Turn left"],
    );
  });

  await t.test("cancelling stops the call and what waits, and keeps the session", async () => {
    const send = (prompt) => fleet.send({ ...at("cancel"), prompt });
    const runs = [
      await send(doing(["act", { name: "endless", ms: 600_000 }])),
      await send("Dropped"),
    ];
    await until(() => acts("endless"));
    await fleet.cancel(at("cancel"));
    assert.deepEqual(
      (await Promise.all(runs.map(finish))).map((it) => it.errorKind),
      ["aborted", "aborted"],
    );
    assert.equal((await finish(send("Still here"))).result, "Still here");
    await fleet.cancel(at("idle"));
    await assert.rejects(fleet.cancel({ session: "idle", usr: "a" }), /There is no field usr/);
  });

  await t.test(
    "a workflow goes on after its gate and its approval, and repeats no step",
    async () => {
      const gate = await finish(
        fleet.runWorkflow({ ...at("ship"), name: "ship", inputs: { what: "secret" } }),
      );
      assert.deepEqual(gate.pending?.[0].args, { text: "Send secret?" }, gate.error);
      const write = await finish(fleet.approve({ ...at("ship"), approvals: allowing(gate) }));
      assert.equal(write.pending?.[0].toolName, "write", write.error);
      const done = await finish(fleet.approve({ ...at("ship"), approvals: allowing(write) }));
      assert.match(done.result, /^Draft secret/, done.error);
      assert.equal(read(notes, "counts"), "secret-user\n");
      assert.equal(
        requests.filter((it) => it.messages.at(-1).content.startsWith("Draft")).length,
        1,
      );
    },
  );

  await t.test("schedules run at the agent's own times, and follow its files", async () => {
    const handle = openAgent(place);
    const listed = async () => (await all(client.schedule.list())).map((it) => it.scheduleId);
    for (const { id, nextRunAt } of (await handle.schedules()).filter((it) => it.id !== "tick")) {
      const own = (await listed()).find((it) => it.includes(id));
      const { info } = await client.schedule.getHandle(own).describe();
      assert.equal(info.nextActionTimes[0].toISOString(), nextRunAt);
    }
    put(dir, {
      "schedules/daily.yaml": "id: daily\nprompt: Daily\ncron: 0 1 * * *\nenabled: false\n",
    });
    worker.child.kill("SIGTERM");
    assert.deepEqual(await worker.exited, [0, null]);
    worker = await startWorker();
    while ((await listed()).length > 2) await pause(200);
    await finish(
      fleet.send({ ...at("pause"), prompt: doing(["act", { name: "pause", ms: 2500 }]) }),
    );
    assert.deepEqual(
      (await handle.sessions({ all: true })).map((it) => [it.kind, it.title]),
      [["schedule", "Tick"]],
    );
  });

  await t.test("Temporal's history holds nothing of a user", async () => {
    const texts = [];
    const collect = (it) =>
      it instanceof Uint8Array || typeof it !== "object"
        ? texts.push(Buffer.from(it instanceof Uint8Array ? it : String(it)).toString())
        : Object.values(it ?? {}).forEach(collect);
    for (const { workflowId, runId } of await all(client.workflow.list()))
      collect(await client.workflow.getHandle(workflowId, runId).fetchHistory());
    assert.match(texts.join(), /job\/[0-9a-f]{32}/);
    assert.doesNotMatch(texts.join(), /secret|Turn left/);
  });
});

test("a worker says what it lacks", async () => {
  const { code, stderr } = await launch(process.execPath, [join(ROOT, "fleet/temporal/main.js")]);
  assert.deepEqual([code, /Set DATABASE_URL/.test(stderr)], [1, true]);
});

test("sessions finish while workers are killed and frozen", { skip: lacksTemporal }, async (t) => {
  const report = await chaos(t, { sessions: 40, seed: 1 });
  assert.ok(report.kills > 0 && report.freezes > 0 && report.retried > 0, JSON.stringify(report));
});
