# yaml-language-server: $schema=../../schema/agent.schema.json
name: reviewer
version: 1.0.0
description: Reviews the changes in a git repository, and never edits them
model:
  preferred: anthropic:claude-sonnet-5-6
