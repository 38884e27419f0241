// Weights that keep the 16 bits that their file has, and are multiplied in float32. That suits
// products of few rows, which wait for memory. A column has one tap.

#include <cstring>

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {
namespace {

using Half [[gnu::may_alias]] = uint16_t;
using EightHalves = uint16_t __attribute__((vector_size(16)));

template <Halves Kernels::* Kind>
float round(In weights, Extent extent, float*, std::byte* stored) {
  (kernels_for()->*Kind).narrow(weights.first, extent.length, reinterpret_cast<Half*>(stored));
  return 1;
}

template <Halves Kernels::* Kind>
void restore(const std::byte* stored, int64_t count, float, float* out) {
  (kernels_for()->*Kind).widen(reinterpret_cast<const Half*>(stored), count, out);
}

// A float16 is never so small that float32 has it as a denormal.
bool has_denormal_bfloat16(const std::byte* stored, int64_t count) {
  const auto* values = reinterpret_cast<const Half*>(stored);
  uint16_t found = 0;
#pragma omp simd reduction(| : found)
  for (int64_t i = 0; i < count; ++i) found |= (values[i] & 0x7f80) == 0 ? values[i] : 0;
  return (found & 0x7fff) != 0;
}

// Transposes a square of 8 by 8, by interleaving its two halves three times.
void transpose_square(const Half* from, int64_t from_step, Half* to, int64_t to_step) {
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

void pack(StoredColumns stored, const Panels& panel) {
  const int64_t width = panel.width(0), depth = panel.depth, step = stored.step / 2;
  const auto* weights = reinterpret_cast<const Half*>(stored.first);
  auto* out = reinterpret_cast<Half*>(panel.words);
  const int64_t square_columns = panel.columns / 8 * 8, square_depth = depth / 8 * 8;
  for (int64_t k = 0; k < square_depth; k += 8) {
    for (int64_t column = 0; column < square_columns; column += 8) {
      transpose_square(weights + column * step + k, step, out + k * width + column, width);
    }
  }
  for (int64_t column = 0; column < panel.columns; ++column) {
    for (int64_t k = column < square_columns ? square_depth : 0; k < depth; ++k) {
      out[k * width + column] = weights[column * step + k];
    }
  }
}

void unpack(const Panels& panel, int64_t column, std::byte* stored) {
  const Half* from = reinterpret_cast<const Half*>(panel.words) + column;
  for (int64_t k = 0, width = panel.width(0); k < panel.depth; ++k) {
    reinterpret_cast<Half*>(stored)[k] = from[k * width];
  }
}

}  // namespace

constinit const Format kBFloat16Halves = {.name = "bfloat16_halves",
                                          .numbers = Numbers::kFloat32,
                                          .bits = 16,
                                          .tiles = &Kernels::bfloat16_halves,
                                          .round = round<&Kernels::as_bfloat16>,
                                          .restore = restore<&Kernels::as_bfloat16>,
                                          .has_denormals = has_denormal_bfloat16,
                                          .pack = pack,
                                          .unpack = unpack};

constinit const Format kFloat16Halves = {.name = "float16_halves",
                                         .numbers = Numbers::kFloat32,
                                         .bits = 16,
                                         .tiles = &Kernels::float16_halves,
                                         .round = round<&Kernels::as_float16>,
                                         .restore = restore<&Kernels::as_float16>,
                                         .pack = pack,
                                         .unpack = unpack};

}  // namespace ndt::kernel
