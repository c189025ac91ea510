// Many sessions in one process, with default settings. This side is their model, so that its own
// memory and sockets are not counted. `npm run soak` runs the full size. Linux only.

import assert from "node:assert/strict";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { agent, git, launch, list, ROOT, read } from "../support/machine.mjs";
import { refuse, serveModel } from "../support/model.mjs";
import { gate } from "../support/run.mjs";
import { parseTag, SCENE_COUNT, sceneAt, tagsIn } from "./scenes.mjs";

/** How far memory may rise over a phase's second half: the allocators' noise, and no more. */
const DRIFT_MB = 8;
const DRIFT_RATIO = 0.1;

async function serveScenes(t) {
  const [asked, crowds, crossed] = [new Map(), new Map(), []];
  const { model, requests } = await serveModel(t, async ({ raw }) => {
    requests.length = 0;
    const [tag, ...others] = tagsIn(raw);
    if (others.length > 0) crossed.push([tag, ...others]);
    const { batch, place, crowd } = parseTag(tag);
    const earlier = asked.get(tag) ?? 0;
    asked.set(tag, earlier + 1);
    if (earlier === 0 && crowd > 1) {
      if (!crowds.has(batch)) crowds.set(batch, { waiting: 0, isFull: gate() });
      const gathering = crowds.get(batch);
      if (++gathering.waiting === crowd) gathering.isFull.open();
      await gathering.isFull;
    }
    return sceneAt(place).replies[earlier]?.(tag) ?? refuse(400, "One request too many");
  });
  return { model, crossed };
}

/** `limit` is for `ulimit`. Gives the agent's folder, and a sample for each batch. */
export async function runBatches(t, { limit, ...plan }, onOutput) {
  const files = { ".gitignore": "ignored/\n", "ignored/keep": "", "agents/aide.md": "Helps.\n" };
  const dir = agent({ "SOUL.md": "Kind.\n", ...files });
  const { model, crossed } = await serveScenes(t);
  const script = join(ROOT, "__test__/stress/soak-host.mjs");
  const node = [process.execPath, "--expose-gc", script, JSON.stringify({ dir, model, ...plan })];
  const host = launch("sh", ["-c", `ulimit ${limit} && exec "$@"`, "sh", ...node]);
  t.after(() => host.child.kill("SIGKILL"));
  if (onOutput) host.child.stdout.on("data", onOutput);
  const { code, stdout, stderr } = await host;
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  assert.deepEqual(crossed, [], "requests that mix sessions");
  return { dir, samples: stdout.trimEnd().split("\n").map(JSON.parse) };
}

/** Runs `inRow` sessions one after another, then `waves` of `atOnce` together. */
export async function soak(t, { inRow, stretches, atOnce, waves }, onOutput) {
  const phases = [
    Array.from({ length: stretches }, () => ({ count: inRow / stretches, isAtOnce: false })),
    Array.from({ length: waves }, () => ({ count: atOnce, isAtOnce: true })),
  ];
  const batches = phases.flat();
  batches.at(-1).rests = true;
  const { dir, samples } = await runBatches(t, { batches, limit: "-Sn 1024" }, onOutput);

  for (const isAtOnce of [false, true]) {
    const sizes = samples.filter((it) => it.isAtOnce === isAtOnce).map((it) => it.rssMb);
    const earlier = Math.max(...sizes.slice(0, sizes.length >> 1));
    const later = Math.min(...sizes.slice(-2));
    assert.ok(later < earlier * (1 + DRIFT_RATIO) + DRIFT_MB, `memory keeps rising: ${sizes}`);
  }
  checkRecords(dir, [{ count: SCENE_COUNT }, ...batches]);
}

/** Each session has a whole journal that is its own alone, and each memory is committed. */
function checkRecords(dir, batches) {
  const played = batches.flatMap(({ count }) =>
    Array.from({ length: count }, (_, place) => sceneAt(place).name),
  );
  const times = (name) => played.filter((other) => other === name).length;
  const files = list(dir, ".gitagent/sessions");
  assert.equal(files.length, played.length + times("delegates"));
  for (const file of files) {
    const text = read(dir, `.gitagent/sessions/${file}`);
    assert.equal(tagsIn(text).length, 1, file);
    assert.equal(JSON.parse(text.trimEnd().split("\n").at(-1)).type, "end", file);
  }
  const memory = git(dir, "show", "HEAD:memory/MEMORY.md");
  assert.equal(memory.match(/A fact/g).length, times("remembers"));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const cleanups = [];
  const size = { inRow: 10_000, stretches: 10, atOnce: 1000, waves: 6 };
  const show = (text) => process.stdout.write(text.replace(/(\.\d)\d+/g, "$1"));
  try {
    await soak({ after: (cleanup) => cleanups.push(cleanup) }, size, show);
    console.log("No message crossed, and memory, threads, descriptors and children are flat.");
  } finally {
    for (const cleanup of cleanups) cleanup();
  }
}
