// Rounding rows to 8-bit levels.

#pragma once

#include "cgo/kernels/simd/vectors.h"

namespace ndt::kernel {
namespace {

// Finds the bounds of the vectors that it is shown.
class BoundsFinder {
 public:
  NDT_INLINE void take(Floats x) {
    low_ = smaller(x, low_);
    high_ = larger(x, high_);
  }
  // Only the vectors that are shown to this are checked for being finite.
  NDT_INLINE void check(Floats x) { poison_ = fused(x, Floats{}, poison_); }

  NDT_INLINE Bounds bounds() const {
    const float poison = total(poison_);
    return {reduce(low_, smaller) + poison, reduce(high_, larger) + poison};
  }

 private:
  Floats low_{}, high_{}, poison_{};
};

Bounds find_bounds(In in, Extent extent) {
  BoundsFinder finder;
  for (int64_t r = 0; r < extent.rows; ++r) {
    each_vector(extent.length, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
      const Floats x = load(row(in, r) + i, lanes);
      finder.take(x);
      finder.check(x);
    });
  }
  return finder.bounds();
}

void to_levels(In in, Extent extent, Quantization steps, Out out) {
  const Floats inverse = splat(__builtin_isnormal(steps.scale) ? 1 / steps.scale : 0);
  const Floats offset = splat(kRounder + steps.zero);
  for (int64_t r = 0; r < extent.rows; ++r) {
    const float* const from = row(in, r);
    Word* const to = row(out, r);
    each_vector(extent.length, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
      const Ints levels = bits_of(fused(load(from + i, lanes), inverse, offset));
      if (lanes == kLanes) return store_uint8(reinterpret_cast<uint8_t*>(to) + i, levels);
      Floats words{};
      store_uint8(reinterpret_cast<uint8_t*>(&words), levels);
      store(to + i / 4, words, (lanes + 3) / 4);
    });
  }
}

}  // namespace
}  // namespace ndt::kernel
