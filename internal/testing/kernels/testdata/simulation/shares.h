// What the simulations share.

#pragma once

#include "cgo/kernels/split.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {

inline constexpr double kMostOverMean = 1.25;

inline int64_t columns_of(const ProductShape& shape, Range panels) {
  return std::min(shape.columns, panels.end * shape.width) - panels.begin * shape.width;
}

// The share of a product that its busiest thread gets.
inline double busiest_share(const ProductShape& shape, const Split& split) {
  double most = 0;
  for (int64_t thread = 0; thread < split.threads; ++thread) {
    const int64_t tasks = shape.panels * shape.slices();
    const double work = split.by_slices()
                            ? 1.0 * Range{0, tasks}.part(thread, split.threads).size() / tasks
                            : 1.0 * split.rows(shape, thread).size() *
                                  columns_of(shape, split.panels(shape, thread)) /
                                  (shape.rows * shape.columns);
    most = std::max(most, work);
  }
  return most;
}

}  // namespace ndt::kernel
