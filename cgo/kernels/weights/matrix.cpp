// Packing weights and rows for products.

#include "cgo/kernels/weights/matrix.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace ndt::kernel {
namespace {

using FourFloats = float __attribute__((vector_size(16)));
using FourInts = int32_t __attribute__((vector_size(16)));

// Writes up to a group of weights as one. If there is a scale, they are its levels already.
void to_group(const float* weights, int64_t count, const float* given, Word* out) {
  FourFloats values[kGroupValues / 4] = {}, most = {}, poison = {};
  std::memcpy(values, weights, count * sizeof(float));
  for (const FourFloats v : values) {
    const auto size = reinterpret_cast<FourFloats>(reinterpret_cast<FourInts>(v) & 0x7fffffff);
    most = size > most ? size : most;
    poison += v - v;  // It becomes NaN if a weight is not finite.
  }
  float scale = std::max({most[0], most[1], most[2], most[3]}) / 127;
  scale = given
              ? *given
              : (std::isnormal(scale) ? scale : 0) + poison[0] + poison[1] + poison[2] + poison[3];
  const float inverse = given ? 1 : std::isnormal(scale) ? 1 / scale : 0;

  // Adding this rounds a number to a whole one, which the sum's low bits then hold.
  constexpr float kRounder = 0x1.8p23F;
  FourFloats sum = {};
  for (int i = 0; i < kGroupLevelWords; ++i) {
    const FourFloats rounded = values[i] * inverse + kRounder;
    const auto levels = reinterpret_cast<FourInts>(rounded) & 0xff;
    const int32_t word = levels[0] | levels[1] << 8 | levels[2] << 16 | levels[3] << 24;
    std::memcpy(out + i, &word, sizeof word);
    sum += rounded - kRounder;
  }
  out[kGroupLevelWords] = scale;
  out[kGroupLevelWords + 1] = (sum[0] + sum[1] + sum[2] + sum[3]) * scale;
}

float from_half(Precision precision, uint32_t half) {
  if (precision == Precision::kHalvesBFloat16) return std::bit_cast<float>(half << 16);
  const uint32_t size = half & 0x7fff;
  const float value = size < 0x400    ? static_cast<float>(size) * 0x1p-24F
                      : size < 0x7c00 ? std::bit_cast<float>((size << 13) + (112 << 23))
                                      : std::bit_cast<float>(size << 13 | 0x7f800000);
  return half & 0x8000 ? -value : value;
}

// Sets one panel, by way of memory that holds it in float32.
void set_narrow(const Panels& panel, const float* weights, int64_t channels, float* scratch) {
  const int64_t width = panel.width(0);
  const int64_t depth = arithmetic_of(panel.precision) == Precision::kInt8
                            ? round_up(channels, kGroupValues)
                            : channels;
  if (panel.columns < width || channels < depth) std::fill_n(scratch, width * depth, 0);
  panel.kernels->transpose({weights, channels}, {channels, panel.columns}, {scratch, width});
  panel.narrow(scratch, width * depth, panel.words);
}

using EightHalves = uint16_t __attribute__((vector_size(16)));

// Transposes a square of 8 by 8, by interleaving its two halves three times.
void transpose_halves(const uint16_t* from, int64_t from_step, uint16_t* to, int64_t to_step) {
  EightHalves rows[8], next[8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) std::memcpy(&rows[i], from + i * from_step, sizeof rows[i]);
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      next[2 * i] = __builtin_shuffle(rows[i], rows[i + 4], EightHalves{0, 8, 1, 9, 2, 10, 3, 11});
      next[2 * i + 1] =
          __builtin_shuffle(rows[i], rows[i + 4], EightHalves{4, 12, 5, 13, 6, 14, 7, 15});
    }
    std::memcpy(rows, next, sizeof rows);
  }
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) std::memcpy(to + i * to_step, &rows[i], sizeof rows[i]);
}

