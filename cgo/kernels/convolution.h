// Convolutions. Arguments are trusted here: cgo/layers checks them.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {

// What a direct convolution does to its input as it reads it: activation(in * gain + shift).
struct Prelude {
  In gain = {};  // a row for each image; with none, there is no such step
  const float* shift = nullptr;
  Activation activation = {};
  const Quantization* steps = nullptr;  // that the values lie on, for the format kInt8
};

// out = activation(convolution of in + residual). `residual` may have no data.
struct Convolving {
  Images in, out, residual = {};
  Activation activation = {};
  Prelude prelude = {};
  // Direct and depthwise convolutions can give just some lines. They then touch only those, and
  // the input that those read.
  Range lines = {0, out.height};
};

struct Convolution {
  virtual ~Convolution() = default;
  virtual void run(const Convolving& job) const = 0;
  // Whether `residual` may be `out` itself.
  virtual bool works_in_place() const { return true; }
};

// The weights of a convolution, of shape [outputs, height, width, inputs]. `bias` may be null.
struct Filters {
  const float *weights, *bias;
  int64_t outputs, inputs;        // The inputs are those of one group.
  const float* scales = nullptr;  // one for each output, if the weights are 8-bit levels already
};

// In any format but float32, all the groups together have at most kMostPixelChannels inputs.
std::unique_ptr<Convolution> direct_convolution(const Format& format, const Filters& filters,
                                                int64_t groups, const Sliding& sliding);
// Runs such a convolution once, for only some boxes of the output. Each group's matrix is float32,
// with a column for each output and a tap for each pixel of the window.
void convolve_boxes(std::vector<Matrix> groups, const Sliding& sliding, const Convolving& job,
                    std::span<const Box> boxes);

// For 3 x 3 weights in float32, without stride or dilation. A tile's side is 2 or 4.
std::unique_ptr<Convolution> winograd_convolution(const Matrix& weights, int side, Pair padding);

// For groups that have as many outputs as inputs: a power of 2 that fits in a vector.
std::unique_ptr<Convolution> depthwise_convolution(const Filters& filters, const Sliding& sliding);

// For a window that is no smaller than its stride, without dilation.
std::unique_ptr<Convolution> transposed_convolution(const Format& format, const Filters& filters,
                                                    const Sliding& sliding);

}  // namespace ndt::kernel
