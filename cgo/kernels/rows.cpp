// Converting rows for products.

#include "cgo/kernels/rows.h"

#include <cmath>

#include "cgo/kernels/threads.h"

namespace ndt::kernel {

Quantization steps_for(Bounds bounds) {
  const Kernels& kernels = *kernels_for(Numbers::kInt8);
  const auto lowest = static_cast<float>(kernels.lowest_level);
  // Rounding the zero moves the levels by up to half a step. The margins keep both ends inside.
  const float share = 1.0001F / static_cast<float>(kernels.highest_level - kernels.lowest_level);
  const float scale = bounds.high * share - bounds.low * share;
  if (!std::isnormal(scale)) return {scale * 0, lowest};
  return {scale, lowest + static_cast<float>(static_cast<int>(0.505F - bounds.low / scale))};
}

void to_words(const Format& format, In values, Extent extent, Quantization steps, Word* out) {
  const Kernels& kernels = *kernels_for(format.numbers);
  const int64_t words = format.row_words(extent.length);
  if (values.step == extent.length && extent.rows > 1 &&
      words * format.values_in_word() == extent.length) {
    return to_words(format, values, {1, extent.rows * extent.length}, steps, out);
  }
  switch (format.numbers) {
    case Numbers::kFloat32:
      return kernels.activate({}, values, extent, {out, words});
    case Numbers::kInt8:
      return kernels.to_levels(values, extent, steps, {out, words});
    case Numbers::kBFloat16:
      for (int64_t r = 0; r < extent.rows; ++r, out += words) {
        out[words - 1] = 0;
        kernels.to_bfloat16(values.first + r * values.step, extent.length,
                            reinterpret_cast<uint16_t*>(out));
      }
  }
}

Quantization to_rotated_levels(const float* values, int64_t count, float* scratch, Word* out) {
  const Kernels& kernels = *kernels_for(Numbers::kInt8);
  const Quantization steps = steps_for(kernels.rotate(values, count, scratch));
  kernels.to_levels({scratch}, {1, 4 * kRotated8.row_words(count)}, steps, {out});
  return steps;
}

ConvertedRows::ConvertedRows(const Format& format, const Images& line, const Quantization* given)
    : rows(line) {
  if (format.numbers == Numbers::kFloat32) return;
  const int64_t length = line.channels, words = format.row_words(length);
  words_ = Buffer<float>(line.width * (words + 2));
  rows = Images::rows(words_.get(), line.width, words, words);
  auto* const found = reinterpret_cast<Quantization*>(rows.at(1));
  if (format.has_scales()) steps = {rows.at(1), 1, 1, line.width, 2};

  const auto convert = [&](int64_t r, float* scratch) {
    const In row = {line.at(0, 0, r)};
    if (format.rotates) return to_rotated_levels(row.first, length, scratch, rows.at(0, 0, r));
    const Quantization own =
        given ? *given : steps_for(kernels_for()->find_bounds(row, {1, length}));
    to_words(format, row, {1, length}, own, rows.at(0, 0, r));
    return own;
  };
  parallel(line.width, length / 2, format.rotates ? 4 * words : 0,
           [&](int64_t begin, int64_t end, float* scratch) {
             if (!format.has_scales()) {
               return to_words(format, {line.at(0, 0, begin), line.pixel_step},
                               {end - begin, length}, {}, rows.at(0, 0, begin));
             }
             for (int64_t r = begin; r < end; ++r) found[r] = convert(r, scratch);
           });
}

}  // namespace ndt::kernel
