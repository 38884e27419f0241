// Converting rows for products.

#include "cgo/kernels/rows.h"

#include <cmath>

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// Short rows are rotated a few at a time, so that none waits for its own bounds and steps.
int64_t rows_together(int64_t words) { return std::clamp<int64_t>(512 / words, 1, 8); }

// `scratch` has room for rows_together() padded rows, and the rows of `out` lie end to end.
void to_rotated_levels(In values, const float* balance, Extent extent, float* scratch, Out out,
                       Quantization* steps) {
  const Kernels& kernels = *kernels_for(Numbers::kInt8);
  const int64_t padded = 4 * out.step, together = rows_together(out.step);
  for (int64_t first = 0; first < extent.rows; first += together) {
    const int64_t count = std::min(together, extent.rows - first);
    Bounds bounds[8];
    for (int64_t r = 0; r < count; ++r) {
      const float* const row = values.first + (first + r) * values.step;
      float* const to = scratch + r * padded;
      bounds[r] = balance ? kernels.rotate_products(row, balance, extent.length, to)
                          : kernels.rotate(row, extent.length, to);
    }
    std::transform(bounds, bounds + count, steps + first, steps_for);
    for (int64_t r = 0; r < count; ++r) {
      kernels.to_levels({scratch + r * padded}, {1, padded}, steps[first + r],
                        {out.first + (first + r) * out.step});
    }
  }
}

}  // namespace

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

ConvertedRows::ConvertedRows(const Panels& weights, const Images& line, const Quantization* given)
    : rows(line) {
  const Format& format = *weights.format;
  if (format.numbers == Numbers::kFloat32) return;
  const int64_t length = line.channels, words = format.row_words(length);
  words_ = Buffer<float>(line.width * (words + 2));
  rows = Images::rows(words_.get(), line.width, words, words);
  auto* const found = reinterpret_cast<Quantization*>(rows.at(1));
  if (format.has_scales()) steps = {rows.at(1), 1, 1, line.width, 2};

  parallel(line.width, length / 2, format.rotates ? 4 * words * rows_together(words) : 0,
           [&](int64_t begin, int64_t end, float* scratch) {
             const In values = {line.at(0, 0, begin), line.pixel_step};
             const Extent extent = {end - begin, length};
             Word* const out = rows.at(0, 0, begin);
             if (format.rotates) {
               return to_rotated_levels(values, weights.balance, extent, scratch, {out, words},
                                        found + begin);
             }
             if (!format.has_scales()) return to_words(format, values, extent, {}, out);
             for (int64_t r = begin; r < end; ++r) {
               const In row = {line.at(0, 0, r)};
               found[r] = given ? *given : steps_for(kernels_for()->find_bounds(row, {1, length}));
               to_words(format, row, {1, length}, found[r], rows.at(0, 0, r));
             }
           });
}

}  // namespace ndt::kernel
