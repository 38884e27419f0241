// Causal attention over keys and values that are kept in pages. Arguments are trusted here:
// cgo/layers checks them.

#pragma once

#include <span>

#include "cgo/kernels/attention/page.h"
#include "cgo/kernels/attention/scoring.h"

namespace ndt::kernel {

struct PagedAttention {
  PageLayout layout;
  In query, key, value;  // A row is a token, with its heads side by side.
  Out out;
  int64_t heads;
  Scoring scoring;  // which is causal
  std::span<const TextSlice> slices;
};

// Stores the new keys and values, and attends. A token's result depends neither on how its text is
// sliced nor on the other texts.
void attend(const PagedAttention& attention);

}  // namespace ndt::kernel
