hooks:
  pre_tool_use:
    - script: no-changes.sh
      description: Keeps the reviewer from changing the code
      applies_to: [write, edit, cli, skill_learner]
