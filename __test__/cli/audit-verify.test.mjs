import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { folder, gitagent, list } from "../support/machine.mjs";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

/** An agent with a log of three records, written as docs/audit.md says, then changed. */
function logged(change = (lines) => lines) {
  let hash = sha256("");
  const lines = [1, 2, 3].map((seq) => {
    const record = { timestamp: "2026-01-01T00:00:00.000Z", session_id: "s", event: "response" };
    const body = JSON.stringify({ ...record, v: 1, seq, prev: hash }).slice(0, -1);
    hash = sha256(body);
    return `${body},"hash":"${hash}"}\n`;
  });
  const dir = folder({
    ".gitagent/audit.jsonl": change(lines).join(""),
    ".gitagent/audit.anchor": JSON.stringify({ v: 1, seq: 3, hash, size: lines.join("").length }),
  });
  return { dir, hash };
}

test("audit verify passes an intact log, and notes a torn last line", async () => {
  const { dir, hash } = logged((lines) => [...lines, '{"timest']);
  const { code, stdout, stderr } = await gitagent(["audit", "verify"], { cwd: dir });
  assert.equal(stdout, `The chain is intact.\nRecords: 3\nLast hash: ${hash}\n`);
  assert.deepEqual([code, stderr], [0, "Records left half written, as by a crash: 1\n"]);
});

test("audit verify names the record and its line", async () => {
  for (const [change, text, fault] of [
    [
      ([a, b, c]) => [a, b.replace("response", "error"), c],
      /audit\.jsonl:2: record 2 was changed/,
      { damage: "changed", record: 2, line: 2 },
    ],
    [
      (lines) => lines.slice(0, 2),
      /audit\.jsonl:3: record 3 was removed/,
      { damage: "removed", record: 3, line: 3 },
    ],
  ]) {
    const { dir } = logged(change);
    const { code, stdout, stderr } = await gitagent(["audit", "verify", "--json", "-d", dir]);
    const report = JSON.parse(stdout);
    assert.deepEqual([code, report.ok, report.fault], [1, false, fault]);
    assert.match(stderr, text);
  }
});

test("audit verify fails where there is no log, and writes nothing", async () => {
  const dir = folder();
  const { code, stderr } = await gitagent(["audit", "verify", "--dir", dir]);
  assert.deepEqual([code, list(dir)], [1, []]);
  assert.match(stderr, /no audit log.*audit_logging/);
});
