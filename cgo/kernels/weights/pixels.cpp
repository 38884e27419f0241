// A convolution's weights as signed 8-bit levels, with one scale for each column. They meet pixels
// that each have their own scale, and are mixed as those are: see kMixedChannels.

#include <cmath>
#include <cstring>

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {
namespace {

using Four = float __attribute__((vector_size(16)));
using FourInts = int32_t __attribute__((vector_size(16)));

void mix_block(float* block) {
  static_assert(kMixedChannels == 16);
  Four x[4];
  std::memcpy(x, block, sizeof x);
  const auto within = [](Four v) {
    v = v * Four{1, -1, 1, -1} + __builtin_shuffle(v, FourInts{1, 0, 3, 2});
    return v * Four{1, 1, -1, -1} + __builtin_shuffle(v, FourInts{2, 3, 0, 1});
  };
  const Four a = within(x[0]), b = within(x[1]), c = within(x[2]), d = within(x[3]);
  x[0] = (a + b) + (c + d);
  x[1] = (a - b) + (c - d);
  x[2] = (a + b) - (c + d);
  x[3] = (a - b) - (c - d);
  std::memcpy(block, x, sizeof x);
}

// Replaces a tap's weights by what rounding leaves of them, and returns the sum of their levels.
// `owed` is what it left of the last tap's. Neighbouring pixels are much alike, so making up for
// that cancels most of the error.
int32_t round_tap(float* weights, const float* owed, int64_t count, float inverse, int8_t* levels) {
  constexpr float kRounder = 0x1.8p23F;
  int32_t total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t c = 0; c < count; ++c) {
    const float wanted = weights[c] * inverse + owed[c], level = (wanted + kRounder) - kRounder;
    weights[c] = wanted - level;
    levels[c] = static_cast<int8_t>(static_cast<int32_t>(level));
    total += static_cast<int32_t>(level);
  }
  return total;
}

// Here `scratch` has room for all the taps, and may not be the weights.
float round_mixed(In weights, Extent extent, float* scratch, std::byte* stored) {
  static constexpr float kNothing[kMostPixelChannels] = {};
  constexpr float kMostSteps = 126.99F;  // With what is owed, a weight still rounds to at most 127.
  const int64_t padded = round_up(extent.length, kMixedChannels), count = extent.rows * padded;
  for (int64_t tap = 0; tap < extent.rows; ++tap) {
    float* const end =
        std::copy_n(weights.first + tap * weights.step, extent.length, scratch + tap * padded);
    std::fill_n(end, padded - extent.length, 0);
  }
  for (int64_t i = 0; i < count; i += kMixedChannels) mix_block(scratch + i);
  const Bounds bounds = kernels_for()->find_bounds({scratch}, {1, count});
  const float scale = std::max(bounds.high, -bounds.low) / kMostSteps;
  if (!std::isnormal(scale)) return scale * 0;

  const int64_t tap_bytes = kPixel8.bytes(kPixel8.row_words(extent.length));
  for (int64_t tap = 0; tap < extent.rows; ++tap, stored += tap_bytes, scratch += padded) {
    const int32_t cancelling = -round_tap(scratch, tap > 0 ? scratch - padded : kNothing, padded,
                                          1 / scale, reinterpret_cast<int8_t*>(stored));
    std::memcpy(stored + padded, &cancelling, sizeof cancelling);
  }
  return scale;
}

}  // namespace

constinit const Format kPixel8 = {.name = "pixel8",
                                  .numbers = Numbers::kInt8,
                                  .bits = 8,
                                  .by_pixels = true,
                                  .tiles = &Kernels::by_pixels,
                                  .round = round_mixed,
                                  .restore = nullptr,
                                  .pack = pack_levels,
                                  .unpack = unpack_levels};

}  // namespace ndt::kernel
