#!/usr/bin/env bash
# Runs every fuzz test of the module in turn, each for $FUZZTIME. An argument
# keeps only those whose "package name" line matches it.
set -euo pipefail
cd "$(dirname "$0")/../.."

targets=$(git grep --untracked -oE '^func Fuzz\w*' -- '*_test.go' | sed -E 's|^(.*/)?[^/]*:func |./\1 |' | grep -E "${1:-.}")
failed=0
while read -r dir name; do
  echo "== $dir $name"
  go -C "$dir" test -run '^$' -fuzz "^$name\$" -fuzztime "${FUZZTIME:-30s}" -fuzzminimizetime 100x </dev/null || failed=1
done <<<"$targets"
exit $failed
