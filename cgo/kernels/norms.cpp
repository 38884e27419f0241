// Norms and means.

#include "cgo/kernels/norms.h"

#include <cmath>
#include <numeric>

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// The moments of each channel, in stretches of pixels. A stretch is short, so that it stays in the
// cache for its second pass, and its sums round little.
class Stretches {
 public:
  static constexpr int64_t kPixels = 64;

  Stretches(const Images& in, bool spreads)
      : count(divide_up(in.width, kPixels)), in_(in), moments_(in.count * count * 2 * in.channels) {
    each([&](int64_t image, int64_t index, Range pixels) {
      float* mean = means(image, index);
      kernels_for()->moments({in.at(image, 0, pixels.begin), in.pixel_step},
                             {pixels.size(), in.channels}, mean,
                             spreads ? mean + in.channels : nullptr);
    });
  }

  // Calls visit(image, index, pixels) for each stretch.
  template <class Visit>
  void each(Visit visit) const {
    parallel(in_.count * count, kPixels * in_.channels / 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) visit(i / count, i % count, pixels(i % count));
    });
  }

  Range pixels(int64_t index) const {
    return {index * kPixels, std::min(in_.width, (index + 1) * kPixels)};
  }
  // The sums of squares follow.
  float* means(int64_t image, int64_t index) const {
    return moments_.get() + (image * count + index) * 2 * in_.channels;
  }

  // The mean over an image of value(mean, sum of squares / pixels), for each channel.
  template <class Value>
  void mean_of(int64_t image, Value value, double* out) const {
    std::fill_n(out, in_.channels, 0);
    for (int64_t i = 0; i < count; ++i) {
      const double share = static_cast<double>(pixels(i).size()) / static_cast<double>(in_.width);
      const float* moments = means(image, i);
      for (int64_t c = 0; c < in_.channels; ++c)
        out[c] += share * value(c, moments, pixels(i).size());
    }
  }

  void mean(int64_t image, double* out) const {
    mean_of(image, [](int64_t c, const float* moments, int64_t) { return moments[c]; }, out);
  }

  const int64_t count;

 private:
  const Images& in_;
  const Buffer<float> moments_;
};

// Replaces each value by the mean of its group.
void share_in_groups(double* values, int64_t count, int64_t size) {
  for (double* group = values; group < values + count; group += size) {
    std::fill_n(group, size, std::accumulate(group, group + size, 0.) / static_cast<double>(size));
  }
}

}  // namespace

void layer_norm(const Images& line, const Norm& norm, bool centres, const Images& out) {
  parallel(line.width, 30 + line.channels / 2, [&](int64_t begin, int64_t end) {
    kernels_for()->normalize({line.at(0, 0, begin), line.pixel_step}, centres, norm.epsilon,
                             norm.gain, norm.shift, {end - begin, line.channels},
                             {out.at(0, 0, begin), out.pixel_step});
  });
}

void group_norm(const Images& in, int64_t groups, const Norm& norm, Activation activation,
                const Images& out) {
  const int64_t channels = in.channels;
  const Stretches stretches(in, /*spreads=*/true);
  const Buffer<float> factors(in.count * 2 * channels);
  const Buffer<double> sums(2 * channels);
  double *mean = sums.get(), *variance = mean + channels;
  for (int64_t image = 0; image < in.count; ++image) {
    stretches.mean(image, mean);
    share_in_groups(mean, channels, channels / groups);
    stretches.mean_of(
        image,
        [&](int64_t c, const float* moments, int64_t pixels) {
          const double apart = moments[c] - mean[c];
          return moments[channels + c] * (1 / static_cast<double>(pixels)) + apart * apart;
        },
        variance);
    share_in_groups(variance, channels, channels / groups);
    float *gain = factors.get() + image * 2 * channels, *shift = gain + channels;
    for (int64_t c = 0; c < channels; ++c) {
      gain[c] = static_cast<float>((norm.gain ? norm.gain[c] : 1) /
                                   std::sqrt(variance[c] + norm.epsilon));
      shift[c] = static_cast<float>((norm.shift ? norm.shift[c] : 0) - mean[c] * gain[c]);
    }
  }
  stretches.each([&](int64_t image, int64_t, Range pixels) {
    const float* gain = factors.get() + image * 2 * channels;
    kernels_for()->affine({in.at(image, 0, pixels.begin), in.pixel_step}, gain, gain + channels,
                          activation, {pixels.size(), channels},
                          {out.at(image, 0, pixels.begin), out.pixel_step});
  });
}

void average(const Images& in, float* out) {
  const Stretches stretches(in, /*spreads=*/false);
  const Buffer<double> mean(in.channels);
  for (int64_t image = 0; image < in.count; ++image) {
    stretches.mean(image, mean.get());
    std::copy_n(mean.get(), in.channels, out + image * in.channels);
  }
}

}  // namespace ndt::kernel
