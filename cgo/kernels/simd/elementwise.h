// Loops in which each element is made alone.

#pragma once

#include "cgo/kernels/simd/activations.h"

namespace ndt::kernel {
namespace {

template <bool Repeats>
NDT_INLINE Floats read(In in, int64_t r, int64_t i, int64_t lanes) {
  return Repeats ? splat(*row(in, r)) : load(row(in, r) + i, lanes);
}

template <bool ARepeats, bool BRepeats>
void combine_rows(Arithmetic how, In a, In b, Extent extent, Out out) {
  const auto apply = [&](auto f) NDT_LAMBDA {
    fill(extent, out, [&](int64_t r, int64_t i, int64_t lanes) NDT_LAMBDA {
      return f(read<ARepeats>(a, r, i, lanes), read<BRepeats>(b, r, i, lanes));
    });
  };
  switch (how) {
    case Arithmetic::kAdd:
      return apply([](Floats x, Floats y) { return x + y; });
    case Arithmetic::kSubtract:
      return apply([](Floats x, Floats y) { return x - y; });
    case Arithmetic::kMultiply:
      return apply([](Floats x, Floats y) { return x * y; });
    case Arithmetic::kDivide:
      return apply([](Floats x, Floats y) { return x / y; });
  }
}

void combine(Arithmetic how, Operand a, Operand b, Extent extent, Out out) {
  const auto loop = a.repeats
                        ? (b.repeats ? combine_rows<true, true> : combine_rows<true, false>)
                        : (b.repeats ? combine_rows<false, true> : combine_rows<false, false>);
  loop(how, a.rows, b.rows, extent, out);
}

void blend(In a, float a_share, In b, float b_share, Extent extent, Out out) {
  fill(extent, out, [&](int64_t r, int64_t i, int64_t lanes) NDT_LAMBDA {
    return fused(load(row(a, r) + i, lanes), splat(a_share), load(row(b, r) + i, lanes) * b_share);
  });
}

void affine(In in, const float* gain, const float* shift, Activation activation, Extent extent,
            Out out) {
  const int64_t cached_rows = 1 + 2048 / extent.length;
  for (int64_t first = 0; first < extent.rows; first += cached_rows) {
    const Extent part = {least(cached_rows, extent.rows - first), extent.length};
    const Out to = {row(out, first), out.step};
    fill(part, to, [&](int64_t r, int64_t i, int64_t lanes) NDT_LAMBDA {
      const Floats x = load(row(in, first + r) + i, lanes), factor = load(gain + i, lanes);
      return before_store(activation,
                          shift ? fused(x, factor, load(shift + i, lanes)) : x * factor);
    });
    after_store(activation, part, to);
  }
}

// Interleaving the two halves of a square, as often as its side has bits, transposes it.
NDT_INLINE void transpose_square(In in, int64_t rows, int64_t length, Out out) {
  const Ints zip = lane_numbers() / 2 + (lane_numbers() & 1) * kLanes;
  Floats v[kLanes];
  NDT_UNROLL for (int i = 0; i < kLanes; ++i) v[i] = i < length ? load(row(in, i), rows) : Floats{};
  NDT_UNROLL for (int round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
    NDT_UNROLL for (int i = 0; i < kLanes; ++i) {
      next[i] = __builtin_shuffle(v[i / 2], v[i / 2 + kLanes / 2], zip + i % 2 * kLanes / 2);
    }
    NDT_UNROLL for (int i = 0; i < kLanes; ++i) v[i] = next[i];
  }
  NDT_UNROLL for (int r = 0; r < kLanes; ++r) {
    if (r < rows) store(row(out, r), v[r], length);
  }
}

// Interleaves a few long rows, such as an image's colours, into one.
template <int Length>
void interleave(In in, int64_t count, float* out) {
  each_vector(count, [&](int64_t r, int64_t lanes) NDT_LAMBDA {
    Floats v[Length];
    NDT_UNROLL for (int i = 0; i < Length; ++i) v[i] = load(row(in, i) + r, lanes);
    NDT_UNROLL for (int j = 0; j < Length; ++j) {
      const Ints at = lane_numbers() + j * kLanes;
      Floats mixed = __builtin_shuffle(v[0], at / Length);
      NDT_UNROLL for (int i = 1; i < Length; ++i) {
        mixed = at % Length == i ? __builtin_shuffle(v[i], at / Length) : mixed;
      }
      const int64_t rest = lanes * Length - j * kLanes;
      if (rest > 0) store(out + r * Length + j * kLanes, mixed, rest);
    }
  });
}

void transpose(In in, Extent extent, Out out) {
  if (out.step == 2 && extent.length == 2) return interleave<2>(in, extent.rows, out.first);
  if (out.step == 3 && extent.length == 3) return interleave<3>(in, extent.rows, out.first);
  for (int64_t r = 0; r < extent.rows; r += kLanes) {
    for (int64_t i = 0; i < extent.length; i += kLanes) {
      const In from = {row(in, i) + r, in.step};
      const Out to = {row(out, r) + i, out.step};
      if (r + kLanes <= extent.rows && i + kLanes <= extent.length) {
        transpose_square(from, kLanes, kLanes, to);
      } else {
        transpose_square(from, extent.rows - r, extent.length - i, to);
      }
    }
  }
}

void lstm(const float* input_gates, const float* hidden_gates, int64_t width, float* state,
          float* out) {
  each_vector(width, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
    const auto gate = [&](int n) NDT_LAMBDA {
      return load(input_gates + n * width + i, lanes) + load(hidden_gates + n * width + i, lanes);
    };
    const Floats cell =
        gated(load(state + i, lanes), gate(1)) + gated(hyperbolic_tangent(gate(2)), gate(0));
    store(state + i, cell, lanes);
    store(out + i, gated(hyperbolic_tangent(cell), gate(3)), lanes);
  });
}

void gru(const float* input_gates, const float* hidden_gates, int64_t width, float* state,
         float* out) {
  each_vector(width, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
    const auto input = [&](int n) NDT_LAMBDA { return load(input_gates + n * width + i, lanes); };
    const auto hidden = [&](int n) NDT_LAMBDA { return load(hidden_gates + n * width + i, lanes); };
    const Floats fresh = hyperbolic_tangent(input(2) + gated(hidden(2), input(0) + hidden(0)));
    const Floats next = fresh + gated(load(state + i, lanes) - fresh, input(1) + hidden(1));
    store(state + i, next, lanes);
    store(out + i, next, lanes);
  });
}

}  // namespace
}  // namespace ndt::kernel
