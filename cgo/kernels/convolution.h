// Convolutions and pooling. Arguments are trusted here: cgo/layers checks them.

#pragma once

#include <array>
#include <memory>

#include "cgo/kernels/product.h"

namespace ndt::kernel {

using Pair = std::array<int64_t, 2>;  // height, width

// A contiguous, channels-last batch.
struct Images {
  float* data;
  int64_t count, height, width, channels;
  Quantization quantization = {};  // the steps that the values lie on, for an 8-bit convolution
};

// How a window slides over an image.
struct Sliding {
  Pair size, stride, padding, dilation;
};

struct Convolution {
  virtual ~Convolution() = default;
  // out = activation(convolution of in + residual). `residual` may be null.
  virtual void run(const Images& in, const float* residual, Activation activation,
                   const Images& out) const = 0;
  // Whether `residual` may be `out` itself.
  virtual bool works_in_place() const { return true; }
};

// The matrix has a column for each output, and a tap for each pixel of the window.
std::unique_ptr<Convolution> direct_convolution(Matrix matrix, const Sliding& sliding);

// The weights of these have the shape [outputs, height, width, inputs]. `bias` may be null.
// For one input to each output.
std::unique_ptr<Convolution> depthwise_convolution(const float* weights, const float* bias,
                                                   int64_t channels, const Sliding& sliding);
// For 3 x 3 weights, without stride or dilation.
std::unique_ptr<Convolution> winograd_convolution(const float* weights, const float* bias,
                                                  int64_t outputs, int64_t inputs, Pair padding);

void max_pool(const Images& in, const Sliding& sliding, const Images& out);

}  // namespace ndt::kernel
