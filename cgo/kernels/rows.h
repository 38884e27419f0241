// The left-hand side of matrix products, in the form that tiles read.

#pragma once

#include "cgo/kernels/images.h"
#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {

// The finest steps whose levels, in a row of this CPU's, cover some bounds. A scale that would be
// denormal is 0, and bounds that are NaN give a scale that is.
Quantization steps_for(Bounds bounds);

// A product's steps, where all its rows share them.
inline Images same_steps(const Quantization& steps, const Images& out) {
  return {const_cast<float*>(&steps.scale), out.count, out.height, out.width, 2, 0};
}

// Writes rows of float32 as the words that a format multiplies, end to end. It does not rotate.
// Only 8-bit levels use the steps.
void to_words(const Format& format, In values, Extent extent, Quantization steps, Word* out);

// Holds rows of float32 in the form that some weights multiply. Each 8-bit row gets the steps that
// cover it, unless they are `given`; the values must then lie on those, and not be for rotating.
class ConvertedRows {
 public:
  ConvertedRows(const Panels& weights, const Images& line, const Quantization* given = nullptr);
  Images rows, steps;

 private:
  Buffer<float> words_;
};

}  // namespace ndt::kernel
