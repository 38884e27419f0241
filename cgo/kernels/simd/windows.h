// Loops over the windows of channels-last images: pooling, and convolutions with small groups.

#pragma once

#include "cgo/kernels/simd/activations.h"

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

constexpr int kPixels = 8;  // that a depthwise convolution sums at once

// Adds one line of a window to the sums of some pixels, whose windows start at `left`. `read` gives
// the vector at a place. With a Size, each input is read once for all the windows that hold it.
template <int Size, int Stride, bool Inside, class Read>
NDT_INLINE void add_line(const Line& l, const float* line, int64_t left, const float* weights,
                         Read read, Floats (&sums)[kPixels]) {
  const auto exists = [&](int64_t x) {
    return Inside || static_cast<uint64_t>(x) < static_cast<uint64_t>(l.in.width);
  };
  if constexpr (Size > 0) {
    Floats taps[Size];
    NDT_UNROLL for (int k = 0; k < Size; ++k) taps[k] = load(weights + k * kLanes);
    const float* pixel = line + left * l.in.pixel_step;
    NDT_UNROLL for (int i = 0; i < (kPixels - 1) * Stride + Size; ++i, pixel += l.in.pixel_step) {
      asm("" : "+r"(pixel));  // GCC would keep each pixel's offset, on the stack.
      if (!exists(left + i)) continue;
      const Floats x = read(pixel);
      NDT_UNROLL for (int p = 0; p < kPixels; ++p) {
        if (const int k = i - p * Stride; k >= 0 && k < Size) sums[p] = fused(x, taps[k], sums[p]);
      }
    }
  } else {
    for (int64_t k = 0; k < l.size; ++k) {
      const Floats tap = load(weights + k * kLanes);
      NDT_UNROLL for (int p = 0; p < kPixels; ++p) {
        const int64_t x = left + p * l.stride + k * l.dilation;
        if (exists(x)) sums[p] = fused(read(line + x * l.in.pixel_step), tap, sums[p]);
      }
    }
  }
}

// Convolves `count` pixels from `first` on. In a group, each lane meets the group's lanes in turn.
template <int Size, int Stride, bool Grouped, bool Inside>
[[gnu::noinline]] void convolve_pixels(const Line& line, int64_t first, int64_t count) {
  const Line l = line;
  const int64_t left = first * l.stride - l.padding, group = Grouped ? l.group : 1;
  const Ints leaders = lane_numbers() & static_cast<int32_t>(-group);
  each_vector(l.channels, [&](int64_t c, int64_t lanes) NDT_LAMBDA {
    Floats sums[kPixels];
    NDT_UNROLL for (Floats& sum : sums) sum = load(l.bias + c, lanes);
    const float* weights = row(l.weights, c / kLanes);
    for (int64_t y = 0; y < l.in.height; ++y) {
      for (int32_t member = 0; member < group; ++member, weights += l.size * kLanes) {
        const auto read = [&](const float* pixel) NDT_LAMBDA {
          return Grouped ? __builtin_shuffle(load(pixel, lanes), leaders + member)
                         : load(pixel, lanes);
        };
        add_line<Size, Stride, Inside>(l, l.in.first + y * l.in.line_step + c, left, weights, read,
                                       sums);
      }
    }
    NDT_UNROLL for (int p = 0; p < kPixels; ++p) {
      if (!Inside && p >= count) break;
      if (l.residual.first) sums[p] += load(row(l.residual, first + p) + c, lanes);
      store(row(l.out, first + p) + c, before_store(l.activation, sums[p]), lanes);
    }
  });
  after_store(l.activation, {count, l.channels}, {row(l.out, first), l.out.step});
}

template <int Size, int Stride, bool Grouped>
void convolve_line(const Line& l) {
  const int64_t reach = (kPixels - 1) * l.stride + (l.size - 1) * l.dilation;
  for (int64_t first = 0; first < l.width; first += kPixels) {
    const int64_t left = first * l.stride - l.padding, count = least(kPixels, l.width - first);
    if (count == kPixels && left >= 0 && left + reach < l.in.width) {
      convolve_pixels<Size, Stride, Grouped, true>(l, first, count);
    } else {
      convolve_pixels<Size, Stride, Grouped, false>(l, first, count);
    }
  }
}

void depthwise(const Line& l) {
  const auto is = [&](int size, int stride) {
    return l.size == size && l.stride == stride && l.dilation == 1;
  };
  if (l.group > 1) {
    if (is(3, 1)) return convolve_line<3, 1, true>(l);
    if (is(3, 2)) return convolve_line<3, 2, true>(l);
    return convolve_line<0, 0, true>(l);
  }
  if (is(3, 1)) return convolve_line<3, 1, false>(l);
  if (is(3, 2)) return convolve_line<3, 2, false>(l);
  if (is(5, 1)) return convolve_line<5, 1, false>(l);
  if (is(5, 2)) return convolve_line<5, 2, false>(l);
  if (is(7, 1)) return convolve_line<7, 1, false>(l);
  convolve_line<0, 0, false>(l);
}

}  // namespace
}  // namespace ndt::kernel
