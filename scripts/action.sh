#!/usr/bin/env bash
# The run of the GitHub Action in action.yml, after it has installed the command.
set -euo pipefail

flags=("--agent=$INPUT_AGENT" "--prompt=$INPUT_PROMPT")
add() { if [ -n "$2" ]; then flags+=("--$1=$2"); fi; }
add model "${INPUT_MODEL:-}"
add permission-mode "${INPUT_PERMISSION_MODE:-}"
add allowed-tools "${INPUT_ALLOWED_TOOLS:-}"
add output-schema "${INPUT_OUTPUT_SCHEMA:-}"
add max-budget-usd "${INPUT_MAX_BUDGET_USD:-}"

answer=$(mktemp "$RUNNER_TEMP/gitagent-answer.XXXXXX")
# The model's text must not pass for a workflow command in the log, or for the end of an output.
mark=$(node -p 'require("node:crypto").randomUUID()')
echo "::stop-commands::$mark"
trap 'echo "::$mark::"' EXIT
"$RUNNER_TEMP/gitagent/bin/gitagent" "${flags[@]}" <"${INPUT_FILE:-/dev/null}" 2>&1 >"$answer"
cat "$answer"
printf 'result-file=%s\nresult<<%s\n%s\n%s\n' "$answer" "$mark" "$(cat "$answer")" "$mark" >>"$GITHUB_OUTPUT"
