name: Gitagent
description: Gives a prompt to an agent, and outputs its answer.
inputs:
  prompt:
    description: The prompt.
    required: true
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
  package:
    description: What npm installs, by name or as the path of a tarball.
    default: "@open-gitagent/gitagent@3"
outputs:
  result:
    description: The answer.
    value: ${{ steps.run.outputs.result }}
  result-file:
    description: A file that holds the answer.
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
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_FILE: ${{ inputs.input-file }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_PERMISSION_MODE: ${{ inputs.permission-mode }}
        INPUT_ALLOWED_TOOLS: ${{ inputs.allowed-tools }}
        INPUT_OUTPUT_SCHEMA: ${{ inputs.output-schema }}
        INPUT_MAX_BUDGET_USD: ${{ inputs.max-budget-usd }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
