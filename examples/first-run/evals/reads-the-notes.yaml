# yaml-language-server: $schema=../../../schema/eval.schema.json
description: It answers from the file, and does not guess
prompt: Read notes.txt and tell me in which room the team meets.
files:
  notes.txt: The team meets on Monday at 9:00 in the Larch room.
assert:
  - type: trajectory:tool-args-match
    value: { name: read, args: { path: notes.txt } }
  - type: icontains
    value: larch
