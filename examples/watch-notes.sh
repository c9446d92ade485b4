#!/bin/sh
# Prints the last line of each note as it is written. Usage: watch-notes.sh WORKSPACE
set -eu
oc-memory-worker --files "$1" --watch-files |
  jq --unbuffered -r 'select(.event == "change" and .kind != "deleted") | .path' |
  while IFS= read -r note; do
    printf '%s: %s\n' "$note" "$(oc-memory-worker read "$1" "$note" | tail -n 1)"
  done
