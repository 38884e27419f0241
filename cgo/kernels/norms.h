// Norms and means. Arguments are trusted here: cgo/layers checks them.

#pragma once

#include "cgo/kernels/images.h"

namespace ndt::kernel {

// The gain and the shift have a value for each channel, or are null.
struct Norm {
  const float *gain, *shift;
  float epsilon;
};

// Normalises each row of a line. If it does not centre them, this is RMS norm.
void layer_norm(const Images& line, const Norm& norm, bool centres, const Images& out);

// In these two, each image is one line.
void group_norm(const Images& in, int64_t groups, const Norm& norm, Activation activation,
                const Images& out);
void average(const Images& in, float* out);

}  // namespace ndt::kernel
