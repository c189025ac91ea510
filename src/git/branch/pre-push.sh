#!/bin/sh
# Gitagent checks its own push. This hook checks one that the agent makes with a command.
while read -r _ commit _; do
  case $commit in *[!0]*) ;; *) continue ;; esac
  found=$(git log --full-history -c --format= --name-only --diff-filter=d "$commit" \
    --not --remotes -- GLOBS) || exit 1
  if [ -n "$found" ]; then
    printf 'These files are never pushed. Take them out of the commits first:\n%s\n' "$found" >&2
    exit 1
  fi
done
