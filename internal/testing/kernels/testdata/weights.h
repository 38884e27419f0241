// What packed weights stand for.

#pragma once

#include <bit>

#include "cgo/kernels/weights/five_bits.h"
#include "tester.h"

namespace ndt::kernel {

inline float bfloat16_value(uint32_t bits) {
  const float value = std::bit_cast<float>(bits << 16);
  return std::isnan(value) ? NAN : value;
}

inline float float16_value(uint32_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  if (exponent == 31 && fraction > 0) return NAN;
  const float size =
      exponent == 31 ? INFINITY
                     : std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 ? -size : size;
}

// Level i of a column, in a panel of 8-bit levels.
inline int int8_level(const Kernels& k, const Word* panel, int64_t width, int64_t column,
                      int64_t i) {
  const int64_t side = k.int8.side, word = i / 4, place = column % k.lanes * side + word % side;
  const int64_t line = word - word % side + place / k.lanes;
  const Word* at = panel + line * width + column - column % k.lanes + place % k.lanes;
  return reinterpret_cast<const int8_t*>(at)[i % 4];
}

// The same, in a panel of five-bit codes.
inline int five_bit_level(const Kernels&, const Word* panel, int64_t width, int64_t column,
                          int64_t i) {
  const auto byte = [&](int64_t word) {
    const Word* at = panel + (i / kBlockValues * kBlockWords + word) * width + column;
    return reinterpret_cast<const uint8_t*>(at)[i % 4];
  };
  const int size = kFiveBitSizes[byte(i % kBlockValues / 8) >> (i & 4) & 15];
  return byte(kSignWord) >> (i % kBlockValues / 4) & 1 ? -size : size;
}

// The extremes come often, since they are what overflows. Some stretches hold nothing else.
inline void fill_with_levels(std::span<float> words, int low, int high) {
  auto* const bytes = reinterpret_cast<uint8_t*>(words.data());
  for (size_t i = 0, kind = 0; i < words.size_bytes(); ++i) {
    if (i % 64 == 0) kind = pick(0, 5);
    const int any = std::clamp(pick(2 * low - high, 2 * high - low), low, high);
    bytes[i] = kind == 0 ? low : kind == 1 ? high : any;
  }
}

}  // namespace ndt::kernel
