#!/bin/sh
# A CI step: writes a SARIF file for code scanning, then fails the job if a skill has an error.
# Usage: check-skills.sh WORKSPACE SARIF-FILE
set -u
oc-skills-worker check "$1" --format sarif >"$2"
oc-skills-worker check "$1"
