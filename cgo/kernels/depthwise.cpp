// Convolutions whose groups each lie inside a vector, a patch of the output at a time.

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
        // A piece's lines are numbered in turn, so that a thread gets them together.
        for (int64_t i = begin, count; i < end; i += count) {
          const int64_t line = i % height, piece = i / height % pieces;
          count = std::min({end - i, height - line, kMostLines});
          const Range eights =
              Range{0, divide_up(out.width, 8)}.part(piece / cut.by_channels, cut.across);
          const int64_t image = i / height / pieces, y = job.lines.begin + line;
          run_patch(job,
                    {{{image, image + 1},
                      {y, y + count},
                      {8 * eights.begin, std::min(out.width, 8 * eights.end)}}},
                    Range{0, vectors}.part(piece % cut.by_channels, cut.by_channels));
        }
      });
    });
  }

 private:
  static constexpr int64_t kMostLines = 16;

  // Without a stride, the pixels that lie a dilation apart make lines that have no dilation.
  void run_patch(const Convolving& job, const Box& box, Range vectors) const {
    const int64_t channel = vectors.begin * kernels_.lanes;
    const int64_t channels = std::min(job.out.channels, vectors.end * kernels_.lanes) - channel;
    const auto& [size, stride, padding, dilation] = sliding_;
    const int64_t gap = stride[1] == 1 ? dilation[1] : 1, vector_floats = size[0] * line_floats_;
    const auto window = [&](const Images& of, int64_t x) {
      const Images some = of.some_channels(channel, channels);
      return Window{some.data ? some.data + x * some.pixel_step : nullptr, some.height,
                    divide_up(some.width - x, gap), some.line_step, gap * some.pixel_step};
    };
    const Images in = job.in.part({box[0], {0, job.in.height}, {0, job.in.width}});
    for (int64_t x = 0; x < std::min(box[2].size(), gap); ++x) {
      const int64_t start = sliding_.place(1, box[2].begin + x), first = (start % gap + gap) % gap;
      kernels_.depthwise(
          {.in = window(in, first),
           .down = {size[0], stride[0], -sliding_.place(0, box[1].begin), dilation[0]},
           .across = {size[1], stride[1], (first - start) / gap, dilation[1] / gap},
           .channels = channels,
           .group = group_,
           .weights = {weights_.get() + vectors.begin * vector_floats, vector_floats},
           .bias = bias_.get() + channel,
           .residual = window(job.residual.part(box), x),
           .activation = job.activation,
           .out = window(job.out.part(box), x)});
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
