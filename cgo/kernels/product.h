// Matrix products with a packed right-hand side. Arguments are trusted here: cgo/layers checks
// them.

#pragma once

#include <optional>
#include <span>

#include "cgo/kernels/host.h"
#include "cgo/kernels/table.h"

namespace ndt::kernel {

// The right-hand side of a product, in panels of columns that a tile reads straight through.
struct Matrix {
  // The bias starts as zeros, and the weights unset.
  Matrix(Precision precision, int64_t columns, int64_t depth);

  // Sets the weights from words: that of column c at depth k is from[c * column_step + k * step].
  void fill(const Word* from, int64_t column_step, int64_t step);
  void copy_column(int64_t column, Word* to) const;

  Precision precision;
  const Kernels* kernels;
  int64_t columns, depth;  // the depth is in words
  Buffer<float> panels, bias;
  Buffer<float> scales;  // for kInt8, as are the sums
  Buffer<int32_t> sums;
};

// Packs weights of shape [columns, taps, channels]. Each tap is padded to whole words.
Matrix pack(Precision precision, const float* weights, const float* bias, int64_t columns,
            int64_t taps, int64_t channels);

// Packs weights of shape [columns, taps, channels] that are 8-bit already, with a scale for each
// column.
Matrix pack_int8(const int8_t* weights, const float* scales, const float* bias, int64_t columns,
                 int64_t taps, int64_t channels);

// Packs weights of shape [columns, depth] that have any strides.
Matrix pack_float32(const float* weights, const float* bias, int64_t columns, int64_t depth,
                    int64_t column_step, int64_t step);

inline constexpr int64_t kOneRun[] = {0};

// The left-hand side of a product. Its rows may be the windows of a convolution: they then lie
// `width` to a line and `height` lines to an image, and each is read in several runs.
struct Rows {
  const Word* first;
  int64_t count, step;
  int64_t width = count, line_step = 0, height = 1, image_step = 0;
  std::span<const int64_t> runs = kOneRun;
  const Quantization* quantization = nullptr;
};

// out = activation(rows x matrix + bias + residual). `residual` may be null, or `out` itself.
struct Product {
  const Matrix* matrix;
  Rows rows;
  float* out;
  int64_t out_stride = matrix->columns;
  const float* residual = nullptr;
  Activation activation = {};
  // To leave out the matrix's last columns (in whole panels), or the end of a single run.
  int64_t columns = matrix->columns, depth = matrix->depth;
};

// Computes products of as many rows each, sharing the work among the call's threads.
// A row's result depends neither on the other rows nor on the number of threads.
void multiply(std::span<const Product> products);

// Writes float32 values as the words of a precision, and fills the last word with zeros.
// `quantization` is for kInt8 alone.
void to_words(Precision precision, const float* values, int64_t count, Quantization quantization,
              Word* out);

// Holds rows of float32 in the form that a precision multiplies. For kInt8, each row gets steps of
// its own unless they are `given`.
class ConvertedRows {
 public:
  ConvertedRows(Precision precision, const float* values, int64_t count, int64_t length,
                std::optional<Quantization> given = {});
  Rows rows;

 private:
  Buffer<float> words_;
  Buffer<Quantization> quantization_;
};

}  // namespace ndt::kernel