// Sets one panel of halves, without widening them.
void set_panel(const Panels& panel, const uint16_t* weights) {
  const int64_t width = panel.width(0), depth = panel.depth;
  if (panel.columns < width) std::fill_n(panel.words, panel.size(), 0);
  auto* out = reinterpret_cast<uint16_t*>(panel.words);
  const int64_t square_columns = panel.columns / 8 * 8, square_depth = depth / 8 * 8;
  for (int64_t k = 0; k < square_depth; k += 8) {
    for (int64_t column = 0; column < square_columns; column += 8) {
      transpose_halves(weights + column * depth + k, depth, out + k * width + column, width);
    }
  }
  for (int64_t column = 0; column < panel.columns; ++column) {
    for (int64_t k = column < square_columns ? square_depth : 0; k < depth; ++k) {
      std::memcpy(out + k * width + column, weights + column * depth + k, sizeof *out);
    }
  }
}

// A float16 is never so small that float32 has it as a denormal.
bool any_denormal_bfloat16(const uint16_t* values, int64_t count) {
  uint16_t found = 0;
#pragma omp simd reduction(| : found)
  for (int64_t i = 0; i < count; ++i) found |= (values[i] & 0x7f80) == 0 ? values[i] : 0;
  return (found & 0x7fff) != 0;
}

void set_wide(const Panels& panel, const float* weights, int64_t taps, int64_t channels,
              const float* scales, float* scratch) {
  if (panel.precision == Precision::kFloat32) return panel.fill_columns({weights, panel.depth});
  if (panel.precision == Precision::kBFloat16) {
    to_words(panel.precision, {weights, channels}, {panel.columns * taps, channels}, nullptr,
             scratch);
  } else {
    Word* out = scratch;
    for (int64_t tap = 0; tap < panel.columns * taps; ++tap) {
      for (int64_t i = 0; i < channels; i += kGroupValues, out += kGroupWords) {
        to_group(weights + tap * channels + i, std::min<int64_t>(kGroupValues, channels - i),
                 scales ? scales + tap / taps : nullptr, out);
      }
    }
  }
  panel.fill_columns({scratch, panel.depth});
}

}  // namespace

bool any_denormal(const float* values, int64_t count) {
  FourInts found = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    FourInts bits;
    std::memcpy(&bits, values + i, sizeof bits);
    found |= ((bits & 0x7f800000) == 0) & bits;
  }
  const auto denormal = [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; };
  return ((found[0] | found[1] | found[2] | found[3]) & 0x7fffffff) != 0 ||
         std::any_of(values + i, values + count, denormal);
}

void to_words(Precision precision, In values, Extent extent, const Quantization* given, Word* out) {
  precision = arithmetic_of(precision);
  const Kernels& kernels = *kernels_for(precision);
  if (precision == Precision::kInt8) return kernels.to_groups(values, extent, given, out);
  const int64_t words = words_for(precision, extent.length);
  if (values.step == extent.length && extent.rows > 1 &&
      words_for(precision, 2 * extent.length) == 2 * words) {
    return to_words(precision, values, {1, extent.rows * extent.length}, given, out);
  }
  if (precision == Precision::kFloat32) return kernels.activate({}, values, extent, {out, words});
  for (int64_t r = 0; r < extent.rows; ++r, out += words) {
    out[words - 1] = 0;
    kernels.to_bfloat16(values.first + r * values.step, extent.length,
                        reinterpret_cast<uint16_t*>(out));
  }
}

Panels Panels::some_columns(Range range) const {
  const int64_t end = std::min(columns, round_up(range.end, kernels->panel_width));
  return {precision, end - range.begin, depth, panel(range.begin), nullptr, has_denormals, kernels};
}

