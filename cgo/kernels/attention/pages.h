// Attention over keys and values that are kept in pages. Arguments are trusted here:
// cgo/layers checks them.

#pragma once

#include <span>

#include "cgo/kernels/attention/page.h"
#include "cgo/kernels/attention/scoring.h"

namespace ndt::kernel {

// Some tokens in a row of one text. Those that bring keys follow what its pages hold already.
struct TextSlice {
  int64_t first_row, start, count;
  int64_t keys;        // in the pages, with any that it brings
  int64_t first_page;  // The text's earlier pages have left the window, and may be gone.
  Word* const* pages;  // from that one on, at this layer; each has the heads in turn
};

struct PagedAttention {
  PageLayout layout;
  // A row is a token, with its heads side by side. The keys and values are null if the pages have
  // them all, as those of another input do.
  In query, key, value;
  Out out;
  int64_t heads, key_heads;
  Scoring scoring;  // which is causal if the tokens bring keys
  std::span<const TextSlice> slices;
};

// Stores the keys and values, and does no more.
void store(const PagedAttention& attention);

// Stores any new keys and values, and attends. A token's result depends neither on how its text is
// sliced, nor on the other texts, nor on the number of threads.
void attend(const PagedAttention& attention);

}  // namespace ndt::kernel
