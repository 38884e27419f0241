// A transposed convolution as several direct ones. The outputs that lie a whole number of strides
// apart meet the same taps, so each such phase is a convolution with a smaller window and no
// stride.

#include "cgo/kernels/convolution.h"

namespace ndt::kernel {
namespace {

class Transposed final : public Convolution {
 public:
  Transposed(const Format& format, const Filters& f, const Sliding& s) : stride_(s.stride) {
    for (int64_t i = 0; i < stride_[0] * stride_[1]; ++i) {
      const Pair phase = {i / stride_[1], i % stride_[1]};
      Sliding own = {{}, {1, 1}, {}, {1, 1}};
      Pair last;  // The taps are met in reverse, from this one.
      for (int axis = 0; axis < 2; ++axis) {
        const int64_t shifted = phase[axis] + s.padding[axis], first = shifted % stride_[axis];
        own.size[axis] = divide_up(s.size[axis] - first, stride_[axis]);
        own.padding[axis] = own.size[axis] - 1 - shifted / stride_[axis];
        last[axis] = first + (own.size[axis] - 1) * stride_[axis];
      }
      const int64_t taps = own.size[0] * own.size[1];
      const Buffer<float> weights(f.outputs * taps * f.inputs);
      for (int64_t j = 0; j < f.outputs * taps; ++j) {
        const int64_t y = last[0] - j % taps / own.size[1] * stride_[0];
        const int64_t x = last[1] - j % own.size[1] * stride_[1];
        std::copy_n(f.weights + ((j / taps * s.size[0] + y) * s.size[1] + x) * f.inputs, f.inputs,
                    weights.get() + j * f.inputs);
      }
      phases_.push_back(
          direct_convolution(format, {weights.get(), f.bias, f.outputs, f.inputs}, 1, own));
    }
  }

  void run(const Convolving& job) const override {
    for (int64_t i = 0; i < std::ssize(phases_); ++i) {
      const Pair phase = {i / stride_[1], i % stride_[1]};
      phases_[i]->run({job.in, job.out.every(stride_, phase), job.residual.every(stride_, phase),
                       job.activation});
    }
  }

 private:
  const Pair stride_;
  std::vector<std::unique_ptr<Convolution>> phases_;
};

}  // namespace

std::unique_ptr<Convolution> transposed_convolution(const Format& format, const Filters& filters,
                                                    const Sliding& sliding) {
  return std::make_unique<Transposed>(format, filters, sliding);
}

}  // namespace ndt::kernel
