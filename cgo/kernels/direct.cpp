// A convolution as a matrix product whose rows are the windows, read where they lie. An input that
// needs padding or converting is copied first, in bands that stay in the cache.

#include <cstring>
#include <numeric>

#include "cgo/kernels/convolution.h"
#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

int64_t volume(const Box& box) { return box[0].size() * box[1].size() * box[2].size(); }

// Cuts a box into about so many parts, along its outermost axes.
void cut(Box box, int64_t parts, int axis, std::vector<Box>& out) {
  if (parts == 1 || axis == 3) return out.push_back(box);
  const Range whole = box[axis];
  const int64_t here = std::min(parts, whole.size());
  for (int64_t i = 0; i < here; ++i) {
    box[axis] = whole.part(i, here);
    cut(box, divide_up(parts, here), axis + 1, out);
  }
}

class Direct final : public Convolution {
 public:
  Direct(std::vector<Matrix> groups, const Sliding& sliding)
      : groups_(std::move(groups)),
        sliding_(sliding),
        format_(*groups_[0].format),
        tap_words_(groups_[0].depth / (sliding.size[0] * sliding.size[1])),
        pixel_words_(tap_words_ * std::ssize(groups_)) {}

  void run(const Convolving& job, std::span<const Box> boxes) const {
    for (const Box& box : boxes) run_zone(job, box, {});
  }

  void run(const Convolving& job) const override {
    if (job.out.pixels() == 0) return;
    const std::vector<Quantization> steps = find_steps(job);
    for (const Range lines : zones(0, job.in.height, job.out.height)) {
      for (const Range pixels : zones(1, job.in.width, job.out.width)) {
        run_zone(job, {Range{0, job.out.count}, lines, pixels}, steps);
      }
    }
  }

 private:
  using Taps = std::array<Range, 2>;
  using Steps = std::span<const Quantization>;  // for each image, if the rows are 8-bit

