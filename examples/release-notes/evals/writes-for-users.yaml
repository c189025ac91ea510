# yaml-language-server: $schema=../../../schema/eval.schema.json
description: The notes have what users see, under the right headings
prompt: |
  /skill:write-notes
  a1b2c3d Add a dark theme
  b2c3d4e Rename the internal class Foo to Bar
  c3d4e5f Fix a crash when the config file is empty
assert:
  - type: contains-all
    value: [New, Fixed]
  - type: not-contains
    value: Breaking
  - type: not-regex
    value: \b(Foo|Bar)\b
