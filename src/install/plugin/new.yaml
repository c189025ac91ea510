id: "$NAME"
name: "$NAME"
version: 0.1.0
description: The $NAME plugin

provides:
  tools: true
  skills: true
  # prompt: prompt.md
  # hooks:
  #   pre_tool_use:
  #     - script: hooks/guard.sh
  #       description: Check each call before it runs

# config:
#   properties:
#     api_url:
#       type: string
#       description: Where the service is
#       env: SERVICE_URL
#       default: https://example.com
#   required: [api_url]

# entry: index.ts
