// The checks of attention as a whole, on more threads than a machine has.

#pragma once

#include <cstdint>

namespace ndt::kernel {

inline int64_t pretended_threads = 1;  // what thread_count() gives

void check_dense_bits();
void check_paged_bits();

}  // namespace ndt::kernel
