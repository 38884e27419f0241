// Padding and converting the input of a direct convolution.

#include "cgo/kernels/pixels.h"

#include <cmath>
#include <cstring>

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

}  // namespace

PixelConverter::PixelConverter(const Format& format, int64_t groups, int64_t group_channels)
    : format_(format),
      groups_(groups),
      group_channels_(group_channels),
      group_words_(format.row_words(group_channels)) {}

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
    const float gain = excess * kRotationSigns.of[c % kLargestRotation];
    // Mixing both sides multiplies their product by the size of a block.
    gains_.push_back(gain / kMixedChannels);
    factors[c] = std::isnormal(gain) ? 1 / gain : 0;
  }
  gains_.resize(round_up(std::ssize(gains_), kMixedChannels));
  kernels_for()->affine(weights, factors.data(), nullptr, {}, {outputs * taps, group_channels_},
                        {balanced, group_channels_});
}

Images PixelConverter::gather(const Convolving& job, const Box& box, Word* scratch) const {
  const Images copy = {scratch, box[0].size(), box[1].size(), box[2].size(), words()};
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

void PixelConverter::convert(const Prelude& p, int64_t image, In from, int64_t pixels,
                             Word* to) const {
  if (!p.gain.first) return convert_plain(from, pixels, p.steps, to);
  const int64_t channels = groups_ * group_channels_;
  const auto apply = [&](int64_t first, int64_t count, float* out) {
    kernels_for()->affine({from.first + first * from.step, from.step},
                          p.gain.first + image * p.gain.step, p.shift, p.activation,
                          {count, channels}, {out, channels});
  };
  if (&format_ == &kFloat32) return apply(0, pixels, to);
  // Other formats go through float32, in pieces that stay in the first-level cache.
  alignas(64) float piece[kMostPixelChannels];
  const int64_t most = std::max<int64_t>(1, kMostPixelChannels / 2 / channels);
  for (int64_t x = 0; x < pixels; x += most) {
    const int64_t count = std::min(most, pixels - x);
    apply(x, count, piece);
    convert_plain({piece, channels}, count, p.steps, to + x * words());
  }
}

void PixelConverter::convert_plain(In from, int64_t pixels, const Quantization* steps,
                                   Word* to) const {
  if (!format_.by_pixels) {
    return to_words(format_, from, {pixels, groups_ * group_channels_},
                    steps ? *steps : Quantization{}, to);
  }
  const auto round = kernels_for(Numbers::kInt8)->round_pixels;
  for (int64_t g = 0; g < groups_; ++g) {
    round({from.first + g * group_channels_, from.step}, {pixels, group_channels_},
          &gains_[g * round_up(group_channels_, kMixedChannels)], {to + g * group_words_, words()});
  }
}

}  // namespace ndt::kernel
