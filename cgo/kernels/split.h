// How a matrix product is cut among threads. These are pure functions, so that a test can simulate
// more cores than its machine has.

#pragma once

#include "cgo/kernels/host.h"

namespace ndt::kernel {

// The most words of depth that a tile sums at once. That much of a block of rows stays in the
// second-level cache, beside a panel and the next one, which is on its way from memory.
inline constexpr int64_t kDepthBlock = 768;
// The most rows in a block.
inline constexpr int64_t kLongBlockRows = 144;

// One product, or several that share their rows, with their panels end to end.
struct ProductShape {
  int64_t rows, columns, depth;  // the depth is in a row's words
  int64_t panels, width, lanes;  // `width` is the columns in a panel
  bool for_few_rows;

  // Into how many slices the depth is cut. Each is summed apart, so this decides a result's last
  // bits, and it therefore depends on neither the rows nor the threads.
  int64_t slices() const;
  // About how long one row takes with one panel.
  int64_t row_cycles() const { return (depth + 8) * width / (2 * lanes); }
  // About how long it all takes. Reading a panel is like a few more rows, or ten if it is not
  // cached.
  int64_t cycles() const { return (rows + (for_few_rows ? 10 : 4)) * panels * row_cycles(); }
};

// Each thread starts on one rectangle of a grid, or else on an even share of the panels' slices.
struct Split {
  int64_t threads;
  int64_t row_parts, column_parts;  // both 0 if it is by slices

  bool by_slices() const { return row_parts == 0; }
  Range rows(const ProductShape& shape, int64_t thread) const {
    return Range{0, shape.rows}.part(thread / column_parts, row_parts);
  }
  Range panels(const ProductShape& shape, int64_t thread) const {
    return Range{0, shape.panels}.part(thread % column_parts, column_parts);
  }
};

// Returns the quickest split among at most so many threads.
Split split_product(const ProductShape& shape, int64_t threads);

}  // namespace ndt::kernel
