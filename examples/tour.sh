#!/bin/sh
# Runs both workers on the example workspace: the installed ones, or else from this checkout.
set -eu
cd "$(dirname "$0")/.."

show() {
  printf '\n$ %s\n' "$*"
  if command -v "$1" >/dev/null; then "$@"; else program=$1 && shift && go run "./cmd/$program" "$@"; fi
}

show oc-memory-worker list examples/workspace
show oc-memory-worker read examples/workspace MEMORY.md
show oc-skills-worker list examples/workspace
printf '\n# As a Gateway asks:'
echo '{"operation":"read","params":{"relPath":"USER.md"}}' | show oc-memory-worker --files examples/workspace
echo
