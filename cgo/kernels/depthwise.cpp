// Convolutions whose groups each lie inside a vector, a line of the output at a time.

#include "cgo/kernels/bands.h"
#include "cgo/kernels/convolution.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

class Depthwise final : public Convolution {
 public:
  Depthwise(const Filters& f, const Sliding& s)
      : sliding_(s),
        group_(f.inputs),
        line_floats_(group_ * s.size[1] * kernels_.lanes),
        weights_(divide_up(f.outputs, kernels_.lanes) * s.size[0] * line_floats_),
        bias_(f.outputs) {
    const int64_t lanes = kernels_.lanes,
                  size = divide_up(f.outputs, lanes) * s.size[0] * line_floats_;
    std::fill_n(weights_.get(), size, 0);
    const float* next = f.weights;
    for (int64_t c = 0; c < f.outputs; ++c) {
      bias_.get()[c] = f.bias ? f.bias[c] : 0;
      for (int64_t y = 0; y < s.size[0]; ++y) {
        float* line = weights_.get() + (c / lanes * s.size[0] + y) * line_floats_ + c % lanes;
        for (int64_t x = 0; x < s.size[1]; ++x) {
          for (int64_t i = 0; i < group_; ++i) line[(i * s.size[1] + x) * lanes] = *next++;
        }
      }
    }
    has_denormals_ = any_denormal(weights_.get(), size) || any_denormal(bias_.get(), f.outputs);
  }

  void run(const Convolving& job) const override {
    const Images& out = job.out;
    const int64_t height = job.lines.size(), lines = out.count * height;
    if (lines == 0) return;
    const int64_t vectors = divide_up(out.channels, kernels_.lanes);
    const int64_t line_cycles =
        out.width * out.channels * (8 + group_ * sliding_.size[0] * sliding_.size[1]) / 16;
    const int64_t threads = threads_for(lines * line_cycles, 1);
    const LinePieces cut = cut_lines(lines, out.width, vectors, threads);
    const int64_t pieces = cut.across * cut.by_channels;
    parallel(lines * pieces, line_cycles / pieces, [&](int64_t begin, int64_t end) {
      flushing_if(has_denormals_, [&] {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t line = i / pieces, piece = i % pieces;
          const Range eights =
              Range{0, divide_up(out.width, 8)}.part(piece / cut.by_channels, cut.across);
          run_line(job, line / height, job.lines.begin + line % height,
                   {8 * eights.begin, std::min(out.width, 8 * eights.end)},
                   Range{0, vectors}.part(piece % cut.by_channels, cut.by_channels));
        }
      });
    });
  }

 private:
  // Without a stride, the pixels that lie a dilation apart make a line that has no dilation.
  void run_line(const Convolving& job, int64_t image, int64_t y, Range pixels,
                Range vectors) const {
    const int64_t channel = vectors.begin * kernels_.lanes;
    const int64_t channels = std::min(job.out.channels, vectors.end * kernels_.lanes) - channel;
    const Images in = job.in.some_channels(channel, channels),
                 out = job.out.some_channels(channel, channels),
                 residual = job.residual.some_channels(channel, channels);
    const int64_t vector_floats = sliding_.size[0] * line_floats_;
    const Range down = sliding_.taps(0, {y, y + 1}, in.height);
    const int64_t gap = sliding_.stride[1] == 1 ? sliding_.dilation[1] : 1;
    for (int64_t x = pixels.begin; x < std::min(pixels.end, pixels.begin + gap); ++x) {
      const int64_t start = sliding_.place(1, x), first = (start % gap + gap) % gap;
      kernels_.depthwise(
          {.in = {in.at(image, sliding_.place(0, y, down.begin), first), down.size(),
                  divide_up(in.width - first, gap), sliding_.dilation[0] * in.line_step,
                  gap * in.pixel_step},
           .size = sliding_.size[1],
           .stride = sliding_.stride[1],
           .padding = (first - start) / gap,
           .dilation = sliding_.dilation[1] / gap,
           .channels = out.channels,
           .group = group_,
           .weights = {weights_.get() + vectors.begin * vector_floats + down.begin * line_floats_,
                       vector_floats},
           .bias = bias_.get() + channel,
           .residual = {residual.data ? residual.at(image, y, x) : nullptr,
                        gap * residual.pixel_step},
           .activation = job.activation,
           .out = {out.at(image, y, x), gap * out.pixel_step},
           .width = divide_up(pixels.end - x, gap)});
    }
  }

  const Kernels& kernels_ = *kernels_for();
  const Sliding sliding_;
  const int64_t group_, line_floats_;
  const Buffer<float> weights_, bias_;
  bool has_denormals_;
};

}  // namespace

std::unique_ptr<Convolution> depthwise_convolution(const Filters& filters, const Sliding& sliding) {
  return std::make_unique<Depthwise>(filters, sliding);
}

}  // namespace ndt::kernel
