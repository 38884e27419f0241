// Attention for a few rows of queries. They meet the keys a page at a time, so that the scores stay
// in the cache however long the text is.

#pragma once

#include "cgo/kernels/attention/mixture.h"
#include "cgo/kernels/attention/scoring.h"

namespace ndt::kernel {

// Some tokens in a row, for some heads that share their keys. The rows go head by head.
struct Queries {
  Range places, heads;
  In first_head;  // Each of the other heads' features follow the last's.
  In mask = {};   // A row for each place, with a score to add for each key. It may be null.

  int64_t rows() const { return places.size() * heads.size(); }
};

// Some of a text's keys and values, from a page's first on.
struct PageView {
  const Word* words;
  Range keys;                  // their places in the text
  const Word* next = nullptr;  // a page to bring into the cache meanwhile
};

class Driver {
 public:
  static int64_t scratch_floats(const PageLayout& layout, int64_t rows) {
    return rows * (layout.row_words + 2 * kPageTokens);
  }
  Driver(const PageLayout& layout, const Scoring& scoring, const Queries& queries, float* scratch);

  // These compute a page's part, and join it to a mixture or set it aside.
  void attend(const PageView& page, Mixture& mixture);
  void attend(const PageView& page, const Partial& part);
  // Lends a page's scores as they enter the softmax, and finds the largest in each row.
  In find_scores(const PageView& page, float* most);

 private:
  // Finds a page's shares, and returns their product with its values, which lacks an `out`.
  PageProduct share(const PageView& page, Softmax softmax);
  void score(const PageView& page);
  void squash(Extent extent) const;
  void scale(Range keys, float* most);
  In find_added(int64_t head, Range keys);

  const PageLayout& layout_;
  const Scoring& scoring_;
  const Queries queries_;
  const int64_t rows_;
  const Out words_, scores_, added_;
  alignas(64) float scales_[kMostQueryRows], by_distance_[kPageTokens + kMostQueryRows];
};

}  // namespace ndt::kernel
