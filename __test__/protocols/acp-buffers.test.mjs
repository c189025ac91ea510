// `gitagent acp`: files that have unsaved changes in the editor.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { choose, openEditor } from "../support/editor.mjs";
import { gitagent, read } from "../support/machine.mjs";
import { call, dialogue, say } from "../support/model.mjs";

const edit = (old_string, new_string) => call("edit", { path: "a.txt", old_string, new_string });
const lastResult = (editor) => dialogue(editor.requests.at(-1)).at(-1);

/** The editor has `text` in its buffer of the one file. `save` says how it writes that to disk. */
async function withBuffer(
  t,
  saved,
  text,
  script,
  { save = (it) => it, writeTextFile = true } = {},
) {
  const buffer = { text };
  const handlers = {
    "session/request_permission": choose("allow_once"),
    "fs/read_text_file": () => ({ content: buffer.text }),
    "fs/write_text_file": ({ path, content }) => {
      buffer.text = content;
      if (save) writeFileSync(path, save(content));
      return {};
    },
  };
  const capabilities = { fs: { readTextFile: true, writeTextFile } };
  const editor = await openEditor(t, [...script, say("Done")], {
    files: { "a.txt": saved },
    handlers,
    capabilities,
  });
  return { ...editor, buffer };
}

test("the model reads and edits the buffer, and a rewind keeps what the user typed", async (t) => {
  const script = [call("read", { path: "a.txt" }), edit("one", "ONE")];
  const save = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
  const editor = await withBuffer(t, save("one\n"), "one\ntyped\n", script, { save });
  await editor.prompt("Go");
  assert.match(dialogue(editor.requests[1]).at(-1), /typed/);
  assert.deepEqual(
    [editor.buffer.text, read(editor.dir, "a.txt")],
    ["ONE\ntyped\n", save("ONE\ntyped\n")],
  );
  await editor.leave();
  const { stderr } = await gitagent(["rewind", editor.sessionId, "1", "--yes"], {
    cwd: editor.dir,
  });
  assert.equal(read(editor.dir, "a.txt"), save("one\ntyped\n"), stderr);
});

test("typing during an approval makes it void", async (t) => {
  const editor = await withBuffer(t, "one\n", "one\n", [edit("one", "ONE")]);
  editor.handlers["session/request_permission"] = (request) => {
    editor.buffer.text = "one\ntyped\n";
    return choose("allow_once")(request);
  };
  await editor.prompt("Go");
  assert.match(lastResult(editor), /changed while this call was waiting/);
  assert.deepEqual([editor.buffer.text, read(editor.dir, "a.txt")], ["one\ntyped\n", "one\n"]);
});

test("a buffer that was only not reloaded does not bring old text back", async (t) => {
  const editor = await withBuffer(t, "one\ntwo\n", "one\ntwo", [
    edit("one", "ONE"),
    edit("two", "TWO"),
  ]);
  await editor.prompt("Go");
  assert.deepEqual(
    [read(editor.dir, "a.txt"), editor.sent("fs/write_text_file")],
    ["ONE\nTWO\n", []],
  );
});

test("the model is told if the editor cannot take a change, or does not save it", async (t) => {
  const closed = await withBuffer(t, "one\n", "one\ntyped\n", [edit("one", "ONE")], {
    writeTextFile: false,
  });
  await closed.prompt("Go");
  assert.match(lastResult(closed), /unsaved changes in the editor.*Ask the user to save it/);
  assert.equal(read(closed.dir, "a.txt"), "one\n");
  const lazy = await withBuffer(t, "one\n", "one\ntyped\n", [edit("one", "ONE")], { save: null });
  await lazy.prompt("Go");
  assert.match(lastResult(lazy), /has not saved it/);
  assert.equal(lazy.buffer.text, "ONE\ntyped\n");
});

test("a file that the editor cannot read comes from the disk", async (t) => {
  const editor = await withBuffer(t, "saved\n", "", [call("read", { path: "a.txt" })]);
  editor.handlers["fs/read_text_file"] = () => assert.fail("Outside the project");
  await editor.prompt("Go");
  assert.equal(lastResult(editor), "tool: saved\n");
});

test("what was on disk under a changed buffer is kept, and the user is told where", async (t) => {
  const editor = await withBuffer(t, "one\npulled\n", "one\ntyped\n", [edit("one", "ONE")]);
  await editor.prompt("Go");
  assert.equal(read("/", editor.text().match(/on disk is kept at (.*)/)[1]), "one\npulled\n");
});

test("a command's change is not lost to a buffer that lacks it", async (t) => {
  const script = [call("cli", { command: "sleep 0.1; echo added >> a.txt" }), edit("one", "ONE")];
  for (const text of ["one\n", "one\ntyped\n"]) {
    const editor = await withBuffer(t, "one\n", text, script);
    await editor.prompt("Go");
    assert.deepEqual([read(editor.dir, "a.txt"), editor.buffer.text], ["ONE\nadded\n", text]);
  }
});

test("the user's undo of the agent's edit is seen", async (t) => {
  const look = (text) => () => {
    editor.buffer.text = text;
    return call("read", { path: "a.txt" });
  };
  const editor = await withBuffer(t, "one\n", "one\n", [
    edit("one", "ONE"),
    look("ONE\n"),
    look("one\n"),
  ]);
  await editor.prompt("Go");
  assert.equal(lastResult(editor), "tool: one\n");
});
