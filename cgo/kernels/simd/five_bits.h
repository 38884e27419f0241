// Reading the codes of weights/five_bits.h as 8-bit levels. Each lane is a column.

#pragma once

#include "cgo/kernels/simd/vectors.h"
#include "cgo/kernels/weights/five_bits.h"

namespace ndt::kernel {
namespace {

// A reader for tiles, whose unit is a block.
struct FiveBits {
  static constexpr int kUnit = kBlockValues / 4, kEighths = 5;

  template <class Multiplier, int Vectors>
  NDT_INLINE static Floats read(const Word* block, int word, int vector) {
    const auto stored = [&](int i) NDT_LAMBDA {
      return bits_of(load(block + (i * Vectors + vector) * kLanes));
    };
    const auto levels = [&](int i) NDT_LAMBDA {
      const Ints sizes = look_up(kFiveBitSizes, stored(i / 2) >> i % 2 * 4 & 0x0f0f0f0f);
      return from_bits(negate_bytes(sizes, stored(kSignWord), i));
    };
    const int part = word % Multiplier::kSide, first = word - part;
    return Multiplier::arranged(levels(first), levels(first + Multiplier::kSide - 1), part);
  }
};

template <class Multiplier>
void widen_five_bits(const Word* panel, int64_t depth, Word* out) {
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  for (const Word* end = out + depth * kWidth; out < end; out += FiveBits::kUnit * kWidth) {
    NDT_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      Floats levels[FiveBits::kUnit];
      NDT_UNROLL for (int i = 0; i < FiveBits::kUnit; ++i) {
        levels[i] = FiveBits::read<Multiplier, kPanelVectors>(panel, i, v);
      }
      NDT_UNROLL for (int i = 0; i < FiveBits::kUnit; ++i) {
        store(out + i * kWidth + v * kLanes, levels[i]);
      }
    }
    panel += kBlockWords * kWidth;
  }
}

}  // namespace
}  // namespace ndt::kernel