void Panels::fill_columns(In from) const {
  for (int64_t first = 0; first < columns; first += kernels->panel_width) {
    const int64_t step = width(first), used = std::min(step, columns - first);
    if (used < step) std::fill_n(panel(first), step * depth, 0);
    kernels->transpose({from.first + first * from.step, from.step}, {depth, used},
                       {panel(first), step});
  }
}

void Panels::fill_depths(In from) const {
  for (int64_t first = 0; first < columns; first += kernels->panel_width) {
    const int64_t step = width(first), used = std::min(step, columns - first);
    if (used < step) std::fill_n(panel(first), step * depth, 0);
    kernels->activate({}, {from.first + first, from.step}, {depth, used}, {panel(first), step});
  }
}

void Panels::copy_column(int64_t column, int64_t count, float* to) const {
  const int64_t lane = column % kernels->panel_width, step = width(column - lane);
  const Word* from = panel(column - lane);
  if (precision == Precision::kFloat32) {
    for (int64_t k = 0; k < count; ++k) to[k] = from[k * step + lane];
  } else if (arithmetic_of(precision) == Precision::kFloat32) {
    using Half [[gnu::may_alias]] = uint16_t;
    for (int64_t k = 0; k < count; ++k)
      to[k] = from_half(precision, reinterpret_cast<const Half*>(from)[k * step + lane]);
  } else {
    const int64_t level_words = weight_words(precision, kGroupWords) - 1;
    for (int64_t k = 0; k < count; ++k) {
      const Word* block = from + k / kGroupValues * (level_words + 1) * step + lane;
      const int64_t word = k % kGroupValues / 4;
      const auto byte = [&](int64_t in) {
        return reinterpret_cast<const int8_t*>(block + in * step)[k % 4];
      };
      const int level = precision == Precision::kBlocks8
                            ? byte(word)
                            : kFourBitLevels[byte(word / 2) >> word % 2 * 4 & 15];
      to[k] = static_cast<float>(level) * block[level_words * step];
    }
  }
}

Matrix::Matrix(Precision precision, int64_t columns, int64_t depth, const float* given,
               Lifetime lifetime)
    : Panels{precision, columns, depth}, words_(size(), lifetime), bias_(given ? columns : 0) {
  words = words_.get();
  if (!given) return;
  bias = bias_.get();
  has_denormals = any_denormal(given, columns);
  std::copy_n(given, columns, bias_.get());
}

void Matrix::set(Range some, const float* weights, int64_t taps, int64_t channels,
                 const float* scales) {
  const int64_t width = kernels->panel_width;
  const Buffer<float> scratch(precision == Precision::kFloat32
                                  ? 0
                                  : width * std::max(depth, round_up(channels, kGroupValues)));
  for (int64_t first = 0; first < some.size(); first += width, weights += width * taps * channels) {
    const Panels panel = some_columns({some.begin + first, some.begin + first + 1});
    has_denormals = has_denormals || any_denormal(weights, panel.columns * taps * channels);
    if (is_narrow(precision)) {
      set_narrow(panel, weights, channels, scratch.get());
    } else {
      set_wide(panel, weights, taps, channels, scales ? scales + first : nullptr, scratch.get());
    }
  }
}

void Matrix::set_halves(Range some, const uint16_t* weights) {
  for (int64_t first = some.begin; first < some.end; first += kernels->panel_width) {
    const Panels panel = some_columns({first, first + 1});
    const uint16_t* own = weights + (first - some.begin) * depth;
    if (precision == Precision::kHalvesBFloat16) {
      has_denormals = has_denormals || any_denormal_bfloat16(own, panel.columns * depth);
    }
    set_panel(panel, own);
  }
}

Matrix pack(Precision precision, const float* weights, const float* bias, int64_t columns,
            int64_t taps, int64_t channels, const float* scales, Lifetime lifetime) {
  Matrix m(precision, columns, taps * words_for(precision, channels), bias, lifetime);
  m.set({0, columns}, weights, taps, channels, scales);
  return m;
}

}  // namespace ndt::kernel
