// Causal attention over keys and values that are kept in pages. Arguments are trusted here:
// cgo/layers checks them.

#pragma once

#include <span>

#include "cgo/kernels/matrix.h"

namespace ndt::kernel {

inline constexpr int64_t kPageTokens = 64;

// A page holds some tokens' keys and then their values, for each head of each layer in turn. They
// lie as products read them, in float32 or in kHalvesFloat16.
struct PageLayout {
  Precision precision;
  int64_t key_heads, features;

  // Both have no words yet.
  Panels keys() const { return {precision, kPageTokens, features}; }
  Panels values() const { return {precision, features, kPageTokens}; }
  int64_t head_words() const { return keys().size() + values().size(); }
};

// Some tokens in a row of one text, which follow those that its pages hold already.
struct TextSlice {
  int64_t first_row, start, count;
  Word* const* pages;  // from the text's first, at this layer
};

struct PagedAttention {
  PageLayout layout;
  In query, key, value;  // A row is a token, with its heads side by side.
  Out out;
  int64_t heads;
  int64_t window;  // A query sees at most so many keys, its own included.
  std::span<const TextSlice> slices;
};

// Stores the new keys and values, and attends. A token's result depends neither on how its text is
// sliced nor on the other texts.
void attend(const PagedAttention& attention);

}  // namespace ndt::kernel
