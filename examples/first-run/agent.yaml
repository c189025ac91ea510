spec_version: "0.1.0"
name: first-run
version: 0.1.0
description: Reads a file of notes and reports what it says
model:
  # `npm run demo` passes in its local model. Name one here to run the agent by itself.
  preferred: ""
  constraints:
    temperature: 0
    max_tokens: 128
