// How keys and values lie in a page, and how they are put there.

#pragma once

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {

inline constexpr int64_t kPageTokens = 64;

// A page holds some tokens' keys and then their values, for each head of each layer in turn. They
// lie as products read them, in float32 or in kFloat16Halves. In the second case, each head ends
// with a byte for each key and then for each value: the power of 2 that it must be multiplied by.
struct PageLayout {
  const Format* format;
  int64_t key_heads, features;

  // Both have no words yet.
  Panels keys() const { return {format, kPageTokens, features}; }
  Panels values() const { return {format, features, kPageTokens}; }
  int64_t head_words() const {
    const int64_t exponents = format != &kFloat32 ? 2 * kPageTokens / sizeof(Word) : 0;
    return keys().size() + values().size() + exponents;
  }
};

// Some tokens in a row of one text, which follow those that its pages hold already.
struct TextSlice {
  int64_t first_row, start, count;
  int64_t first_page;  // The text's earlier pages have left the window, and may be gone.
  Word* const* pages;  // from that one on, at this layer
};

// The keys or the values of one head in one page.
struct Stored {
  Panels panels;
  int8_t* exponents;  // null in float32

  // Multiplies each column of some rows by the power of 2 of the token that it is for.
  void rescale(Out rows, Extent extent) const;
};

// One head's part of a text's pages, at one layer.
class HeadPages {
 public:
  HeadPages(const PageLayout& layout, const TextSlice& slice, int64_t head)
      : keys_(layout.keys()),
        values_(layout.values()),
        slice_(slice),
        keys_at_(head * layout.head_words()),
        values_at_(keys_at_ + keys_.size()),
        exponents_at_(values_at_ + values_.size()) {}

  // These give the page that holds a token.
  Stored keys(int64_t token) const { return at(token, keys_, keys_at_, 0); }
  Stored values(int64_t token) const { return at(token, values_, values_at_, kPageTokens); }

  // `scratch` has room for the features, in whole panels.
  void store(int64_t token, const float* key, const float* value, float* scratch) const;

 private:
  Stored at(int64_t token, Panels panels, int64_t offset, int64_t first_exponent) const {
    Word* const page = slice_.pages[token / kPageTokens - slice_.first_page];
    panels.words = page + offset;
    if (panels.format == &kFloat32) return {panels, nullptr};
    return {panels, reinterpret_cast<int8_t*>(page + exponents_at_) + first_exponent};
  }

  const Panels keys_, values_;
  const TextSlice& slice_;
  const int64_t keys_at_, values_at_, exponents_at_;
};

}  // namespace ndt::kernel
