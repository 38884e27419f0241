// The transforms of Winograd's convolutions, as in Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks". The terms are in the order of their points: 0, each pair of plus
// and minus, and infinity.

#pragma once

#include "cgo/kernels/simd/activations.h"

namespace ndt::kernel {
namespace {

constexpr float kNear2 = kWinogradNear * kWinogradNear, kFar2 = kWinogradFar * kWinogradFar;
// Each sum of squares starts here, in each lane, so that it is never denormal, which is slow.
constexpr float kLeastSquares = 0x1p-120F;

constexpr float kFillsBelow = -1e30F;

NDT_INLINE void to_terms(const Floats (&d)[4], Floats (&t)[4]) {
  t[0] = d[2] - d[0];
  t[1] = d[2] + d[1];
  t[2] = d[2] - d[1];
  t[3] = d[3] - d[1];
}

NDT_INLINE void to_terms(const Floats (&d)[6], Floats (&t)[6]) {
  const auto plus = [](Floats a, float factor, Floats b) { return fused(splat(factor), b, a); };
  const Floats near_even = plus(d[4], -kFar2, d[2]), near_odd = plus(d[3], -kFar2, d[1]);
  const Floats far_even = plus(d[4], -kNear2, d[2]), far_odd = plus(d[3], -kNear2, d[1]);
  t[0] = plus(plus(d[4], -kNear2 - kFar2, d[2]), kNear2 * kFar2, d[0]);
  t[1] = plus(near_even, kWinogradNear, near_odd);
  t[2] = plus(near_even, -kWinogradNear, near_odd);
  t[3] = plus(far_even, kWinogradFar, far_odd);
  t[4] = plus(far_even, -kWinogradFar, far_odd);
  t[5] = plus(plus(d[5], -kNear2 - kFar2, d[3]), kNear2 * kFar2, d[1]);
}

NDT_INLINE void from_terms(const Floats (&m)[4], Floats (&y)[2]) {
  y[0] = m[0] + m[1] + m[2];
  y[1] = m[1] - m[2] + m[3];
}

NDT_INLINE void from_terms(const Floats (&m)[6], Floats (&y)[4]) {
  const Floats near_even = m[1] + m[2], near_odd = m[1] - m[2];
  const Floats far_even = m[3] + m[4], far_odd = m[3] - m[4];
  y[0] = m[0] + near_even + far_even;
  y[1] = fused(near_odd, splat(kWinogradNear), far_odd * kWinogradFar);
  y[2] = fused(near_even, splat(kNear2), far_even * kFar2);
  y[3] = fused(near_odd, splat(kNear2 * kWinogradNear),
               fused(far_odd, splat(kFar2 * kWinogradFar), m[5]));
}

template <int Side>
void winograd_input(const float* const* pixels, int64_t channels, Out terms) {
  constexpr int n = Side + 2;
  each_vector(channels, [&](int64_t c, int64_t lanes) NDT_LAMBDA {
    Floats across[n][n], d[n], t[n];
    NDT_UNROLL for (int y = 0; y < n; ++y) {
      NDT_UNROLL for (int x = 0; x < n; ++x) d[x] = load(pixels[n * y + x] + c, lanes);
      to_terms(d, across[y]);
    }
    float* to = terms.first + c;
    NDT_UNROLL for (int x = 0; x < n; ++x) {
      NDT_UNROLL for (int y = 0; y < n; ++y) d[y] = across[y][x];
      to_terms(d, t);
      NDT_UNROLL for (int y = 0; y < n; ++y, to += terms.step) {
        asm("" : "+r"(to));  // GCC would keep each term's offset, on the stack.
        store(to, t[y], lanes);
      }
    }
  });
}

// The far points meet the same inputs as the near ones, and their terms are smaller.
template <int Side>
constexpr bool is_far(int term) {
  return term > 2 && term <= Side;
}

// Whether the lanes sum to enough, for each pixel of a tile that lies in a window.
template <int Side>
NDT_INLINE bool all_reach(const Floats (&squares)[Side][Side], const Window& window, float needed) {
  // The least of each lane nearly always settles it, with one sum.
  Floats lows = squares[0][0];
  NDT_UNROLL for (int i = 1; i < Side * Side; ++i) {
    if (i / Side < window.height && i % Side < window.width)
      lows = smaller(squares[i / Side][i % Side], lows);
  }
  if (total(lows) >= needed) return true;
  for (int64_t y = 0; y < window.height; ++y) {
    for (int64_t x = 0; x < window.width; ++x) {
      if (total(squares[y][x]) < needed) return false;
    }
  }
  return true;
}

template <int Side>
bool winograd_output(In terms, int64_t channels, const float* bias, const Window& added,
                     Activation activation, float spread, const Window& pixels) {
  constexpr int n = Side + 2;
  const Window residual = added, out = pixels;
  float* const first = const_cast<float*>(out.first);
  Floats term_squares[Side], pixel_squares[Side][Side];
  NDT_UNROLL for (int i = 0; i < Side * Side; ++i) {
    term_squares[i / Side] = pixel_squares[i / Side][i % Side] = splat(kLeastSquares);
  }
  each_vector(channels, [&](int64_t c, int64_t lanes) NDT_LAMBDA {
    Floats down[n][Side], m[n], sums[Side];
    const float* from = terms.first + c;
    NDT_UNROLL for (int x = 0; x < n; ++x) {
      NDT_UNROLL for (int y = 0; y < n; ++y, from += terms.step) {
        asm("" : "+r"(from));
        m[y] = load(from, lanes);
        if (is_far<Side>(x) || is_far<Side>(y)) continue;
        term_squares[y % Side] = fused(m[y], m[y], term_squares[y % Side]);
      }
      from_terms(m, down[x]);
    }
    NDT_UNROLL for (int y = 0; y < Side; ++y) {
      if (y >= out.height) break;
      NDT_UNROLL for (int x = 0; x < n; ++x) m[x] = down[x][y];
      from_terms(m, sums);
      NDT_UNROLL for (int x = 0; x < Side; ++x) {
        if (x >= out.width) break;
        pixel_squares[y][x] = fused(sums[x], sums[x], pixel_squares[y][x]);
        Floats sum = sums[x] + load(bias + c, lanes);
        if (residual.first) {
          sum += load(residual.first + y * residual.line_step + x * residual.pixel_step + c, lanes);
        }
        store(first + y * out.line_step + x * out.pixel_step + c, before_store(activation, sum),
              lanes);
      }
    }
  });
  for (int64_t y = 0; y < out.height; ++y) {
    after_store(activation, {out.width, channels}, {first + y * out.line_step, out.pixel_step});
  }
  NDT_UNROLL for (int i = 1; i < Side; ++i) term_squares[0] += term_squares[i];
  const float needed = total(term_squares[0]) / spread;
  return needed < kInfinity && all_reach(pixel_squares, out, needed);
}

}  // namespace
}  // namespace ndt::kernel
