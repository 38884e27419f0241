#!/usr/bin/env bash
# Builds the wrapper with AddressSanitizer and UBSan, and runs the library's tests on it:
#   sanitize.sh [go test flags]
# libtorch itself is not instrumented, but every block that it allocates or copies is checked.
set -euo pipefail
cd "$(dirname "$0")/../.."

export NDTORCH_HOME=$PWD/build/sanitized
export CXXFLAGS="-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
go run ./cmd/ndtorch setup

# The sanitizer must be the first library in the process, and must find libstdc++'s throw as it starts.
needs() { ldd "$NDTORCH_HOME/lib/libndtorch.so" | awk -v name="$1" '$1 ~ name { print $3 }'; }
preload=$(needs libasan):$(needs 'libstdc')
# Go exits without running the leak check, so the tests count native bytes themselves.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1

# Those skipped measure resident memory, which the sanitizer's quarantine distorts, or need workspaces.
go test -exec "env LD_PRELOAD=$preload" -skip 'LeaveMemoryFlat|LevelOff|ASteadyCall' -timeout 30m "$@" \
  ./engine ./ndarray ./model ./arrayio ./vision ./pipeline ./generate ./internal/compile/passes ./internal/testing/stress
