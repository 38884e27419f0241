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
  Activation activation = {};           // none, or a clamp from below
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

struct DirectConvolution : Convolution {
  virtual void run_boxes(const Convolving& job, std::span<const Box> outputs) const = 0;
};

// In any format but float32, all the groups together have at most kMostPixelChannels inputs.
std::unique_ptr<DirectConvolution> direct_convolution(const Format& format, const Filters& filters,
                                                      int64_t groups, const Sliding& sliding);
// The same for one group. The matrix is float32, with a column for each output and a tap for each
// pixel of the window.
std::unique_ptr<DirectConvolution> direct_convolution(Matrix weights, const Sliding& sliding);

// For few inputs, in one group and a format by pixels, without dilation. Each window is rounded as
// one pixel, so it has at most kMostPixelChannels numbers.
std::unique_ptr<Convolution> unfolded_convolution(const Format& format, Filters filters,
                                                  const Sliding& sliding);

// For 3 x 3 weights, without stride or dilation. A tile's side is 2 or 4. The format is float32,
// or else one by pixels with up to so many inputs.
inline constexpr int64_t kMostRoundedTerm = 1024;
std::unique_ptr<Convolution> winograd_convolution(const Format& format, const Filters& filters,
                                                  int side, Pair padding);

// For groups that have as many outputs as inputs: a power of 2 that fits in a vector.
std::unique_ptr<Convolution> depthwise_convolution(const Filters& filters, const Sliding& sliding);

// For a window that is no smaller than its stride, without dilation.
std::unique_ptr<Convolution> transposed_convolution(const Format& format, const Filters& filters,
                                                    const Sliding& sliding);

}  // namespace ndt::kernel
