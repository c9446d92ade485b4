#!/bin/sh
# Runs a note through a filter, and starts again if someone else wrote to it meanwhile.
# Usage: edit-note.sh WORKSPACE NOTE COMMAND...     as in: edit-note.sh ws MEMORY.md sed s/Tuesdays/Mondays/
set -eu
ws=$1 note=$2
shift 2
old=$(mktemp) new=$(mktemp)
trap 'rm -f "$old" "$new"' EXIT
for _ in 1 2 3 4 5; do
  hash=$(oc-memory-worker hash "$ws" "$note")
  oc-memory-worker read "$ws" "$note" >"$old"
  "$@" <"$old" >"$new"
  oc-memory-worker write "$ws" "$note" --expect-hash "$hash" <"$new" && exit
done
exit 1
