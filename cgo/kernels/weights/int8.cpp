// Weights as signed 8-bit levels, with one scale for each column. A convolution's are plain, and a
// linear layer's are rotated and have one tap.

#include <cmath>
#include <cstring>

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {
namespace {

float round_within(Bounds bounds, In weights, Extent extent, std::byte* stored) {
  const float exact = std::max(bounds.high, -bounds.low) / 127;
  const float scale = std::fpclassify(exact) == FP_SUBNORMAL ? 0 : exact;
  kernels_for()->to_levels(weights, extent, {scale, 0},
                           {reinterpret_cast<Word*>(stored), kInt8.row_words(extent.length)});
  return scale;
}

float round_plain(In weights, Extent extent, float*, std::byte* stored) {
  return round_within(kernels_for()->find_bounds(weights, extent), weights, extent, stored);
}

float round_rotated(In weights, Extent extent, float* scratch, std::byte* stored) {
  const Bounds bounds = kernels_for()->rotate(weights.first, extent.length, scratch);
  return round_within(bounds, {scratch}, {1, 4 * kRotated8.row_words(extent.length)}, stored);
}

void restore_plain(const std::byte* stored, int64_t count, float scale, float* out) {
  const auto* levels = reinterpret_cast<const int8_t*>(stored);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(levels[i]) * scale;
}

void restore_rotated(const std::byte* stored, int64_t count, float scale, float* out) {
  const int64_t padded = 4 * kRotated8.row_words(count);
  restore_plain(stored, padded, scale, out);
  unrotate(out, padded);
}

// Calls visit(k, address) for each word of a column. A side of them lie together, so each vector of
// columns fills a vector in that many lines of the panel.
template <class Visit>
void each_word(const Panels& panel, int64_t column, Visit visit) {
  const int64_t side = panel.tiles().side, lanes = panel.kernels->lanes, width = panel.width(0);
  const int64_t place = column % lanes * side;
  Word* const first = panel.words + place / lanes * width + column / lanes * lanes + place % lanes;
  for (int64_t k = 0; k < panel.depth; k += side) {
    for (int64_t i = 0; i < side; ++i) visit(k + i, first + k * width + i);
  }
}

}  // namespace

void pack_levels(StoredColumns stored, const Panels& panel) {
  if (panel.tiles().side == 1) return pack_words(stored, panel);
  for (int64_t column = 0; column < panel.columns; ++column, stored.first += stored.step) {
    each_word(panel, column, [&](int64_t k, Word* word) {
      std::memcpy(word, stored.first + k * sizeof(Word), sizeof(Word));
    });
  }
}

void unpack_levels(const Panels& panel, int64_t column, std::byte* stored) {
  each_word(panel, column, [&](int64_t k, const Word* word) {
    std::memcpy(stored + k * sizeof(Word), word, sizeof(Word));
  });
}

constinit const Format kInt8 = {.name = "int8",
                                .numbers = Numbers::kInt8,
                                .bits = 8,
                                .tiles = &Kernels::int8,
                                .round = round_plain,
                                .restore = restore_plain,
                                .pack = pack_levels,
                                .unpack = unpack_levels};

constinit const Format kRotated8 = {.name = "rotated8",
                                    .numbers = Numbers::kInt8,
                                    .bits = 8,
                                    .rotates = true,
                                    .tiles = &Kernels::int8,
                                    .round = round_rotated,
                                    .restore = restore_rotated,
                                    .pack = pack_levels,
                                    .unpack = unpack_levels};

}  // namespace ndt::kernel
