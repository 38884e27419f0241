// A convolution's weights as signed 8-bit or 16-bit levels, with one scale for each column. They
// meet pixels that each have their own scale, and lie as those do: see kMixedChannels.

#include <cmath>
#include <cstring>

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {
namespace {

using Four = float __attribute__((vector_size(16)));
using FourInts = int32_t __attribute__((vector_size(16)));

// A half set is mixed as if it had zeros after it. That would give the same half twice.
void mix_set(float* set, int64_t count) {
  static_assert(kMixedChannels == 16);
  Four x[4] = {};
  const bool whole = count == kMixedChannels;
  whole ? std::memcpy(x, set, sizeof x) : std::memcpy(x, set, sizeof x / 2);
  const auto within = [](Four v) {
    v = v * Four{1, -1, 1, -1} + __builtin_shuffle(v, FourInts{1, 0, 3, 2});
    return v * Four{1, 1, -1, -1} + __builtin_shuffle(v, FourInts{2, 3, 0, 1});
  };
  const Four a = within(x[0]), b = within(x[1]), c = within(x[2]), d = within(x[3]);
  x[0] = (a + b) + (c + d);
  x[1] = (a - b) + (c - d);
  x[2] = (a + b) - (c + d);
  x[3] = (a - b) - (c - d);
  whole ? std::memcpy(set, x, sizeof x) : std::memcpy(set, x, sizeof x / 2);
}

// Copies each tap to a padded row, in the order of a pixel's levels. A set's channels then lie
// together.
template <int InWord>
void arrange_taps(In weights, Extent extent, Out out) {
  constexpr int64_t kSpan = InWord * kMixedChannels;
  for (int64_t tap = 0; tap < extent.rows; ++tap) {
    float* const row = out.first + tap * out.step;
    std::fill(std::copy_n(weights.first + tap * weights.step, extent.length, row), row + out.step,
              0);
    for (float* span = row; span + kSpan <= row + out.step; span += kSpan) {
      float channels[kSpan];
      std::copy_n(span, kSpan, channels);
#pragma GCC unroll 64
      for (int i = 0; i < kSpan; ++i) span[i] = channels[i % InWord * kMixedChannels + i / InWord];
    }
  }
}

// Replaces a tap's weights by what rounding leaves of them, and returns the sum of their levels.
// `owed` is what it left of the last tap's. Neighbouring pixels are much alike, so making up for
// that cancels most of the error.
template <class Level>
int32_t round_tap(float* weights, const float* owed, int64_t count, float inverse, Level* levels) {
  constexpr float kRounder = 0x1.8p23F;
  int32_t total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t c = 0; c < count; ++c) {
    const float wanted = weights[c] * inverse + owed[c], level = (wanted + kRounder) - kRounder;
    weights[c] = wanted - level;
    levels[c] = static_cast<Level>(static_cast<int32_t>(level));
    total += static_cast<int32_t>(level);
  }
  return total;
}

template <class Level>
float round_taps(const Format& format, Out taps, Extent extent, float scale, std::byte* stored) {
  static constexpr float kNothing[kMostPixelChannels] = {};
  if (!std::isnormal(scale)) return scale * 0;
  const int64_t tap_bytes = format.bytes(format.row_words(extent.length));
  const float* owed = kNothing;
  for (int64_t tap = 0; tap < extent.rows; ++tap, stored += tap_bytes) {
    float* const row = taps.first + tap * taps.step;
    const int32_t cancelling =
        -round_tap(row, owed, extent.length, 1 / scale, reinterpret_cast<Level*>(stored));
    std::memcpy(stored + extent.length * sizeof(Level), &cancelling, sizeof cancelling);
    owed = row;
  }
  return scale;
}

float largest_size(Out taps, Extent extent) {
  const Bounds bounds = kernels_for()->find_bounds({taps.first, taps.step}, extent);
  return std::max(bounds.high, -bounds.low);
}

// In these two, `scratch` has room for all the taps, and may not be the weights.
float round_mixed(In weights, Extent extent, float* scratch, std::byte* stored) {
  constexpr float kMostSteps = 126.99F;  // With what is owed, a weight still rounds to at most 127.
  const Out taps = {scratch, round_up(extent.length, kPixelUnit)};
  arrange_taps<4>(weights, extent, taps);
  extent.length = taps.step;
  for (float* row = scratch; row < scratch + extent.rows * taps.step; row += taps.step) {
    for (int64_t i = 0; i < extent.length; i += kMixedChannels) {
      mix_set(row + i, std::min<int64_t>(kMixedChannels, extent.length - i));
    }
  }
  return round_taps<int8_t>(kPixel8, taps, extent, largest_size(taps, extent) / kMostSteps, stored);
}

// The sizes of a tap's levels sum to so little that no pixel's product with them overflows.
float round_shorts(In weights, Extent extent, float* scratch, std::byte* stored) {
  constexpr float kMostSteps = 32766;
  const Out taps = {scratch, round_up(extent.length, kPixelUnit)};
  arrange_taps<2>(weights, extent, taps);
  extent.length = taps.step;
  // Rounding may add a step to each level.
  const float share = 1.001F / static_cast<float>(INT32_MAX / kHighestShortLevel - extent.length);
  float scale = largest_size(taps, extent) / kMostSteps;
  for (float* row = scratch; row < scratch + extent.rows * taps.step; row += taps.step) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t c = 0; c < extent.length; ++c) sum += std::abs(row[c]) * share;
    scale = std::max(scale, sum);
  }
  return round_taps<int16_t>(kPixel16, taps, extent, scale, stored);
}

}  // namespace

constinit const Format kPixel8 = {.name = "pixel8",
                                  .numbers = Numbers::kInt8,
                                  .bits = 8,
                                  .by_pixels = &Kernels::to_pixels8,
                                  .tiles = &Kernels::pixels8,
                                  .round = round_mixed,
                                  .restore = nullptr,
                                  .pack = pack_levels,
                                  .unpack = unpack_levels};

constinit const Format kPixel16 = {.name = "pixel16",
                                   .numbers = Numbers::kInt8,
                                   .bits = 16,
                                   .by_pixels = &Kernels::to_pixels16,
                                   .tiles = &Kernels::pixels16,
                                   .round = round_shorts,
                                   .restore = nullptr,
                                   .pack = pack_words,
                                   .unpack = unpack_words};

}  // namespace ndt::kernel
