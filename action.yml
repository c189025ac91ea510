name: Gitagent
description: Gives a prompt to an agent, or comments on how a pull request changes its evals.
inputs:
  mode:
    description: >-
      prompt gives the prompt to the agent. eval-diff compares the checked-out agent with a pull
      request's instructions, comments the result, and fails if a case is worse.
    default: prompt
  prompt:
    description: The prompt. The mode prompt needs it.
  input-file:
    description: A file whose text is added to the prompt, such as a diff.
  agent:
    description: The agent's folder, which is trusted, or its git URL.
    default: .
  model:
    description: "provider:id. The default is the agent's own."
  permission-mode:
    description: default, acceptEdits, plan or bypassPermissions. The default is the agent's own.
  allowed-tools:
    description: Offer only these tools, comma-separated.
  output-schema:
    description: A file with a JSON Schema that the answer must fit.
  max-budget-usd:
    description: Make no further request once this much is spent.
  pull-request:
    description: For eval-diff, the pull request's number.
    default: ${{ github.event.pull_request.number }}
  github-token:
    description: For eval-diff, the token that fetches the pull request and comments on it.
    default: ${{ github.token }}
  package:
    description: What npm installs, by name or as the path of a tarball.
    default: "@open-gitagent/gitagent@3"
outputs:
  result:
    description: The answer, or the report as Markdown.
    value: ${{ steps.run.outputs.result }}
  result-file:
    description: A file that holds it.
    value: ${{ steps.run.outputs.result-file }}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: npm install --global --ignore-scripts --prefix "$RUNNER_TEMP/gitagent" -- "$PACKAGE"
    # The inputs go through variables, so that no shell reads their text.
    - id: run
      shell: bash
      env:
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        INPUT_GITHUB_TOKEN: ${{ inputs.mode == 'eval-diff' && inputs.github-token || '' }}
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_FILE: ${{ inputs.input-file }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_PERMISSION_MODE: ${{ inputs.permission-mode }}
        INPUT_ALLOWED_TOOLS: ${{ inputs.allowed-tools }}
        INPUT_OUTPUT_SCHEMA: ${{ inputs.output-schema }}
        INPUT_MAX_BUDGET_USD: ${{ inputs.max-budget-usd }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
