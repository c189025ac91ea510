#!/usr/bin/env bash
# Lints what surrounds the code: shell scripts, workflows, and the crates that the addon is made of.
set -euo pipefail
cd "$(dirname "$0")/.."

# Where .ci/run puts the tools that the machine lacks.
PATH=$PATH:$PWD/.cache/tools/bin
for tool in shellcheck actionlint cargo-deny; do
  if ! command -v $tool >/dev/null; then
    echo "$tool is not installed. Install it, or run .ci/run, which does." >&2
    exit 1
  fi
done

shellcheck install.sh .ci/run fuzz/run scripts/*.sh
actionlint .github/workflows/*.yml examples/*-workflow.yml
cargo-deny --locked --workspace check --deny warnings licenses bans sources