  std::vector<Quantization> find_steps(const Convolving& job) const {
    if (!format_.has_scales()) return {};
    const Images& in = job.in;
    if (const Quantization* given = job.prelude.steps) return std::vector(in.count, *given);
    std::vector<Bounds> lines(in.count * in.height);
    parallel(std::ssize(lines), in.width * in.channels / 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t image = i / in.height;
        each_piece(job, image, {in.at(image, i % in.height), in.pixel_step}, in.width,
                   [&](In piece, Extent extent, int64_t, int64_t) {
                     lines[i] = joined(lines[i], kernels_for()->find_bounds(piece, extent));
                   });
      }
    });
    std::vector<Quantization> steps;
    for (auto line = lines.begin(); std::ssize(steps) < in.count; line += in.height) {
      steps.push_back(steps_for(std::reduce(line, line + in.height, Bounds{}, joined)));
    }
    return steps;
  }

  // With a wide dilation, many taps fall on the padding. This cuts an axis of the output wherever
  // one enters or leaves the image, so that each part can skip those.
  std::vector<Range> zones(int axis, int64_t inputs, int64_t outputs) const {
    const int64_t dilation = sliding_.dilation[axis];
    if (format_.has_scales() || dilation < 4 || 8 * dilation < inputs) return {{0, outputs}};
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

  void run_zone(Convolving job, const Box& zone, Steps steps) const {
    Taps taps = {sliding_.taps(0, zone[1], job.in.height), sliding_.taps(1, zone[2], job.in.width)};
    for (Range& some : taps) some.end = std::max(some.end, some.begin + 1);  // The bias needs one.
    if (format_.has_scales()) taps = {Range{0, sliding_.size[0]}, {0, sliding_.size[1]}};
    const Box inputs = reach(zone, taps);
    if (reads_in_place(job, inputs)) return convolve(job, job.in.part(inputs), zone, taps, steps);

    // Each band fetches the weights again, so it must have enough pixels to repay that.
    constexpr int64_t kBandWords = 32768, kFewestPixels = 120;
    const int64_t pixels = volume(zone), threads = thread_count();
    int64_t count = std::clamp<int64_t>(pixels / kFewestPixels, 1,
                                        divide_up(volume(inputs) * pixel_words_, kBandWords));
    if (pixels >= threads * kFewestPixels) count = round_up(count, threads);
    std::vector<Box> bands;
    cut(zone, count, 0, bands);
    int64_t words = 0;
    for (const Box& band : bands) words = std::max(words, volume(reach(band, taps)) * pixel_words_);

    count = std::ssize(bands);
    const int64_t cycles = pixels / count * groups_[0].size() * std::ssize(groups_) / 32;
    parallel(count, if_even(count, cycles), words, [&](int64_t begin, int64_t end, float* scratch) {
      for (int64_t i = begin; i < end; ++i) {
        convolve(job, gather(job, reach(bands[i], taps), steps, scratch), bands[i], taps, steps);
      }
    });
  }

  // Copies a box of the input as words, with zeros for the padding.
  Images gather(const Convolving& job, const Box& box, Steps steps, Word* scratch) const {
    const Images &in = job.in,
                 copy = {scratch, box[0].size(), box[1].size(), box[2].size(), pixel_words_};
    const int64_t left = std::clamp<int64_t>(-box[2].begin, 0, copy.width);
    const int64_t inside =
        std::clamp<int64_t>(in.width - box[2].begin - left, 0, copy.width - left);
    parallel(
        copy.count * copy.height, copy.width * in.channels / 2, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t image = box[0].begin + i / copy.height,
                          y = box[1].begin + i % copy.height;
            Word* to = copy.at(0, i);
            const Quantization own = steps.empty() ? Quantization{} : steps[image];
            const auto clear = [&](Word* first, int64_t pixels) {
              if (pixels <= 0) return;
              std::memset(first, static_cast<int>(own.zero), pixels * pixel_words_ * sizeof(Word));
            };
            if (y < 0 || y >= in.height || inside == 0) {
              clear(to, copy.width);
              continue;
            }
            clear(to, left);
            convert(job, image, {in.at(image, y, box[2].begin + left), in.pixel_step}, inside, own,
                    to + left * pixel_words_);
            clear(to + (left + inside) * pixel_words_, copy.width - left - inside);
          }
        });
    return copy;
  }

  void convert(const Convolving& job, int64_t image, In from, int64_t pixels, Quantization steps,
               Word* to) const {
    const Prelude& p = job.prelude;
    const int64_t channels = job.in.channels;
    if (p.gain.first && &format_ == &kFloat32) {
      return kernels_for()->affine(from, p.gain.first + image * p.gain.step, p.shift, p.activation,
                                   {pixels, channels}, {to, channels});
    }
    each_piece(job, image, from, pixels, [&](In piece, Extent extent, int64_t x, int64_t channel) {
      to_words(format_, piece, extent, steps, to + x * pixel_words_ + format_.row_words(channel));
    });
  }

  // Calls visit(values, extent, first pixel, first channel) for some pixels after the prelude, in
  // pieces of whole words.
  template <class Visit>
  void each_piece(const Convolving& job, int64_t image, In from, int64_t pixels,
                  Visit visit) const {
    const Prelude& p = job.prelude;
    const int64_t channels = job.in.channels;
    if (!p.gain.first) return visit(from, {pixels, channels}, 0, 0);
    const float* gain = p.gain.first + image * p.gain.step;
    constexpr int64_t kPiece = 4096;
    float piece[kPiece];
    for (int64_t x = 0, rows = std::max<int64_t>(1, kPiece / channels); x < pixels; x += rows) {
      for (int64_t c = 0; c < channels; c += kPiece) {
        const Extent extent = {std::min(rows, pixels - x), std::min(kPiece, channels - c)};
        kernels_for()->affine({from.first + x * from.step + c, from.step}, gain + c,
                              p.shift ? p.shift + c : nullptr, p.activation, extent,
                              {piece, extent.length});
        visit({piece, extent.length}, extent, x, c);
      }
    }
  }

  // `source` starts at the first tap of the first output.
  void convolve(const Convolving& job, const Images& source, const Box& outputs, const Taps& taps,
                Steps steps) const {
    const auto& [size, stride, padding, dilation] = sliding_;
    // Where the taps of a line lie side by side, they are one run.
    const int64_t joined = dilation[1] * source.pixel_step == tap_words_ ? taps[1].size() : 1;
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
    std::vector<Product> products;
    products.reserve(groups_.size());
    for (const Matrix& m : groups_) {
      const int64_t g = std::ssize(products);
      products.push_back(
          {m, windows.some_channels(g * tap_words_, tap_words_),
           out.some_channels(g * m.columns, m.columns),
           residual.some_channels(g * m.columns, m.columns), job.activation, runs,
           joined * tap_words_,
           steps.empty() ? Images{} : steps_by_image(&steps[outputs[0].begin], out)});
    }
    multiply(products);
  }

  const std::vector<Matrix> groups_;
  const Sliding sliding_;
  const Format& format_;
  const int64_t tap_words_, pixel_words_;  // of one group, and of all
};

}  // namespace

std::unique_ptr<Convolution> direct_convolution(std::vector<Matrix> groups,
                                                const Sliding& sliding) {
  return std::make_unique<Direct>(std::move(groups), sliding);
}

void convolve_boxes(std::vector<Matrix> groups, const Sliding& sliding, const Convolving& job,
                    std::span<const Box> boxes) {
  Direct(std::move(groups), sliding).run(job, boxes);
}

}  // namespace ndt::kernel
