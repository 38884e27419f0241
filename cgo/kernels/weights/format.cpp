// The list of formats, and what several of them share.

#include "cgo/kernels/weights/format.h"

#include <cstring>

#include "cgo/kernels/weights/matrix.h"
#include "cgo/kernels/weights/rotation.h"

namespace ndt::kernel {

const Format* format_named(std::string_view name) {
  for (const Format* format : {&kFloat32, &kBFloat16, &kBFloat16Halves, &kFloat16Halves, &kInt8,
                               &kRotated8, &kRotated5, &kPixel8, &kPixel16}) {
    if (format->name == name) return format;
  }
  return nullptr;
}

int64_t Format::row_words(int64_t values) const {
  if (numbers == Numbers::kFloat32) return values;
  const int64_t side = (kernels_for(numbers)->*tiles).side;
  if (by_pixels) return round_up(values, kPixelUnit) / values_in_word() + side;
  return round_up(values, rotates ? kSmallestRotation : side * values_in_word()) / values_in_word();
}

void pack_words(StoredColumns stored, const Panels& panel) {
  panel.kernels->transpose({reinterpret_cast<const Word*>(stored.first), stored.step / 4},
                           {panel.format->words(panel.depth), panel.columns},
                           {panel.words, panel.width(0)});
}

void unpack_words(const Panels& panel, int64_t column, std::byte* stored) {
  const int64_t width = panel.width(0);
  for (int64_t k = 0, count = panel.format->words(panel.depth); k < count; ++k) {
    std::memcpy(stored + k * sizeof(Word), panel.words + k * width + column, sizeof(Word));
  }
}

// The sums and differences are their own inverse. So this cancels the signs that a rotation starts
// with, and applies them after it.
void unrotate(float* values, int64_t count) {
  const auto apply_signs = [&] {
    for (int64_t first = 0, size = kLargestRotation; first < count; first += size) {
      while (size > count - first) size /= 2;
#pragma omp simd
      for (int64_t i = 0; i < size; ++i) values[first + i] *= kRotationSigns.of[i];
    }
  };
  apply_signs();
  kernels_for()->rotate(values, count, values);
  apply_signs();
}

}  // namespace ndt::kernel
