// Matrix products with a packed right-hand side. Arguments are trusted here: cgo/layers checks
// them.

#pragma once

#include <span>

#include "cgo/kernels/rows.h"
#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {

inline constexpr Run kOneRun[] = {{0, 0}};

// Memory that is needed next.
struct Ahead {
  const Word* first = nullptr;
  int64_t words = 0;
};

// out = activation(rows x weights + bias + residual), where each pixel is a row. `residual` may
// have no data, or be `out` itself.
struct Product {
  Panels weights;
  Images rows, out, residual = {};
  Activation activation = {};
  // A row is read in pieces, such as the lines of a convolution's window.
  std::span<const Run> runs = kOneRun;
  int64_t run_length = weights.depth;
  // For 8-bit rows: a Quantization for each. Such rows must meet the weights' whole depth.
  Images steps = {};
  Ahead ahead = {};  // to fetch meanwhile, in place of weights that are in the cache anyway
};

// Computes products that have the same numbers, runs and number of rows, sharing the work among
// the call's threads. A row's result depends neither on the other rows nor on the number of
// threads.
//
// `backwards` takes the last columns first. Where the same weights are used over and over, that
// starts with those that are still in the cache.
void multiply(std::span<const Product> products, bool backwards = false);

}  // namespace ndt::kernel
