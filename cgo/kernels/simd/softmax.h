// Attention's softmax. Each page of keys gets one of its own, and those are then joined.

#pragma once

#include "cgo/kernels/simd/activations.h"

namespace ndt::kernel {
namespace {

// Calls body<Rows>(first row) for some rows, four at a time while there are so many.
template <class Body>
NDT_INLINE void each_four(int64_t rows, Body body) {
  int64_t r = 0;
  for (; r + 4 <= rows; r += 4) body.template operator()<4>(r);
  for (; r < rows; ++r) body.template operator()<1>(r);
}

#define NDT_EACH_ROW NDT_UNROLL for (int r = 0; r < Rows; ++r)

// Returns a vector whose lane r combines all the lanes of v[r], in an order that is the same for
// each. Four cost little more than one.
template <int Rows, class Combine>
NDT_INLINE Floats reduce_rows(const Floats (&v)[Rows], Combine combine) {
  const Ints lane = lane_numbers(), four = lane & ~3, odd = lane & 1, late = lane >> 1 & 1;
  const Ints by_ones = four + late + odd * kLanes, by_twos = four + odd + late * kLanes;
  const auto join = [&](Floats a, Floats b, Ints order) NDT_LAMBDA {
    return combine(__builtin_shuffle(a, b, order), __builtin_shuffle(a, b, order + 2));
  };
  Floats all =
      join(join(v[0], v[1 % Rows], by_ones), join(v[2 % Rows], v[3 % Rows], by_ones), by_twos);
  NDT_UNROLL for (int half = kLanes / 2; half >= 4; half /= 2) {
    all = combine(all, __builtin_shuffle(all, lane ^ half));
  }
  return all;
}

template <int Rows>
NDT_INLINE Floats total_rows(const Floats (&v)[Rows]) {
  return reduce_rows(v, [](Floats a, Floats b) NDT_LAMBDA { return a + b; });
}

template <int Rows>
NDT_INLINE void store_rows(float* to, Floats v) {
  __builtin_memcpy(to, &v, Rows * sizeof(float));
}

template <bool Adds, bool Fills, bool Hides>
NDT_INLINE void scale_scores(const Scores s, float* most) {
  each_four(s.extent.rows, [&]<int Rows>(int64_t first) NDT_LAMBDA {
    Floats largest[Rows];
    NDT_EACH_ROW largest[r] = splat(kLowestScore);
    for (int64_t i = 0; i < s.extent.length; i += kLanes) {
      const int64_t lanes = Hides ? s.extent.length - i : kLanes;
      NDT_EACH_ROW {
        float* const x = row(s.rows, first + r) + i;
        Floats added{};
        if (Adds) {
          added = load(row(s.mask, first + r) + i, lanes);
          // The rows of a mask are too many for the CPU to see that each goes on.
          __builtin_prefetch(row(s.mask, first + r) + i + kPageTokens, 0, 2);
        }
        Floats score = fused(load(x), splat(s.scale), added);
        if (Fills) score = added < kFillsBelow ? added : score;
        if (Hides) {
          const auto seen = static_cast<int32_t>(least(lanes, s.visible + first + r - i));
          score = lane_numbers() < seen ? score : splat(-kInfinity);
        }
        store(x, score);
        largest[r] = larger(score, largest[r]);
      }
    }
    store_rows<Rows>(most + first, reduce_rows(largest, larger));
  });
}

void scale_scores(const Scores& s, float* most) {
  const bool hides = s.visible < s.extent.length || s.extent.length % kLanes != 0;
  if (!s.mask.first) {
    return hides ? scale_scores<false, false, true>(s, most)
                 : scale_scores<false, false, false>(s, most);
  }
  if (s.mask_fills) return scale_scores<true, true, true>(s, most);
  hides ? scale_scores<true, false, true>(s, most) : scale_scores<true, false, false>(s, most);
}

NDT_INLINE Floats fading_exponential(Floats x) { return fading_power(x * kLog2E); }

// e^x for x <= 0, to within 0.18%. It is 0 long before products with it would be denormal.
NDT_INLINE Floats rough_exponential(Floats x) {
  constexpr float kBiased = kRounder + 127;
  const Floats rounded = fused(x, splat(kLog2E), splat(kBiased));
  const Floats rest = fused(x, splat(kLog2E), kBiased - rounded);
  const Floats series =
      fused(fused(rest, splat(0.23842894F), splat(0.70344801F)), rest, splat(1.00044314F));
  return x < -44 ? Floats{} : series * from_bits(bits_of(rounded) << 23);
}

void share_floats(Out rows, Extent extent, const float*, Softmax softmax) {
  each_four(extent.rows, [&]<int Rows>(int64_t first) NDT_LAMBDA {
    Floats most[Rows], sum[Rows] = {};
    NDT_EACH_ROW most[r] = splat(softmax.most[first + r]);
    for (int64_t i = 0; i < extent.length; i += kLanes) {
      NDT_EACH_ROW {
        float* const x = row(rows, first + r) + i;
        const Floats power = fading_exponential(load(x) - most[r]);
        store(x, power);
        sum[r] += power;
      }
    }
    store_rows<Rows>(softmax.sum + first, total_rows(sum));
    store_rows<Rows>(softmax.step + first, splat(1));
  });
}

// Rounds a row of shares to levels, in place. Those after `length` are 0.
template <int InWord>
NDT_INLINE void round_shares(float* shares, int64_t length, float factor) {
  constexpr int kWords = kPageTokens / InWord;
  // Adding this leaves a level in the low bits, and only zeros between it and the highest byte.
  const Floats rounder = splat(0x1p23F);
  NDT_UNROLL for (int word = 0; word < kWords; word += kLanes) {
    if (word >= length) break;
    Ints levels{};
    NDT_UNROLL for (int part = 0; part < InWord; ++part) {
      const int i = word + part * kWords;
      if (i >= length) break;
      const Ints level = bits_of(fused(load(shares + i), splat(factor), rounder));
      levels |= part == 0 ? level & 0xffff : level << part * 32 / InWord;
    }
    store(shares + word, from_bits(levels));
  }
}

// Each share takes in its value's scale, so the levels go to the keys that add most to the result.
// The key that many heads rest on has a large share, but its value is small.
template <class Levels>
void share_levels(Out rows, Extent extent, const float* scales, Softmax softmax) {
  float factors[kMostQueryRows];
  each_four(extent.rows, [&]<int Rows>(int64_t first) NDT_LAMBDA {
    Floats most[Rows], sum[Rows] = {}, peak[Rows] = {};
    NDT_EACH_ROW most[r] = splat(softmax.most[first + r]);
    for (int64_t i = 0; i < extent.length; i += kLanes) {
      const Floats scale = load(scales + i, extent.length - i);
      NDT_EACH_ROW {
        float* const x = row(rows, first + r) + i;
        const Floats power = rough_exponential(load(x) - most[r]), share = power * scale;
        store(x, share);
        sum[r] += power;
        peak[r] = larger(share, peak[r]);
      }
    }
    const Floats found = reduce_rows(peak, larger), held = larger(splat(kLeastPeak), found);
    constexpr float kUnit = 1.F / Levels::kHighestShare / Levels::kHighestValue;
    store_rows<Rows>(softmax.sum + first, total_rows(sum));
    store_rows<Rows>(softmax.step + first, found == 0 ? found : held * kUnit);
    store_rows<Rows>(factors + first, static_cast<float>(Levels::kHighestShare) / held);
  });
  const auto round_rows = [&](int64_t length) NDT_LAMBDA {
    for (int64_t r = 0; r < extent.rows; ++r) {
      round_shares<Levels::kInWord>(row(rows, r), length, factors[r]);
    }
  };
  extent.length == kPageTokens ? round_rows(kPageTokens) : round_rows(extent.length);
}

void join_softmax(Softmax page, int64_t rows, Softmax all, float* fades) {
  each_vector(rows, [&](int64_t r, int64_t lanes) NDT_LAMBDA {
    const Floats before = load(all.most + r), own = load(page.most + r, lanes);
    const Floats most = larger(own, before);
    const Floats fade = fading_exponential(before - most), weight = fading_exponential(own - most);
    store(all.most + r, most);
    store(all.sum + r, fused(load(page.sum + r, lanes), weight, load(all.sum + r) * fade));
    store(all.step + r, load(page.step + r, lanes) * weight);
    store(fades + r, fade);
  });
}

NDT_INLINE Floats faded_sum(Floats before, float fade, Floats added, float step) {
  return fused(added, splat(step), before * fade);
}

void join_mixed(In page, const float* steps, const float* fades, Extent extent, Out all) {
  fill(extent, all, [&](int64_t r, int64_t i, int64_t lanes) NDT_LAMBDA {
    return faded_sum(load(row(all, r) + i, lanes), fades[r], load(row(page, r) + i, lanes),
                     steps[r]);
  });
}

}  // namespace
}  // namespace ndt::kernel
