// Padding and converting the input of a direct convolution.

#include "cgo/kernels/pixels.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "cgo/kernels/rows.h"
#include "cgo/kernels/threads.h"
#include "cgo/kernels/weights/rotation.h"

namespace ndt::kernel {
namespace {

// How much each channel counts for the output that needs it most: its largest weight there, as a
// share of that output's largest.
std::vector<float> importances(In weights, int64_t outputs, Extent each) {
  std::vector<float> found(each.length);
  for (int64_t output = 0; output < outputs; ++output) {
    const In own = {weights.first + output * each.rows * weights.step, weights.step};
    const Bounds bounds = kernels_for()->find_bounds(own, each);
    const float largest = std::max(bounds.high, -bounds.low), inverse = 1 / largest;
    for (int64_t tap = 0; std::isnormal(largest) && tap < each.rows; ++tap) {
      const float* const row = own.first + tap * own.step;
      float* const most = found.data();
#pragma omp simd
      for (int64_t c = 0; c < each.length; ++c) {
        const float share = std::abs(row[c]) * inverse;
        most[c] = share > most[c] ? share : most[c];
      }
    }
  }
  return found;
}

float median_of_used(std::vector<float> values) {
  std::erase(values, 0.F);
  if (values.empty()) return 1;
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

// Copies what each of some windows has of one line, which may lie in the padding.
void copy_taps(const Images& in, const Sliding& s, int64_t image, int64_t y, Range windows,
               Out out) {
  const auto is_inside = [&](int64_t x) {
    return s.place(1, x) >= 0 && s.place(1, x, s.size[1] - 1) < in.width;
  };
  const bool exists = y >= 0 && y < in.height;
  for (int64_t x = windows.begin, count; x < windows.end;
       x += count, out.first += count * out.step) {
    const Range taps = exists ? s.taps(1, {x, x + 1}, in.width) : Range{0, 0};
    count = taps.size() == s.size[1] ? windows.end - x : 1;
    while (count > 1 && !is_inside(x + count - 1)) --count;
    if (taps.size() < s.size[1]) std::fill_n(out.first, s.size[1] * in.channels, 0);
    const int64_t joined = in.pixel_step == in.channels ? taps.size() : 1;
    for (int64_t tap = taps.begin; tap < taps.end; tap += joined) {
      kernels_for()->activate(
          {}, {in.at(image, y, s.place(1, x, tap)), s.stride[1] * in.pixel_step},
          {count, joined * in.channels}, {out.first + tap * in.channels, out.step});
    }
  }
}

}  // namespace

PixelConverter::PixelConverter(const Format& format, int64_t groups, int64_t group_channels,
                               std::optional<Sliding> unfolding)
    : format_(format),
      groups_(groups),
      group_channels_(group_channels),
      group_words_(format.row_words(group_channels)),
      unfolding_(unfolding) {}

// A channel whose weights are far smaller than the rest either has huge values or hardly counts,
// and one whose weights are far larger is the other way about. Moving the excess from one side to
// the other keeps the products, and stops either from taking all the levels.
void PixelConverter::balance(In weights, int64_t outputs, int64_t taps, float* balanced) {
  constexpr float kUsualSpread = 2;
  std::vector<float> factors = importances(weights, outputs, {taps, group_channels_});
  const float median = median_of_used(factors);
  for (int64_t c = 0; c < group_channels_; ++c) {
    const float excess =
        factors[c] / std::clamp(factors[c], median / kUsualSpread, median * kUsualSpread);
    // Mixing both sides multiplies their product by the size of a set. The two sides of a half
    // set share what it lacks, so that its levels are as fine as the others'.
    const int64_t left =
        round_up(group_channels_, kPixelUnit) - c / kMixedChannels * kMixedChannels;
    const float set = format_.bits > 8 ? 1 : std::min<float>(left, kMixedChannels);
    const float gain = excess * kRotationSigns.of[c % kLargestRotation] / std::sqrt(set);
    gains_.push_back(gain);
    factors[c] = std::isnormal(gain) ? 1 / (gain * set) : 0;
  }
  gains_.resize(round_up(std::ssize(gains_), kMixedChannels));
  kernels_for()->affine(weights, factors.data(), nullptr, {}, {outputs * taps, group_channels_},
                        {balanced, group_channels_});
}

Images PixelConverter::gather(const Convolving& job, const Box& box, Word* scratch) const {
  const Images copy = {scratch, box[0].size(), box[1].size(), box[2].size(), words()};
  if (unfolding_) return unfold(job.in, box, copy);
  // Short lines that need no padding are converted as one.
  if (const Images in = job.in.part(box);
      box[1].size() > 1 && box[1].begin >= 0 && box[1].end <= job.in.height && box[2].begin == 0 &&
      box[2].end == job.in.width && in.line_step == in.width * in.pixel_step) {
    Convolving joined = job;
    joined.in.width *= std::exchange(joined.in.height, 1);
    gather(joined, {box[0], {0, 1}, {box[1].begin * in.width, box[1].end * in.width}}, scratch);
    return copy;
  }
  const int64_t cycles = job.in.channels / (format_.by_pixels ? 2 : 4) + 1;
  parallel(copy.pixels(), cycles, [&](int64_t begin, int64_t end) {
    int64_t line = begin / copy.width;
    for (int64_t x = begin % copy.width, count; begin < end; begin += count, x = 0, ++line) {
      count = std::min(copy.width - x, end - begin);
      gather_line(job, box[0].begin + line / copy.height, box[1].begin + line % copy.height,
                  {box[2].begin + x, box[2].begin + x + count}, copy.at(0, line, x));
    }
  });
  return copy;
}

void PixelConverter::gather_line(const Convolving& job, int64_t image, int64_t y, Range pixels,
                                 Word* to) const {
  const Images& in = job.in;
  const int zero = &format_ == &kInt8 ? static_cast<int>(job.prelude.steps->zero) : 0;
  const auto pad = [&](Word* first, int64_t count) {
    if (count > 0) std::memset(first, zero, count * words() * sizeof(Word));
  };
  const Range inside = {std::max<int64_t>(pixels.begin, 0), std::min(pixels.end, in.width)};
  if (y < 0 || y >= in.height || inside.size() <= 0) return pad(to, pixels.size());
  pad(to, inside.begin - pixels.begin);
  to += (inside.begin - pixels.begin) * words();
  convert(job.prelude, image, {in.at(image, y, inside.begin), in.pixel_step}, inside.size(), to);
  pad(to + inside.size() * words(), pixels.end - inside.end);
}

// The lines of a column of windows are copied end to end. Each window is then a piece of that.
Images PixelConverter::unfold(const Images& in, const Box& box, const Images& copy) const {
  constexpr int64_t kMostColumns = 16;
  const Sliding& s = *unfolding_;
  const int64_t line = s.size[1] * in.channels, room = kMostPixelChannels / kMostColumns;
  const int64_t most_lines =
      1 + std::max<int64_t>(0, room - group_channels_) / (s.stride[0] * line);
  const int64_t step = std::max(room, group_channels_), most_columns = kMostPixelChannels / step;
  const int64_t down = divide_up(copy.height, most_lines),
                across = divide_up(copy.width, most_columns);
  const int64_t tasks = copy.count * down * across;
  parallel(tasks, copy.pixels() / tasks * group_channels_ / 2, [&](int64_t begin, int64_t end) {
    alignas(64) float columns[kMostPixelChannels];
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i / across / down;
      const Range lines = box[1].part(i / across % down, down),
                  pixels = box[2].part(i % across, across);
      const int64_t top = s.place(0, lines.begin);
      for (int64_t y = top; y <= s.place(0, lines.end - 1, s.size[0] - 1); ++y) {
        copy_taps(in, s, box[0].begin + image, y, pixels, {columns + (y - top) * line, step});
      }
      for (int64_t y = lines.begin; y < lines.end; ++y) {
        round(0, {}, {columns + (s.place(0, y) - top) * line, step}, pixels.size(),
              {copy.at(image, y - box[1].begin, pixels.begin - box[2].begin), words()});
      }
    }
  });
  return copy;
}

void PixelConverter::convert(const Prelude& p, int64_t image, In from, int64_t pixels,
                             Word* to) const {
  const float* const gain = p.gain.first ? p.gain.first + image * p.gain.step : nullptr;
  if (format_.by_pixels) {
    for (int64_t g = 0, c = 0; g < groups_; ++g, c += group_channels_) {
      const Gains own = {nullptr, gain ? gain + c : nullptr, p.shift ? p.shift + c : nullptr,
                         p.activation.kind == Activation::kClamp ? p.activation.low : -INFINITY};
      round(g, own, {from.first + c, from.step}, pixels, {to + g * group_words_, words()});
    }
    return;
  }
  const int64_t channels = groups_ * group_channels_;
  const Quantization steps = p.steps ? *p.steps : Quantization{};
  if (!gain) return to_words(format_, from, {pixels, channels}, steps, to);
  const auto apply = [&](int64_t first, int64_t count, float* out) {
    kernels_for()->affine({from.first + first * from.step, from.step}, gain, p.shift, p.activation,
                          {count, channels}, {out, channels});
  };
  if (&format_ == &kFloat32) return apply(0, pixels, to);
  // Other formats go through float32, in pieces that stay in the first-level cache.
  alignas(64) float piece[kMostPixelChannels];
  const int64_t most = std::max<int64_t>(1, kMostPixelChannels / 2 / channels);
  for (int64_t x = 0; x < pixels; x += most) {
    const int64_t count = std::min(most, pixels - x);
    apply(x, count, piece);
    to_words(format_, {piece, channels}, {count, channels}, steps, to + x * words());
  }
}

void PixelConverter::round(int64_t group, Gains gains, In from, int64_t pixels, Out to) const {
  gains.last = &gains_[group * round_up(group_channels_, kMixedChannels)];
  (kernels_for(format_.numbers)->*format_.by_pixels)(from, {pixels, group_channels_}, gains, to);
}

}  // namespace ndt::kernel
