// What the weights of the narrow precisions stand for.

#pragma once

#include <bit>

#include "tester.h"

namespace ndt::kernel {

inline float half_value(Precision precision, uint32_t bits) {
  if (precision != Precision::kHalvesFloat16) {
    const float value = std::bit_cast<float>(bits << 16);
    return std::isnan(value) ? NAN : value;
  }
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  if (exponent == 31 && fraction > 0) return NAN;
  const float size =
      exponent == 31 ? INFINITY
                     : std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 ? -size : size;
}

// A level of a block whose words lie `step` apart.
inline int block_level(Precision precision, const Word* block, int64_t step, int i) {
  const auto byte = [&](int word) {
    return reinterpret_cast<const int8_t*>(block + word * step)[i % 4];
  };
  return precision == Precision::kBlocks8 ? byte(i / 4)
                                          : kFourBitLevels[byte(i / 8) >> (i & 4) & 15];
}

}  // namespace ndt::kernel
