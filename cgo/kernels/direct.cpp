// A convolution as a matrix product whose rows are the windows, read where they lie. An input that
// needs padding or converting is copied first, in bands that stay in the cache.

#include "cgo/kernels/bands.h"
#include "cgo/kernels/convolution.h"
#include "cgo/kernels/pixels.h"
#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

class Direct final : public DirectConvolution {
 public:
  Direct(std::vector<Matrix> groups, PixelConverter converter, const Sliding& sliding)
      : groups_(std::move(groups)),
        converter_(std::move(converter)),
        sliding_(sliding),
        format_(*groups_[0].format),
        tap_words_(converter_.group_words()) {
    for (int axis = 0; axis < 2; ++axis) {
      if (sliding.size[axis] > 1 || sliding.padding[axis] != 0) continue;
      std::swap(gaps_[axis], sliding_.stride[axis]);
    }
  }

  void run_boxes(const Convolving& job, std::span<const Box> outputs) const override {
    for (const Box& box : outputs) run_zone(job, box);
  }

  void run(const Convolving& given) const override {
    if (given.out.pixels() == 0) return;
    Convolving job = given;
    job.in = given.in.every(gaps_);
    for (const Range lines : zones(0, job.in.height, job.out.height)) {
      for (const Range pixels : zones(1, job.in.width, job.out.width)) {
        run_zone(job, {Range{0, job.out.count}, lines, pixels});
      }
    }
  }

 private:
  using Taps = std::array<Range, 2>;

  // What corrects for the steps' zero is summed over all the taps, so the padding must be too.
  bool meets_every_tap() const { return &format_ == &kInt8; }

  // With a wide dilation, many taps fall on the padding. This cuts an axis of the output wherever
  // one enters or leaves the image, so that each part can skip those.
  std::vector<Range> zones(int axis, int64_t inputs, int64_t outputs) const {
    const int64_t dilation = sliding_.dilation[axis];
    if (meets_every_tap() || dilation < 4 || 8 * dilation < inputs) return {{0, outputs}};
    std::vector<Range> found;
    Range last = {-1, -1};
    for (int64_t i = 0; i < outputs; ++i) {
      const Range taps = sliding_.taps(axis, {i, i + 1}, inputs);
      if (taps.begin != last.begin || taps.end != last.end) found.push_back({i, i});
      ++found.back().end;
      last = taps;
    }
    return found;
  }

  // The inputs that some outputs read. They may reach into the padding.
  Box reach(const Box& outputs, const Taps& taps) const {
    const auto along = [&](int axis) {
      return Range{sliding_.place(axis, outputs[1 + axis].begin, taps[axis].begin),
                   sliding_.place(axis, outputs[1 + axis].end - 1, taps[axis].end - 1) + 1};
    };
    return {outputs[0], along(0), along(1)};
  }

  bool reads_in_place(const Convolving& job, const Box& inputs) const {
    return &format_ == &kFloat32 && !job.prelude.gain.first && inputs[1].begin >= 0 &&
           inputs[1].end <= job.in.height && inputs[2].begin >= 0 && inputs[2].end <= job.in.width;
  }

  void run_zone(const Convolving& job, Box zone) const {
    Taps taps = {sliding_.taps(0, zone[1], job.in.height), sliding_.taps(1, zone[2], job.in.width)};
    for (Range& some : taps) some.end = std::max(some.end, some.begin + 1);  // The bias needs one.
    if (meets_every_tap()) taps = {Range{0, sliding_.size[0]}, {0, sliding_.size[1]}};
    // The taps decide the order of the sums, so they do not depend on the job's lines.
    zone[1] = {std::max(zone[1].begin, job.lines.begin), std::min(zone[1].end, job.lines.end)};
    if (zone[1].size() <= 0) return;
    const Box inputs = reach(zone, taps);
    if (reads_in_place(job, inputs)) return convolve(job, job.in.part(inputs), zone, taps);

    const Bands bands = cut_bands(zone, volume(inputs) * converter_.words(), thread_count());
    int64_t most = 0;
    for (const Box& band : bands.boxes) most = std::max(most, volume(reach(band, taps)));
    const int64_t count = std::ssize(bands.boxes);
    const int64_t cycles = volume(zone) / count * groups_[0].size() * std::ssize(groups_) / 32;
    parallel(count, bands.apart ? cycles : 0, most * converter_.words(),
             [&](int64_t begin, int64_t end, float* scratch) {
               for (const Box& band : std::span(bands.boxes).subspan(begin, end - begin)) {
                 convolve(job, converter_.gather(job, reach(band, taps), scratch), band, taps);
               }
             });
  }

