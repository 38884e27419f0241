// Writing and reading the weights of the narrow precisions. Each lane is a column.

#pragma once

#include "cgo/kernels/simd/vectors.h"

namespace ndt::kernel {
namespace {

// Reads one of the vectors of weights that start at `from`.
template <Precision Kept>
NDT_INLINE Floats load_weights(const Word* from, int vector) {
  if constexpr (Kept == Precision::kHalvesBFloat16)
    return load_bfloat16(from + vector * kLanes / 2);
  if constexpr (Kept == Precision::kHalvesFloat16) return load_float16(from + vector * kLanes / 2);
  return load(from + vector * kLanes);
}

// The sum of a block's levels, from its last word.
NDT_INLINE Floats block_sum(Floats word) {
  return from_bits((bits_of(word) & kBlockSumMask) | bits_of(splat(kRounder))) -
         (kRounder + kBlockSumBias);
}

template <Precision Kept>
void to_halves(const float* in, int64_t count, Word* out) {
  for (int64_t i = 0; i < count; i += kLanes, out += kLanes / 2) {
    if constexpr (Kept == Precision::kHalvesFloat16) {
      store_float16(out, load(in + i));
    } else {
      using Halves = uint16_t __attribute__((vector_size(2 * kLanes)));
      const Halves halves = __builtin_convertvector(bits_of(load(in + i)) >> 16, Halves);
      __builtin_memcpy(out, &halves, sizeof halves);
    }
  }
}

// Returns steps(i) summed over the boundaries between four-bit levels that lie below x.
template <class Step>
NDT_INLINE Floats climb(Floats x, Floats sum, Step step) {
  NDT_UNROLL for (int i = 1; i < 16; ++i) {
    sum = x > 0.5F * (kFourBitLevels[i - 1] + kFourBitLevels[i]) ? sum + step(i) : sum;
  }
  return sum;
}

NDT_INLINE Floats nearest_four_bit_level(Floats x) {
  return climb(x, splat(kFourBitLevels[0]), [](int i) NDT_LAMBDA {
    return static_cast<float>(kFourBitLevels[i] - kFourBitLevels[i - 1]);
  });
}

// Tries some places for the weight of the largest size, at either end of the levels, and returns
// the scale that leaves the least squared error.
Floats search_scale(const Floats (&x)[kGroupValues], Floats peak) {
  constexpr float kPlaces[] = {-112, -119, -127, -135, -143, -152, 96, 102, 108, 115};
  const Floats unit = 1 / peak;
  Floats best{}, scale = splat(1.F / kFourBitLevels[0]);
  for (const float place : kPlaces) {
    Floats products{}, squares{};
    for (const Floats weight : x) {
      const Floats share = weight * unit, level = nearest_four_bit_level(share * place);
      const Floats weighed = level * (share * share + 0.1F);
      products = fused(share, weighed, products);
      squares = fused(level, weighed, squares);
    }
    const Floats fit = products / squares, gain = fit * products;
    scale = gain > best ? fit : scale;
    best = larger(gain, best);
  }
  return scale * peak;
}

// Writes one block for each lane. The words of a column lie `step` apart.
template <Precision Kept>
NDT_INLINE void to_block(const float* in, int64_t step, Word* out) {
  constexpr bool kFourBits = Kept == Precision::kBlocks4;
  Floats x[kGroupValues], peak{}, poison{};  // The poison becomes NaN if a weight is not finite.
  for (int i = 0; i < kGroupValues; ++i) {
    x[i] = load(in + i * step);
    peak = absolute(x[i]) > absolute(peak) ? x[i] : peak;
    poison += x[i] * 0;
  }
  // Weights this small get the level 0, since their scale would be denormal.
  const Ints vanishes = absolute(peak) < 0x1p-118F;
  peak = vanishes ? splat(1) : peak;
  const Floats exact = kFourBits ? search_scale(x, peak) : absolute(peak) * (1.001F / 127);
  // The sum moves the scale a little, either way, from the one that chooses the levels.
  const Ints scale = (bits_of(exact + poison) & ~kBlockSumMask) + kBlockSumBias;
  const Floats inverse = 1 / from_bits(scale);

  Floats sum{};
  Ints word{};
  for (int i = 0; i < kGroupValues; ++i) {
    const Floats level = poison == 0 ? x[i] * inverse : Floats{};
    const Floats code =
        kFourBits ? climb(level, Floats{}, [](int) { return 1.F; }) : nearest(level);
    sum += kFourBits ? nearest_four_bit_level(level) : code;
    word |= (bits_of(code + kRounder) & 0xff) << (i % 4 * 8 + (kFourBits ? i & 4 : 0));
    if ((i + 1) % (kFourBits ? 8 : 4) != 0) continue;
    store(out, from_bits(word));
    out += step;
    word = Ints{};
  }
  store(out, from_bits(scale + __builtin_convertvector(sum, Ints)));
}

template <Precision Kept>
void to_blocks(const float* in, int64_t count, Word* out) {
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  for (const float* end = in + count; in < end; in += kGroupValues * kWidth) {
    for (int64_t lane = 0; lane < kWidth; lane += kLanes)
      to_block<Kept>(in + lane, kWidth, out + lane);
    out += weight_words(Kept, kGroupWords * kWidth);
  }
}

}  // namespace
}  // namespace ndt::kernel
