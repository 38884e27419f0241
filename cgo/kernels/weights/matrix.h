// The operands of matrix products, in the form that tiles read.

#pragma once

#include "cgo/kernels/images.h"

namespace ndt::kernel {

// How many words some values take in a row.
constexpr int64_t words_for(Precision precision, int64_t values) {
  if (arithmetic_of(precision) == Precision::kInt8)
    return divide_up(values, kGroupValues) * kGroupWords;
  return precision == Precision::kBFloat16 ? divide_up(values, 2) : values;
}

// Writes rows of float32 as the words of a precision, end to end. For kInt8, the steps may be
// `given`.
void to_words(Precision precision, In values, Extent extent, const Quantization* given, Word* out);

// The right-hand side of a product, in panels of columns that a tile reads straight through.
// It does not own its memory.
struct Panels {
  Precision precision;
  int64_t columns, depth;  // the depth is in a row's words
  Word* words = nullptr;
  const float* bias = nullptr;
  bool has_denormals = false;
  const Kernels* kernels = kernels_for(precision);

  int64_t size() const { return weight_words(precision, round_up(columns, unit()) * depth); }
  // The last panel may be narrower than the rest, but is still made of whole units.
  int64_t unit() const { return is_narrow(precision) ? kernels->panel_width : kernels->lanes; }
  int64_t width(int64_t first_column) const {
    return std::min(kernels->panel_width, (columns - first_column + unit() - 1) & -unit());
  }
  Word* panel(int64_t first_column) const {
    return words + weight_words(precision, first_column * depth);
  }
  // The whole panels that hold some columns, which start at a panel's first. They have no bias.
  Panels some_columns(Range range) const;

  // These set the weights from a row of words for each column, or for each depth. They are not for
  // narrow precisions.
  void fill_columns(In from) const;
  void fill_depths(In from) const;

  // Gives the first weights of a column as float32. It is for that and the narrow precisions.
  void copy_column(int64_t column, int64_t count, float* to) const;
  void narrow(const float* in, int64_t count, Word* out) const {
    kernels->narrow[static_cast<int>(precision) - (kPrecisions - kNarrowPrecisions)](in, count,
                                                                                     out);
  }
};

// Panels with memory of their own. The bias is copied, and the weights start unset.
class Matrix : public Panels {
 public:
  Matrix(Precision precision, int64_t columns, int64_t depth, const float* bias, Lifetime lifetime);

  // Sets some columns, which start at a panel's first, from weights of shape [columns, taps,
  // channels]. Each tap is padded to whole words; a narrow precision has one tap. With `scales`,
  // one for each column, the weights are 8-bit levels already.
  void set(Range some, const float* weights, int64_t taps, int64_t channels,
           const float* scales = nullptr);
  // The same, for a precision that keeps halves, from weights that are such halves already.
  void set_halves(Range some, const uint16_t* weights);

 private:
  Buffer<float> words_, bias_;
};

// Returns a matrix with all its columns set.
Matrix pack(Precision precision, const float* weights, const float* bias, int64_t columns,
            int64_t taps, int64_t channels, const float* scales = nullptr,
            Lifetime lifetime = Lifetime::kModel);

bool any_denormal(const float* values, int64_t count);

// Calls work(), with denormal numbers taken for zero if `flush`. An x86 core takes about 100 times
// as long to multiply one.
template <class Work>
void flushing_if(bool flush, Work work) {
  if (!flush) return work();
  kernels_for()->without_denormals([](void* with) { (*static_cast<Work*>(with))(); }, &work);
}

}  // namespace ndt::kernel
