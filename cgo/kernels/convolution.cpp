// Sliding windows over channels-last images: convolutions and pooling.

#include "cgo/kernels/convolution.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace ndt::kernel {
namespace {

// A matrix product whose rows are the windows, read where they lie in the padded image.
class Direct final : public Convolution {
 public:
  Direct(Matrix matrix, const Sliding& sliding) : matrix_(std::move(matrix)), sliding_(sliding) {}

  void run(const Images& in, const float* residual, Activation activation,
           const Images& out) const override {
    const auto& [size, stride, padding, dilation] = sliding_;
    Images source = in;
    Buffer<float> copy;
    if (matrix_.precision != Precision::kFloat32 || padding != Pair{0, 0}) {
      source.height += 2 * padding[0];
      source.width += 2 * padding[1];
      source.channels = divide_up(in.channels, values_per_word(matrix_.precision));
      copy = Buffer<float>(source.count * source.height * source.width * source.channels);
      source.data = copy.get();
      pad(in, source);
    }

    // Without dilation, a whole line of the window is one run.
    const int64_t pixel = source.channels, line = source.width * pixel;
    std::vector<int64_t> runs;
    for (int64_t y = 0; y < size[0]; ++y) {
      for (int64_t x = 0; x < (dilation[1] == 1 ? 1 : size[1]); ++x) {
        runs.push_back(y * dilation[0] * line + x * dilation[1] * pixel);
      }
    }
    const int64_t count = out.count * out.height * out.width;
    Buffer<Quantization> quantization;
    if (matrix_.precision == Precision::kInt8) {
      quantization = Buffer<Quantization>(count);
      std::fill_n(quantization.get(), count, in.quantization);
    }
    const Rows windows = {.first = source.data,
                          .count = count,
                          .step = stride[1] * pixel,
                          .width = out.width,
                          .line_step = stride[0] * line,
                          .height = out.height,
                          .image_step = source.height * line,
                          .runs = runs,
                          .quantization = quantization.get()};
    const Product product = {&matrix_, windows, out.data, out.channels, residual, activation};
    multiply({&product, 1});
  }

 private:
  // Copies images into the middle of larger ones that are otherwise zero, and converts them to the
  // matrix's precision. `padded` counts its channels in words.
  void pad(const Images& in, const Images& padded) const {
    const int64_t line = padded.width * padded.channels;
    const int64_t margin = sliding_.padding[1] * padded.channels;
    const auto clear = [&](Word* to, int64_t words) {
      std::memset(to, in.quantization.zero, words * sizeof(Word));
    };
    parallel(padded.count * padded.height, line / 2, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Word* to = padded.data + i * line;
        const int64_t y = i % padded.height - sliding_.padding[0];
        if (y < 0 || y >= in.height) {
          clear(to, line);
          continue;
        }
        clear(to, margin);
        clear(to + line - margin, margin);
        convert(in, i / padded.height * in.height + y, to + margin);
      }
    });
  }

  void convert(const Images& in, int64_t line, Word* to) const {
    const float* from = in.data + line * in.width * in.channels;
    // Pixels that do not fill their last word go one by one.
    const int64_t per_word = values_per_word(matrix_.precision);
    const int64_t length = in.channels % per_word == 0 ? in.width * in.channels : in.channels;
    const int64_t words = divide_up(length, per_word);
    for (const float* end = from + in.width * in.channels; from < end;
         from += length, to += words) {
      to_words(matrix_.precision, from, length, in.quantization, to);
    }
  }

  const Matrix matrix_;
  const Sliding sliding_;
};

// The taps of a window, along one axis, that fall inside the image.
struct Taps {
  Taps(const Sliding& s, int axis, int64_t out, int64_t extent) {
    const int64_t start = out * s.stride[axis] - s.padding[axis], step = s.dilation[axis];
    count = s.size[axis];
    if (start < 0) skipped = divide_up(-start, step);
    if (start + (count - 1) * step >= extent) count = divide_up(extent - start, step);
    count = std::max<int64_t>(0, count - skipped);
    first = start + skipped * step;
  }
  int64_t skipped = 0, count, first;
};

// Calls visit(window, taps down, taps across, offset in out) for each output pixel.
template <class Visit>
void slide(const Images& in, const Sliding& s, const Images& out, Visit visit) {
  const int64_t line = in.width * in.channels;
  const int64_t cycles = out.width * out.channels * s.size[0] * s.size[1] / 8;
  parallel(out.count * out.height, cycles, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Taps down(s, 0, i % out.height, in.height);
      const float* first = in.data + (i / out.height * in.height + down.first) * line;
      for (int64_t x = 0; x < out.width; ++x) {
        const Taps across(s, 1, x, in.width);
        const Window window = {first + across.first * in.channels, down.count, across.count,
                               s.dilation[0] * line, s.dilation[1] * in.channels};
        visit(window, down, across, (i * out.width + x) * out.channels);
      }
    }
  });
}

class Depthwise final : public Convolution {
 public:
  Depthwise(const float* weights, const float* bias, int64_t channels, const Sliding& sliding)
      : sliding_(sliding), weights_(channels * sliding.size[0] * sliding.size[1]), bias_(channels) {
    const int64_t taps = sliding.size[0] * sliding.size[1];
    for (int64_t c = 0; c < channels; ++c) {
      bias_.get()[c] = bias ? bias[c] : 0;
      for (int64_t t = 0; t < taps; ++t) weights_.get()[t * channels + c] = weights[c * taps + t];
    }
  }

  void run(const Images& in, const float* residual, Activation activation,
           const Images& out) const override {
    const auto kernel = kernels_for(Precision::kFloat32)->depthwise;
    const int64_t line = sliding_.size[1] * in.channels;
    slide(in, sliding_, out, [&](const Window& window, Taps down, Taps across, int64_t at) {
      const float* weights = weights_.get() + down.skipped * line + across.skipped * in.channels;
      kernel(window, in.channels, weights, line, bias_.get(), residual ? residual + at : nullptr,
             activation, out.data + at);
    });
  }

 private:
  const Sliding sliding_;
  const Buffer<float> weights_, bias_;  // the weights are [height, width, channels]
};

}  // namespace

std::unique_ptr<Convolution> direct_convolution(Matrix matrix, const Sliding& sliding) {
  return std::make_unique<Direct>(std::move(matrix), sliding);
}

std::unique_ptr<Convolution> depthwise_convolution(const float* weights, const float* bias,
                                                   int64_t channels, const Sliding& sliding) {
  return std::make_unique<Depthwise>(weights, bias, channels, sliding);
}

void max_pool(const Images& in, const Sliding& sliding, const Images& out) {
  const auto kernel = kernels_for(Precision::kFloat32)->max_pool;
  slide(in, sliding, out, [&](const Window& window, Taps, Taps, int64_t at) {
    kernel(window, in.channels, out.data + at);
  });
}

}  // namespace ndt::kernel
