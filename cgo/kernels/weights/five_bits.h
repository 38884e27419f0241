// The codes of the format rotated5. Quantised checkpoints store them, so none of this may change.

#pragma once

#include <cstdint>

namespace ndt::kernel {

// A weight is a sign and one of these sizes, times its column's scale. They are Lloyd's levels for
// a bell curve whose standard deviation is kFiveBitDeviation.
inline constexpr int8_t kFiveBitSizes[16] = {3,  8,  13, 18, 24, 29, 35,  41,
                                             47, 54, 61, 70, 79, 90, 105, 127};
inline constexpr float kFiveBitDeviation = 39;

// A block's first four words hold the places of the sizes. Byte b of word w has that of weight
// 8w + b in its low half, and that of weight 8w + 4 + b in its high half. In the last word, bit i
// of byte b is set if weight 4i + b is negative.
inline constexpr int kBlockValues = 32, kBlockWords = 5, kSignWord = 4;

}  // namespace ndt::kernel
