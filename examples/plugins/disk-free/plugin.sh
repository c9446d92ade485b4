#!/bin/sh
# A plugin in the shell: one tool, which says how much room a folder's disk has.

# shellcheck disable=SC2016 # $fn is a JSON key
report='{"registrations": [{"method": "registerTool", "args": [{
  "name": "disk_free",
  "description": "Say how many KiB are free on the disk of a folder.",
  "parameters": {"type": "object", "required": ["path"], "properties": {"path": {"type": "string"}}},
  "execute": {"$fn": "disk_free"}
}]}]}'

field() { printf '%s\n' "$request" | jq -r "$1"; }
answer() { printf '%s\n' "$request" | jq -c --argjson result "$1" '{jsonrpc, id, result: $result}'; }
refuse() { printf '%s\n' "$request" | jq -c --arg message "$1" '{jsonrpc, id, error: {code: 1, message: $message}}'; }

# The arguments of execute are (toolCallId, params, signal).
disk_free() {
  if table=$(df -Pk -- "$(field '.params.args[1].path')" 2>&1); then
    free=$(printf '%s\n' "$table" | awk 'NR == 2 { print $4 }')
    answer "{\"value\": {\"content\": [{\"type\": \"text\", \"text\": \"$free KiB\"}], \"details\": {\"freeKiB\": $free}}}"
  else
    refuse "$table"
  fi
}

while IFS= read -r request; do
  case $(field .method) in
    register) answer "$report" ;;
    call) disk_free ;;
    ping) answer '{}' ;;
  esac
done
