#!/usr/bin/env bash
# The run of the GitHub Action in action.yml, after it has installed the command.
set -euo pipefail

gitagent=$RUNNER_TEMP/gitagent/bin/gitagent
result=$(mktemp "$RUNNER_TEMP/gitagent-result.XXXXXX")
# Only git and gh get the token.
token=${INPUT_GITHUB_TOKEN:-}
unset INPUT_GITHUB_TOKEN

fail() {
  echo "Error: $1"
  exit 2
}

flags=("--agent=$INPUT_AGENT")
add() { if [ -n "$2" ]; then flags+=("--$1=$2"); fi; }
add model "${INPUT_MODEL:-}"
add max-budget-usd "${INPUT_MAX_BUDGET_USD:-}"

answer_prompt() {
  [ -n "${INPUT_PROMPT:-}" ] || fail "The input prompt is empty."
  add prompt "$INPUT_PROMPT"
  add permission-mode "${INPUT_PERMISSION_MODE:-}"
  add allowed-tools "${INPUT_ALLOWED_TOOLS:-}"
  add output-schema "${INPUT_OUTPUT_SCHEMA:-}"
  "$gitagent" "${flags[@]}" <"${INPUT_FILE:-/dev/null}" 2>&1 >"$result"
  cat "$result"
}

# The pull request is fetched and never checked out. Its cases, hooks, tools and endpoints stay unused.
compare_evals() {
  local number=${INPUT_PULL_REQUEST:-}
  [[ $number =~ ^[0-9]+$ ]] || fail "eval-diff needs a pull request: set the input pull-request."
  [ -z "${INPUT_PROMPT:-}${INPUT_FILE:-}${INPUT_PERMISSION_MODE:-}${INPUT_ALLOWED_TOOLS:-}${INPUT_OUTPUT_SCHEMA:-}" ] ||
    fail "eval-diff takes no prompt, input-file, permission-mode, allowed-tools or output-schema."
  fetch() {
    GH_TOKEN=$token git -C "$INPUT_AGENT" -c credential.helper= -c 'credential.helper=!gh auth git-credential' \
      fetch --quiet --no-tags --no-recurse-submodules origin "+refs/pull/$number/$1:refs/pull-request"
  }
  # The merge also has what the base branch has gained since. A pull request with conflicts has none.
  fetch merge 2>/dev/null || fetch head
  "$gitagent" eval diff HEAD pull-request --instructions-only "--markdown=$result" "${flags[@]}" </dev/null 2>&1 || code=$?
  if [ -s "$result" ]; then GH_TOKEN=$token gh pr comment "$number" --body-file "$result"; fi
}

# The model's text must not pass for a workflow command in the log, or for the end of an output.
mark=$(node -p 'require("node:crypto").randomUUID()')
echo "::stop-commands::$mark"
trap 'echo "::$mark::"' EXIT
code=0
case ${INPUT_MODE:-prompt} in
  prompt) answer_prompt ;;
  eval-diff) compare_evals ;;
  *) fail "The mode must be prompt or eval-diff." ;;
esac
printf 'result-file=%s\nresult<<%s\n%s\n%s\n' "$result" "$mark" "$(cat "$result")" "$mark" >>"$GITHUB_OUTPUT"
exit "$code"
