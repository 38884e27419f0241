#!/usr/bin/env bash
# Runs only the tests that a build tag adds to the current module:
#   test_tagged.sh TAG[,TAG...] [go test flags]
set -euo pipefail
tags=$1
shift

test_files() {
  go list -tags "$1" -f '{{range .TestGoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{.}}
{{end}}' ./... | sed '/^$/d' | sort
}

with=$(test_files "$tags")
without=$(test_files "")
mapfile -t files < <(comm -23 <(echo "$with") <(echo "$without") | sed '/^$/d')
[ ${#files[@]} -gt 0 ] || exit 0

names=$(sed -nE 's/^func ((Test|Example)\w*)\(.*/\1/p' "${files[@]}" | sort -u | paste -sd'|')
mapfile -t packages < <(dirname "${files[@]}" | sort -u)
exec go test -tags "$tags" -run "^($names)\$" "$@" "${packages[@]}"
