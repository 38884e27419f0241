// Process-wide and per-thread state of libtorch.

#pragma once

#include <cstdint>

namespace ndt {

// Sets the global thread counts. libtorch allows that once.
void start_threads(int intra_op, int inter_op);

// Puts the calling OS thread in inference mode, with `count` threads for its parallel regions.
void use_threads(int count);

// Replaces libtorch's CPU allocator with one that counts bytes. A limit of 0 is none.
void start_allocator(int64_t limit);

// While `on`, a large allocation by the calling thread throws a Fault of NDT_TOO_LARGE.
void limit_to_inline(bool on);

// Opens libtorch.so. We do not use it, but libraries compiled against PyTorch depend on it, and
// cannot find it unless it is already open.
void open_umbrella_library();

}  // namespace ndt
