// Pooling the windows of channels-last images.

#pragma once

#include "cgo/kernels/simd/vectors.h"

namespace ndt::kernel {
namespace {

template <class Combine, class Finish>
NDT_INLINE void pool(Window w, int64_t channels, float identity, Combine combine, Finish finish,
                     float* out) {
  fill({1, channels}, {out}, [&](int64_t, int64_t c, int64_t lanes) NDT_LAMBDA {
    Floats result = splat(identity);
    for (int64_t y = 0; y < w.height; ++y) {
      for (int64_t x = 0; x < w.width; ++x) {
        result = combine(load(w.first + y * w.line_step + x * w.pixel_step + c, lanes), result);
      }
    }
    return finish(result);
  });
}

void max_pool(const Window& window, int64_t channels, float* out) {
  const auto keep_nan = [](Floats x, Floats most) { return x != x ? x : larger(x, most); };
  pool(window, channels, -kInfinity, keep_nan, [](Floats most) { return most; }, out);
}

void average_pool(const Window& window, int64_t channels, float divisor, float* out) {
  const auto add = [](Floats x, Floats sum) { return x + sum; };
  pool(window, channels, 0, add, [=](Floats sum) { return sum / divisor; }, out);
}

}  // namespace
}  // namespace ndt::kernel
