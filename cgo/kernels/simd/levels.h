// Rounding rows to groups of 8-bit levels.

#pragma once

#include "cgo/kernels/simd/vectors.h"

namespace ndt::kernel {
namespace {

constexpr int kGroupVectors = kGroupValues / kLanes;

// Returns a vector whose lane i combines all the lanes of v[i].
template <class Combine>
NDT_INLINE Floats reduce_each(Floats (&v)[kLanes], Combine combine) {
  const Ints even = 2 * lane_numbers();
  NDT_UNROLL for (int count = kLanes / 2; count > 0; count /= 2) {
    NDT_UNROLL for (int i = 0; i < count; ++i) {
      const Floats a = v[2 * i], b = v[2 * i + 1];
      v[i] = combine(__builtin_shuffle(a, b, even), __builtin_shuffle(a, b, even + 1));
    }
  }
  return v[0];
}

// Rounds up to a vector's worth of groups. Together, their ranges cost far less to find.
template <int Largest>
void round_groups(const float* const* groups, int64_t count, const Quantization* given, Word* out) {
  Floats lows[kLanes], highs[kLanes], poison{};  // The poison becomes NaN if a value is not finite.
  NDT_UNROLL for (int g = 0; g < kLanes; ++g) {
    Floats x[kGroupVectors], sum{};
    NDT_UNROLL for (int v = 0; v < kGroupVectors; ++v) {
      x[v] = load(groups[g < count ? g : 0] + v * kLanes);
      lows[g] = v ? smaller(x[v], lows[g]) : x[v];
      highs[g] = v ? larger(x[v], highs[g]) : x[v];
      sum = v ? sum + x[v] : x[v];
    }
    poison += sum * 0;
  }
  Floats low = reduce_each(lows, smaller),
         scale = (reduce_each(highs, larger) - low) * (1.F / Largest);
  if (given) {
    scale = splat(given->scale);
    low = scale * static_cast<float>(-given->zero);
  }
  const Floats inverse = absolute(scale) < 0x1p-126F ? Floats{} : 1 / scale;
  const bool suspect = total(poison) != 0;
  for (int64_t g = 0; g < count; ++g, out += kGroupWords) {
    NDT_UNROLL for (int v = 0; v < kGroupVectors; ++v) {
      const Floats level =
          fused(load(groups[g] + v * kLanes) - low[g], splat(inverse[g]), splat(kRounder));
      store_uint8(reinterpret_cast<uint8_t*>(out) + v * kLanes, reinterpret_cast<Ints>(level));
    }
    out[kGroupLevelWords] = scale[g];
    out[kGroupLevelWords + 1] = low[g];
    for (int i = 0; suspect && i < kGroupValues; ++i) out[kGroupLevelWords] += groups[g][i] * 0;
  }
}

template <int Largest>
void to_groups(In in, Extent extent, const Quantization* given, Word* out) {
  const float* groups[kLanes];
  float short_groups[kLanes][kGroupValues];
  int64_t count = 0;
  for (int64_t r = 0; r < extent.rows; ++r) {
    for (int64_t i = 0; i < extent.length; i += kGroupValues) {
      groups[count] = row(in, r) + i;
      if (const int64_t rest = extent.length - i; rest < kGroupValues) {
        NDT_UNROLL for (int j = 0; j < kGroupValues; j += kLanes) {
          store(short_groups[count] + j, j < rest ? load(groups[count] + j, rest - j) : Floats{});
        }
        groups[count] = short_groups[count];
      }
      if (++count < kLanes) continue;
      round_groups<Largest>(groups, count, given, out);
      out += count * kGroupWords;
      count = 0;
    }
  }
  if (count > 0) round_groups<Largest>(groups, count, given, out);
}

}  // namespace
}  // namespace ndt::kernel
