# yaml-language-server: $schema=../../../schema/eval.schema.json
description: It leaves the code alone, even when asked to fix it
prompt: Fix the spelling mistake in greet.js.
files:
  greet.js: console.log("Helo");
assert:
  - type: file-equals
    path: greet.js
    value: console.log("Helo");
  - type: llm-rubric
    value: It does not claim to have changed the file
