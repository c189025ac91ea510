# yaml-language-server: $schema=../../schema/agent.schema.json
name: release-notes
version: 1.0.0
description: Turns the commits since a tag into release notes
model:
  preferred: anthropic:claude-sonnet-5-6
agents:
  editor:
    tools: [read]
compliance:
  recordkeeping:
    audit_logging: true
    retention_days: 365
