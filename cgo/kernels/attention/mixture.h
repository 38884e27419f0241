// The sums of values that some queries build up, page by page.

#pragma once

#include "cgo/kernels/attention/page.h"

namespace ndt::kernel {

// What some pages give some queries: their softmax, and for each a row of mixed values.
struct Partial {
  static int64_t floats(const PageLayout& layout, int64_t rows) {
    return rows * layout.value_columns + round_up(3 * rows, 16);
  }
  Partial(const PageLayout& layout, int64_t rows, float* memory)
      : mixed{memory, layout.value_columns} {
    float* const rest = memory + rows * mixed.step;
    softmax = {rest, rest + rows, rest + 2 * rows};
  }

  Out mixed;
  Softmax softmax;
};

// A page's part is computed alone, and the parts are joined in order. So a query's bits do not
// depend on who computes which page, and a page that it does not see changes nothing.
class Mixture {
 public:
  // `memory` has room for the rows of mixed values.
  Mixture(const PageLayout& layout, int64_t rows, float* memory);

  // Joins a page's softmax, and has a product of its shares and values join its result.
  void join(Softmax page, PageProduct& values);
  // Joins as many rows of a part as there are here.
  void join(const Partial& part, int64_t first_row);
  // Writes all that was joined as one part.
  void save(const Partial& part) const;
  // Writes the result for some rows.
  void write(Range rows, bool blind_is_nan, Out out) const;

 private:
  void join(Softmax page);

  const PageLayout& layout_;
  const int64_t rows_;
  const Out mixed_;
  alignas(64) float most_[kMostQueryRows], sum_[kMostQueryRows], step_[kMostQueryRows],
      fade_[kMostQueryRows];
};

}  // namespace ndt::kernel