  // `source` starts at the first tap of the first output.
  void convolve(const Convolving& job, const Images& source, const Box& outputs,
                const Taps& taps) const {
    const auto& [size, stride, padding, dilation] = sliding_;
    // Where the taps of a line lie side by side, they are one run.
    const bool joins = !format_.by_pixels && dilation[1] * source.pixel_step == tap_words_;
    const int64_t joined = joins ? taps[1].size() : 1;
    std::vector<Run> runs;
    runs.reserve(taps[0].size() * taps[1].size());
    for (int64_t y = 0; y < taps[0].size(); ++y) {
      for (int64_t x = 0; x < taps[1].size(); x += joined) {
        runs.push_back({source.at(0, y * dilation[0], x * dilation[1]) - source.data,
                        ((taps[0].begin + y) * size[1] + taps[1].begin + x) * tap_words_});
      }
    }
    const Images out = job.out.part(outputs), residual = job.residual.part(outputs);
    const Images windows = {source.data,
                            out.count,
                            out.height,
                            out.width,
                            source.channels,
                            stride[1] * source.pixel_step,
                            stride[0] * source.line_step,
                            source.image_step};
    const Images steps = &format_ == &kInt8 ? same_steps(*job.prelude.steps, out) : Images{};
    std::vector<Product> products;
    products.reserve(groups_.size());
    for (const Matrix& m : groups_) {
      const int64_t g = std::ssize(products);
      products.push_back({m, windows.some_channels(g * tap_words_, tap_words_),
                          out.some_channels(g * m.columns, m.columns),
                          residual.some_channels(g * m.columns, m.columns), job.activation, runs,
                          joined * tap_words_, steps});
    }
    multiply(products);
  }

  const std::vector<Matrix> groups_;
  const PixelConverter converter_;
  // Where a window has one tap, the input is thinned by the stride, so the rest is not converted.
  Sliding sliding_;
  Pair gaps_ = {1, 1};
  const Format& format_;
  const int64_t tap_words_;  // of one group
};

std::unique_ptr<Direct> make_direct(const Format& format, const Filters& f, int64_t groups,
                                    const Sliding& sliding, std::optional<Sliding> unfolding) {
  const int64_t taps = sliding.size[0] * sliding.size[1], columns = f.outputs / groups;
  PixelConverter converter(format, groups, f.inputs, unfolding);
  const Buffer<float> balanced(format.by_pixels ? columns * taps * f.inputs : 0);
  std::vector<Matrix> matrices;
  for (int64_t first = 0; first < f.outputs; first += columns) {
    const float* weights = f.weights + first * taps * f.inputs;
    if (format.by_pixels) {
      converter.balance({weights, f.inputs}, columns, taps, balanced.get());
      weights = balanced.get();
    }
    matrices.push_back(
        pack(format, {&kFloat32, weights, taps, f.inputs, f.scales ? f.scales + first : nullptr},
             columns, f.bias ? f.bias + first : nullptr));
  }
  return std::make_unique<Direct>(std::move(matrices), std::move(converter), sliding);
}

}  // namespace

std::unique_ptr<DirectConvolution> direct_convolution(const Format& format, const Filters& filters,
                                                      int64_t groups, const Sliding& sliding) {
  return make_direct(format, filters, groups, sliding, {});
}

std::unique_ptr<Convolution> unfolded_convolution(const Format& format, Filters filters,
                                                  const Sliding& sliding) {
  filters.inputs *= sliding.size[0] * sliding.size[1];
  return make_direct(format, filters, 1, {{1, 1}, {1, 1}, {0, 0}, {1, 1}}, sliding);
}

std::unique_ptr<DirectConvolution> direct_convolution(Matrix weights, const Sliding& sliding) {
  const PixelConverter converter(kFloat32, 1, weights.depth / sliding.size[0] / sliding.size[1]);
  std::vector<Matrix> group;
  group.push_back(std::move(weights));
  return std::make_unique<Direct>(std::move(group), converter, sliding);
}

}  // namespace ndt::kernel
