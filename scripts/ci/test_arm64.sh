#!/usr/bin/env bash
# Cross-builds for 64-bit Arm, and runs the library's tests under qemu: test_arm64.sh [go test flags]
# $CPUS and $PACKAGES narrow the run. It needs Debian or Ubuntu on x86-64, unless the tools are there.
set -euo pipefail
cd "$(dirname "$0")/../.."

# A Neoverse N1 has the dot-product instructions, an A64FX does not, and "max" has i8mm too. SVE is very slow to emulate.
cpus=${CPUS:-neoverse-n1 a64fx,sve=off max,sve=off,sme=off,pauth=off}
packages=${PACKAGES:-./engine ./threads ./ndarray ./arrayio ./vision ./tokenizer ./internal/testing/kernels \
  ./internal/compile/... ./internal/format/... ./internal/family/... ./model ./pipeline ./generate}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ndtorch/arm64
target=aarch64-linux-gnu

if ! hash qemu-aarch64 $target-g++ cmake pip3 2>/dev/null; then
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update
  $sudo apt-get install --yes qemu-user g++-$target cmake python3-pip
fi

# This wheel holds libtorch and its headers, built for the CPU alone.
torch=2.10.0
export LIBTORCH=$cache/torch-$torch
if [ ! -d "$LIBTORCH" ]; then
  rm -rf "$cache/download"
  pip3 download --dest "$cache/download" --no-deps --only-binary :all: \
    --platform manylinux_2_28_aarch64 --python-version 3.12 torch==$torch
  python3 -m zipfile --extract "$cache"/download/torch-*.whl "$cache/download/unpacked"
  # The wheel counts on the system for zlib, which the cross compiler's libraries lack.
  "${CONDA:-micromamba}" create --yes --quiet --prefix "$cache/download/zlib" --platform linux-aarch64 \
    --override-channels --channel conda-forge libzlib
  cp -L "$cache/download/zlib/lib/libz.so.1" "$cache/download/unpacked/torch/lib"
  mv "$cache/download/unpacked" "$LIBTORCH"
  rm -rf "$cache/download"
fi

# Setup and bundle run under qemu as they would on Arm, and find these in place of Arm's own tools.
export QEMU_LD_PREFIX=/usr/$target
mkdir -p "$cache/bin"
cat >"$cache/bin/ldd" <<END
#!/bin/sh
exec qemu-aarch64 -E LD_TRACE_LOADED_OBJECTS=1,LD_WARN=1,LD_BIND_NOW=1 $QEMU_LD_PREFIX/lib/ld-linux-aarch64.so.1 "\$2"
END
chmod +x "$cache/bin/ldd"
ln -sf "$(command -v $target-strip)" "$cache/bin/strip"
printf 'set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR aarch64)\n' >"$cache/toolchain.cmake"
export PATH=$cache/bin:$PATH CMAKE_TOOLCHAIN_FILE=$cache/toolchain.cmake CONDA_SUBDIR=linux-aarch64
export GOARCH=arm64 CGO_ENABLED=1 CC=$target-gcc CXX=$target-g++
export NDTORCH_HOME=$cache/runtime NDTORCH_TEST_EMULATOR=$(command -v qemu-aarch64)

# qemu keeps a record of every page that was ever mapped. Without a bound, workspaces make it grow by gigabytes.
export QEMU_RESERVED_VA=128G

ndtorch() { go run -exec qemu-aarch64 ./cmd/ndtorch "$@"; }

# Some mirrors of conda-forge lack Arm's sound libraries. Setup then takes the system's, for which Debian's stand.
debian=$cache/debian
export CMAKE_LIBRARY_PATH=$debian/usr/lib/$target CMAKE_INCLUDE_PATH=$debian/usr/include:$debian/usr/include/$target
export LD_LIBRARY_PATH=$CMAKE_LIBRARY_PATH
QEMU_CPU=neoverse-n1 ndtorch setup
if [ ! -e "$NDTORCH_HOME/lib/libndtorch_sound.so" ]; then
  mkdir -p "$debian/lists/partial"
  apt=(apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$debian/lists" -o Dir::Cache="$debian")
  "${apt[@]}" update
  (cd "$debian" && "${apt[@]}" download libsndfile1{,-dev} libmpg123-{0,dev} libsoxr{0,-dev} libflac12 libmp3lame0 libogg0 libopus0 libvorbis{0a,enc2})
  for package in "$debian"/*.deb; do dpkg --extract "$package" "$debian"; done
fi

status=0
for cpu in $cpus; do
  echo "=== $cpu"
  export QEMU_CPU=$cpu
  # OpenBLAS goes by the CPU's name, and would use SVE though it is off.
  [[ $cpu != *sve=off* ]] || export OPENBLAS_CORETYPE=ARMV8
  ndtorch setup
  ndtorch doctor
  go test -exec qemu-aarch64 -count=1 -timeout 2h "$@" $packages || status=1
done

echo "=== a CPU that this libtorch cannot run on"
report=$(QEMU_CPU=cortex-a72 ndtorch doctor 2>&1) || true
grep 'needs the atomic instructions' <<<"$report" || { echo "$report"; status=1; }

echo "=== a bundle"
trap 'rm -rf "$cache/dist"' EXIT
ndtorch bundle "$cache/dist"
NDTORCH_HOME=$cache/dist/ndtorch-runtime ndtorch doctor
exit $status
