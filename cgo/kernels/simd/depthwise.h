// Convolutions whose groups each lie inside a vector. They go down narrow strips of a few channels,
// so that the lines which one window shares with the next are still in the first-level cache.

#pragma once

#include "cgo/kernels/simd/activations.h"

namespace ndt::kernel {
namespace {

constexpr int kPixels = 8;  // across a strip
constexpr int kStripChannels = 64;

// Adds one line of a window to the sums of some pixels, whose windows start at `left`. `read` gives
// the vector at a place. With a Size, each input is read once for all the windows that hold it.
template <int Size, int Stride, bool Inside, class Read>
NDT_INLINE void add_line(const Patch& p, const float* line, int64_t left, const float* weights,
                         Read read, Floats (&sums)[kPixels]) {
  const auto exists = [&](int64_t x) {
    return Inside || static_cast<uint64_t>(x) < static_cast<uint64_t>(p.in.width);
  };
  if constexpr (Size > 0) {
    Floats taps[Size];
    NDT_UNROLL for (int k = 0; k < Size; ++k) taps[k] = load(weights + k * kLanes);
    const float* pixel = line + left * p.in.pixel_step;
    NDT_UNROLL for (int i = 0; i < (kPixels - 1) * Stride + Size; ++i, pixel += p.in.pixel_step) {
      asm("" : "+r"(pixel));  // GCC would keep each pixel's offset, on the stack.
      if (!exists(left + i)) continue;
      Floats x = read(pixel);
      settle(x);  // GCC would read it again for each tap.
      NDT_UNROLL for (int j = 0; j < kPixels; ++j) {
        if (const int k = i - j * Stride; k >= 0 && k < Size) sums[j] = fused(x, taps[k], sums[j]);
      }
    }
  } else {
    for (int64_t k = 0; k < p.across.size; ++k) {
      const Floats tap = load(weights + k * kLanes);
      NDT_UNROLL for (int j = 0; j < kPixels; ++j) {
        const int64_t x = left + j * p.across.stride + k * p.across.dilation;
        if (exists(x)) sums[j] = fused(read(line + x * p.in.pixel_step), tap, sums[j]);
      }
    }
  }
}

// Convolves a patch that is one strip. In a group, each lane meets the group's lanes in turn.
template <int Size, int Stride, bool Grouped, bool Inside>
[[gnu::noinline]] void convolve_strip(const Patch& strip) {
  const Patch p = strip;
  const int64_t group = Grouped ? p.group : 1,
                line_floats = (Size > 0 ? Size : p.across.size) * kLanes;
  const Ints leaders = lane_numbers() & static_cast<int32_t>(-group);
  const bool clamps = p.activation.kind == Activation::kClamp;
  const float low = clamps ? p.activation.low : -kInfinity,
              high = clamps ? p.activation.high : kInfinity;
  for (int64_t y = 0; y < p.out.height; ++y) {
    int64_t first = 0, end = p.down.size;  // the taps that lie inside
    const int64_t top = y * p.down.stride - p.down.padding;
    while (first < end && top + first * p.down.dilation < 0) ++first;
    while (first < end && top + (end - 1) * p.down.dilation >= p.in.height) --end;
    float* const out = const_cast<float*>(p.out.first) + y * p.out.line_step;

    each_vector(p.channels, [&](int64_t c, int64_t lanes) NDT_LAMBDA {
      Floats sums[kPixels];
      NDT_UNROLL for (Floats& sum : sums) sum = load(p.bias + c, lanes);
      const float* weights = row(p.weights, c / kLanes) + first * group * line_floats;
      const float* line = p.in.first + (top + first * p.down.dilation) * p.in.line_step + c;
      for (int64_t tap = first; tap < end; ++tap, line += p.down.dilation * p.in.line_step) {
        for (int32_t member = 0; member < group; ++member, weights += line_floats) {
          const auto read = [&](const float* pixel) NDT_LAMBDA {
            return Grouped ? __builtin_shuffle(load(pixel, lanes), leaders + member)
                           : load(pixel, lanes);
          };
          add_line<Size, Stride, Inside>(p, line, -p.across.padding, weights, read, sums);
        }
      }
      float* to = out + c;
      NDT_UNROLL for (int x = 0; x < kPixels; ++x, to += p.out.pixel_step) {
        asm("" : "+r"(to));
        if (!Inside && x >= p.out.width) break;
        if (p.residual.first) {
          sums[x] += load(
              p.residual.first + y * p.residual.line_step + x * p.residual.pixel_step + c, lanes);
        }
        store(to, clamp(sums[x], low, high), lanes);
      }
    });
    after_store(p.activation, {p.out.width, p.channels}, {out, p.out.pixel_step});
  }
}

template <int Size, int Stride, bool Grouped>
void convolve_patch(const Patch& p) {
  const int64_t reach = (kPixels - 1) * p.across.stride + (p.across.size - 1) * p.across.dilation;
  Patch strip = p;
  for (int64_t x = 0; x < p.out.width; x += kPixels) {
    const int64_t left = x * p.across.stride - p.across.padding;
    strip.across.padding = -left;
    strip.out.width = least(kPixels, p.out.width - x);
    const bool inside = strip.out.width == kPixels && left >= 0 && left + reach < p.in.width;
    for (int64_t c = 0; c < p.channels; c += kStripChannels) {
      strip.channels = least(kStripChannels, p.channels - c);
      strip.in.first = p.in.first + c;
      strip.weights.first = row(p.weights, c / kLanes);
      strip.bias = p.bias + c;
      if (p.residual.first) strip.residual.first = p.residual.first + x * p.residual.pixel_step + c;
      strip.out.first = p.out.first + x * p.out.pixel_step + c;
      (inside ? convolve_strip<Size, Stride, Grouped, true>
              : convolve_strip<Size, Stride, Grouped, false>)(strip);
    }
  }
}

void depthwise(const Patch& p) {
  const auto is = [&](int size, int stride) {
    return p.across.size == size && p.across.stride == stride && p.across.dilation == 1;
  };
  if (p.group > 1) {
    if (is(3, 1)) return convolve_patch<3, 1, true>(p);
    if (is(3, 2)) return convolve_patch<3, 2, true>(p);
    return convolve_patch<0, 0, true>(p);
  }
  if (is(3, 1)) return convolve_patch<3, 1, false>(p);
  if (is(3, 2)) return convolve_patch<3, 2, false>(p);
  if (is(5, 1)) return convolve_patch<5, 1, false>(p);
  if (is(5, 2)) return convolve_patch<5, 2, false>(p);
  if (is(7, 1)) return convolve_patch<7, 1, false>(p);
  convolve_patch<0, 0, false>(p);
}

}  // namespace
}  // namespace ndt::kernel
