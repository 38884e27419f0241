// Rotated weights in five bits each, with one scale for each column. The rotation makes them
// bell-shaped, so fixed levels suit them all, and a scale needs no search. A column has one tap.

#include "cgo/kernels/weights/five_bits.h"

#include <cmath>
#include <cstring>

#include "cgo/kernels/weights/format.h"

namespace ndt::kernel {
namespace {

// These have one size on every CPU, so that sums are taken in one order.
using Floats = float __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));
using Bytes = int8_t __attribute__((vector_size(16)));

constexpr float kLargest = kFiveBitSizes[15];

// The deviation of the bell curve that has the same mean fourth power. Where some blocks of the
// rotation are wider than others, it leans to those, as the least error does.
float deviation(const float* weights, int64_t count, float peak) {
  const float unit = 1 / peak;
  Floats sums[4] = {};
  for (int64_t i = 0; i < count; i += 16) {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      Floats x;
      std::memcpy(&x, weights + i + 4 * v, sizeof x);
      x *= unit;
      x *= x;
      sums[v] += x * x;
    }
  }
  const Floats sum = sums[0] + sums[1] + sums[2] + sums[3];
  const float mean = (sum[0] + sum[1] + sum[2] + sum[3]) / static_cast<float>(count);
  return peak * std::sqrt(std::sqrt(mean / 3));
}

float choose_scale(const float* weights, int64_t count, Bounds bounds) {
  const float peak = std::max(bounds.high, -bounds.low);
  if (!(peak >= 0x1p-118F)) return peak * 0;  // The scale would be denormal, or it is NaN.
  constexpr float kFurthest = 1.25F * kLargest;
  return std::max(deviation(weights, count, peak) / kFiveBitDeviation, peak / kFurthest);
}

Words nearest_places(Bytes levels) {
  const Bytes sizes = levels < 0 ? -levels : levels;
  Bytes places = {};
#pragma GCC unroll 15
  for (int i = 1; i < 16; ++i) {
    places -= sizes > static_cast<int8_t>((kFiveBitSizes[i - 1] + kFiveBitSizes[i]) / 2);
  }
  return reinterpret_cast<Words>(places);
}

void write_block(const Bytes (&levels)[2], std::byte* block) {
  const Words a = nearest_places(levels[0]), b = nearest_places(levels[1]);
  const Words places =
      __builtin_shuffle(a, b, Words{0, 2, 4, 6}) | __builtin_shuffle(a, b, Words{1, 3, 5, 7}) << 4;
  std::memcpy(block, &places, sizeof places);

  constexpr Words kBits = Words{1, 2, 4, 8} * 0x01010101;
  const Words bits = (reinterpret_cast<Words>(levels[0] < 0) & kBits) |
                     (reinterpret_cast<Words>(levels[1] < 0) & kBits << 4);
  const uint32_t signs = bits[0] | bits[1] | bits[2] | bits[3];
  std::memcpy(block + kSignWord * sizeof(Word), &signs, sizeof signs);
}

float round(In weights, Extent extent, float* scratch, std::byte* stored) {
  const Kernels& kernels = *kernels_for();
  const int64_t count = round_up(extent.length, kBlockValues);
  const Bounds bounds = kernels.rotate(weights.first, extent.length, scratch);
  const float scale = choose_scale(scratch, count, bounds);
  kernels.activate({Activation::kClamp, -kLargest * scale, kLargest * scale}, {scratch}, {1, count},
                   {scratch});
  kernels.to_levels({scratch}, {1, count}, {scale, 0}, {scratch});
  for (int64_t i = 0; i < count; i += kBlockValues, stored += kBlockWords * sizeof(Word)) {
    Bytes levels[2];
    std::memcpy(levels, scratch + i / 4, sizeof levels);
    write_block(levels, stored);
  }
  return scale;
}

void restore(const std::byte* stored, int64_t count, float scale, float* out) {
  count = round_up(count, kBlockValues);
  for (int64_t first = 0; first < count; first += kBlockValues) {
    const auto* block = reinterpret_cast<const uint8_t*>(stored) + first / 8 * kBlockWords;
    for (int i = 0; i < kBlockValues; ++i) {
      const int size = kFiveBitSizes[block[i / 8 * 4 + i % 4] >> (i & 4) & 15];
      const int sign = 1 - 2 * (block[kSignWord * 4 + i % 4] >> i / 4 & 1);
      out[first + i] = static_cast<float>(sign * size) * scale;
    }
  }
  unrotate(out, count);
}

}  // namespace

constinit const Format kRotated5 = {.name = "rotated5",
                                    .numbers = Numbers::kInt8,
                                    .bits = 5,
                                    .rotates = true,
                                    .tiles = &Kernels::five_bits,
                                    .widen = &Kernels::widen_five_bits,
                                    .round = round,
                                    .restore = restore,
                                    .pack = pack_words,
                                    .unpack = unpack_words};

}  // namespace ndt::kernel
