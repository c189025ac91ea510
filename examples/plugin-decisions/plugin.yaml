id: decisions
name: Decisions
version: 1.0.0
description: Keeps numbered decision records, and stops the agent from rewriting old ones
engine: ">=3.0.0"
entry: index.ts
config:
  properties:
    folder:
      type: string
      description: Where the records go, from the agent's folder
      env: DECISIONS_FOLDER
      default: docs/decisions
