// Loops that sum along rows or columns: norms.

#pragma once

#include "cgo/kernels/simd/vectors.h"

namespace ndt::kernel {
namespace {

// The variance takes a pass of its own. From the sum of squares, it would cancel badly.
void normalize(In in, bool centres, float epsilon, const float* gain, const float* shift,
               Extent extent, Out out) {
  // Several rows go through each pass together, so that none waits for its own sum.
  constexpr int64_t kRows = 4;
  const auto length = static_cast<float>(extent.length);
  for (int64_t first = 0; first < extent.rows; first += kRows) {
    const int64_t count = least(kRows, extent.rows - first);
    const In from = {row(in, first), in.step};
    float mean[kRows] = {}, scale[kRows];
    for (int64_t r = 0; centres && r < count; ++r) {
      mean[r] = sum_of(extent.length, [&](int64_t i, int64_t lanes)
                                          NDT_LAMBDA { return load(row(from, r) + i, lanes); }) /
                length;
    }
    for (int64_t r = 0; r < count; ++r) {
      const float spread = sum_of(extent.length, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
        const Floats x = load(row(from, r) + i, lanes) - mean[r];
        return x * x;
      });
      scale[r] = 1 / __builtin_sqrtf(spread / length + epsilon);
    }
    fill({count, extent.length}, {row(out, first), out.step},
         [&](int64_t r, int64_t i, int64_t lanes) NDT_LAMBDA {
           const Floats x = (load(row(from, r) + i, lanes) - mean[r]) * scale[r];
           const Floats factor = gain ? load(gain + i, lanes) : splat(1);
           return shift ? fused(x, factor, load(shift + i, lanes)) : x * factor;
         });
  }
}

template <int Vectors>
NDT_INLINE void column_moments(In in, int64_t rows, int64_t first, int64_t lanes, float* mean,
                               float* spread) {
  Floats means[Vectors] = {}, squares[Vectors] = {};
  const auto at = [&](int64_t r, int v)
                      NDT_LAMBDA { return load(row(in, r) + first + v * kLanes, lanes); };
  for (int64_t r = 0; r < rows; ++r) {
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) means[v] += at(r, v);
  }
  NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
    store(mean + first + v * kLanes, means[v] /= static_cast<float>(rows), lanes);
  }
  if (!spread) return;
  for (int64_t r = 0; r < rows; ++r) {
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Floats x = at(r, v) - means[v];
      squares[v] += x * x;
    }
  }
  NDT_UNROLL for (int v = 0; v < Vectors; ++v)
      store(spread + first + v * kLanes, squares[v], lanes);
}

void moments(In in, Extent extent, float* mean, float* spread) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= extent.length; i += 4 * kLanes) {
    column_moments<4>(in, extent.rows, i, kLanes, mean, spread);
  }
  each_vector(extent.length - i, [&](int64_t j, int64_t lanes) NDT_LAMBDA {
    column_moments<1>(in, extent.rows, i + j, lanes, mean, spread);
  });
}

}  // namespace
}  // namespace ndt::kernel
