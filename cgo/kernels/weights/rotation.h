// The rotation that a linear layer's inputs and weights both get before they are rounded. It leaves
// their product as it was. It spreads a huge feature over its block and makes the values
// bell-shaped, so that one scale serves a whole row.
//
// The values are padded with zeros to a multiple of kSmallestRotation. They are cut into blocks,
// each the largest power of 2 that fits, up to kLargestRotation. A block is multiplied by the
// signs; then pairs that lie 1, 2, 4 and so on apart become their sum and their difference; and
// last it is multiplied by its gain. Without the signs, the mean of a block would gather in one
// value.
//
// Quantised checkpoints store rotated weights, so none of this may change.

#pragma once

#include <cstdint>

namespace ndt::kernel {

inline constexpr int kSmallestRotation = 32, kLargestRotation = 256;

// 1 / sqrt(size)
consteval float rotation_gain(int size) {
  return size == 1 ? 1 : size == 2 ? 0.707106781F : rotation_gain(size / 4) / 2;
}

struct RotationSigns {
  // Bit i % 64 of word i / 64 is set if value i is negated. They are the first bits of pi's
  // fraction.
  static constexpr uint64_t kWords[] = {0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
                                        0x082efa98ec4e6c89};
  constexpr RotationSigns() {
    for (int i = 0; i < kLargestRotation; ++i) of[i] = kWords[i / 64] >> i % 64 & 1 ? -1 : 1;
  }
  alignas(64) float of[kLargestRotation];
};
inline constexpr RotationSigns kRotationSigns;

}  // namespace ndt::kernel
