#!/usr/bin/env bash
# Checks that the wrapper's files compile as one. Setup joins them in groups that depend on the
# number of cores, so a name that two files share would fail on some machines only.
set -euo pipefail
cd "$(dirname "$0")/../.."

libtorch=$(go run ./cmd/ndtorch doctor | sed -nE 's/.*, with libtorch from (.*) \(.*/\1/p')
find cgo -name '*.cpp' | grep -Ev '^cgo/(images|kernels|sound)/' | sort | sed 's/.*/#include "&"/' |
  "${CXX:-g++}" -x c++ -std=c++20 -fsyntax-only -fopenmp-simd -DNDTORCH_SOURCE_HASH='""' -I. \
    -isystem "$libtorch/include" -isystem "$libtorch/include/torch/csrc/api/include" -
