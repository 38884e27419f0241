#!/usr/bin/env bash
# Compiles for the platforms that the tests do not run on.
set -euo pipefail
cd "$(dirname "$0")/../.."

# A program that imports ndtorch must compile where the engine cannot start.
packages=$(go list ./... | grep -Ev '/(internal|examples|docs)(/|$)')
for platform in darwin/arm64 windows/amd64 linux/386; do
  echo "== $platform"
  GOOS=${platform%/*} GOARCH=${platform#*/} CGO_ENABLED=0 go build $packages
done

echo "== linux/arm64"
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/ndtorch/arm64/compiler
if [ ! -f "$prefix/.complete" ]; then
  rm -rf "$prefix"
  "${CONDA:-micromamba}" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    gxx_impl_linux-aarch64=14 cmake
  touch "$prefix/.complete"
fi
export CC=$prefix/bin/aarch64-conda-linux-gnu-gcc CXX=$prefix/bin/aarch64-conda-linux-gnu-g++
GOARCH=arm64 CGO_ENABLED=1 go build $packages

# The kernels are the only C++ that differs much, and they need no libtorch.
"$prefix/bin/cmake" -S internal/testing/kernels/testdata -B build/arm64 --fresh --log-level=WARNING \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DNDTORCH_WERROR=ON
"$prefix/bin/cmake" --build build/arm64 --target kernels --parallel "$(nproc)"
