#!/usr/bin/env bash
# Runs the tests on other builds of libtorch: test_versions.sh [NAME...]
# A name is one of those below, or the folder of a libtorch that you have.
# $PACKAGES narrows the tests.
set -euo pipefail
cd "$(dirname "$0")/../.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/ndtorch/versions
[ $# -gt 0 ] || set -- 2.10.0 2.13.0 2.14.1 generic pip

# conda_env DIR SPEC... makes a prefix, unless an earlier run finished it.
conda_env() {
  local dir=$1
  shift
  [ "$(cat "$dir/.specs" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$dir" &&
    "${CONDA:-micromamba}" create --yes --prefix "$dir" --override-channels --channel conda-forge "$@" &&
    echo "$*" >"$dir/.specs"
}

# fetch NAME DIR puts that build into DIR.
fetch() {
  case $1 in
  2.13.0) conda_env "$2" 'pytorch=2.13.0=cpu_mkl*' 'torchvision=*=cpu*' ;;
  2.*) conda_env "$2" "libtorch=$1=cpu_mkl*" ;;
  generic) conda_env "$2" 'libtorch=2.13.0=cpu_generic*' 'libopenblas=*=openmp*' ;;
  pip) python3 -m venv "$2" && "$2/bin/pip" install --quiet 'torch>=2.10,<2.15' ;;
  *) echo "$1 is neither a folder nor a known build" >&2 && return 1 ;;
  esac
}

check() {
  local name=${1//\//_}
  export LIBTORCH=$cache/$name/libtorch NDTORCH_HOME=$cache/$name/runtime
  if [ -d "$1" ]; then LIBTORCH=$(realpath "$1"); else fetch "$1" "$LIBTORCH" || return; fi
  go run ./cmd/ndtorch setup || return
  local status=0
  go test -count=1 -timeout 30m ${PACKAGES:-./...} || status=1
  if compgen -G "$LIBTORCH/lib/python*/site-packages/torchvision" >/dev/null; then
    NDTORCH_PYTHON=$LIBTORCH/bin/python scripts/ci/test_tagged.sh torchvision -count=1 -v || status=1
  fi
  return $status
}

results=()
for build; do
  echo "=== $build"
  if (check "$build"); then results+=("ok    $build"); else results+=("FAIL  $build"); fi
done
printf '%s\n' "${results[@]}"
[[ ${results[*]} != *FAIL* ]]
