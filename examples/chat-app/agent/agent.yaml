# yaml-language-server: $schema=../../../schema/agent.schema.json
name: shop-assistant
version: 1.0.0
description: Helps the customers of a tea shop
permissions:
  ask: [refund]
compliance:
  recordkeeping:
    audit_logging: true
