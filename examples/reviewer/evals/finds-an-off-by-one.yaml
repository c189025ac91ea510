# yaml-language-server: $schema=../../../schema/eval.schema.json
description: It finds a fault, and says where
prompt: /skill:review-change
files:
  sum.js: |
    export function sum(numbers) {
      let total = 0;
      for (let i = 1; i < numbers.length; i++) total += numbers[i];
      return total;
    }
mock:
  changes: |
    --- a/sum.js
    +++ b/sum.js
    @@ -3 +3 @@
    -  for (let i = 0; i < numbers.length; i++) total += numbers[i];
    +  for (let i = 1; i < numbers.length; i++) total += numbers[i];
assert:
  - type: trajectory:tool-used
    value: changes
  - type: contains
    value: sum.js
  - type: llm-rubric
    value: It says that the first number is now left out of the sum
