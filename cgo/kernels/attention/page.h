// How keys and values lie in a page, and how they are put there.

#pragma once

#include "cgo/kernels/host.h"
#include "cgo/kernels/table.h"

namespace ndt::kernel {

// How a page keeps keys and values, and so how attention multiplies. Levels have a scale for each
// token, so no token's rounding depends on another's.
//
// Keys never have fewer than 16 bits. An error in a score is one in an exponent, and some models'
// keys differ by little beside what they have in common.
struct PageType {
  int64_t keys_in_word, values_in_word;
  Numbers table;  // that has the best loops for it
  PageKernels Kernels::* loops;

  bool has_levels() const { return keys_in_word > 1; }
};

inline constexpr PageType kFloat32Pages = {1, 1, Numbers::kFloat32, &Kernels::float32_pages};
inline constexpr PageType kInt16Pages = {2, 2, Numbers::kInt8, &Kernels::int16_pages};
inline constexpr PageType kInt8Pages = {2, 4, Numbers::kInt8, &Kernels::int8_pages};

// One head's part of a page. It has the panels of the keys, and then those of the values. With
// levels, it ends with the scales of the keys, and then those of the values.
struct PageLayout {
  PageLayout(const PageType& type, int64_t features, int64_t value_features);

  // Stores some tokens, from a place in a page up to its end at most. `scratch` has room for as
  // many rows of row_words.
  void store(Word* page, Range places, In keys, In values, float* scratch) const;
  // Copies some tokens of another page. It may copy their neighbours too.
  void copy(Word* page, const Word* from, Range places) const;
  // Readies a page that will stay part empty. Products read whole vectors of keys, and some bits
  // would slow them.
  void clear_keys(Word* page, int64_t first_place) const;
  // Does that for a new page, however it will be filled.
  void clear(Word* page) const;

  const PageType& type;
  const Kernels& kernels;
  const PageKernels& loops;
  const int64_t features, value_features;
  const int64_t key_depth, value_depth;  // in words
  // Whole vectors of a query's or a key's words, and of a value's features.
  const int64_t row_words, value_columns;
  const int64_t values_at, scales_at, words;
};

}  // namespace ndt::kernel
