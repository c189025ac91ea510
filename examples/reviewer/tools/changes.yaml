name: changes
description: Show the diff of the work tree against a commit, and list the untracked files
input_schema:
  properties:
    base:
      type: string
      description: A branch or commit; default HEAD
implementation:
  script: changes.mjs
annotations:
  read_only: true
