// Where queries attend among keys that are kept in pages. Arguments are trusted here: cgo/layers
// checks them.

#pragma once

#include "cgo/kernels/attention/pages.h"

namespace ndt::kernel {

// Adds to each row of `out` its query's share of each key, for each of some heads. The tokens
// bring no keys, and every head has its own. A row's bits depend on nothing else.
void add_shares(const PagedAttention& attention, std::span<const int64_t> heads);

}  // namespace ndt::kernel
