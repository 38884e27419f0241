// Causal attention over keys and values that are kept in pages. Arguments are trusted here:
// cgo/layers checks them.

#pragma once

#include <span>

#include "cgo/kernels/attention/page.h"
#include "cgo/kernels/attention/scoring.h"

namespace ndt::kernel {

// Some tokens in a row of one text, which follow those that its pages hold already.
struct TextSlice {
  int64_t first_row, start, count;
  int64_t first_page;  // The text's earlier pages have left the window, and may be gone.
  Word* const* pages;  // from that one on, at this layer; each has the heads in turn
};

struct PagedAttention {
  PageLayout layout;
  In query, key, value;  // A row is a token, with its heads side by side.
  Out out;
  int64_t heads, key_heads;
  Scoring scoring;  // which is causal
  std::span<const TextSlice> slices;
};

// Stores the new keys and values, and attends. A token's result depends neither on how its text is
// sliced, nor on the other texts, nor on the number of threads.
void attend(const PagedAttention& attention);

}  // namespace ndt::kernel
