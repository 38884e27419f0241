// Process-wide and per-thread state of libtorch.

#pragma once

#include <cstdint>

namespace ndt {

// Sets the global thread counts. libtorch allows that once. Returns whether calls that run at once
// must each have one thread, or all the same number.
bool start_threads(int intra_op, int inter_op);

// Puts the calling OS thread in inference mode, with `count` threads for its parallel regions.
void use_threads(int count);

// Opens libtorch.so. We do not use it, but libraries compiled against PyTorch depend on it, and
// cannot find it unless it is already open.
void open_umbrella_library();

}  // namespace ndt
