// Checks the loops over the windows of images: pooling, and convolutions with small groups.

#include "activations.h"
#include "checks.h"

namespace ndt::kernel {
namespace {

// Pools windows of up to 3 x 3 pixels, which may be empty. `reference` pools one channel's values.
template <class Reference, class Run>
void check_pool(const Kernels& k, Reference reference, Run run) {
  for (const int64_t n : edge_lengths(k)) {
    for (int64_t shape = 0; shape < 16; ++shape) {
      const int64_t height = shape / 4, width = shape % 4;
      describe("%ld channels, window %ld x %ld", n, height, width);
      Image in(height, width, n);
      for (int i = 0; height * width > 0 && i < 2; ++i) {
        spoil(in, {in.pixel(height - 1, width), n});
      }
      Grid out(n);
      for (int64_t c = 0; c < n; ++c) {
        std::vector<double> values;
        for (int64_t i = 0; i < height * width; ++i) {
          values.push_back(in(in.pixel(i / width, i % width), c));
        }
        out.want(0, c, reference(values));
      }
      run(in.window, n, out.data());
      out.check();
    }
  }
}

// Gives a slide some padding, and returns the size of an input that it suits.
int64_t pick_input(Slide& slide, int64_t outputs) {
  const int64_t span = (slide.size - 1) * slide.dilation + 1;
  // A patch from the middle of an image has a negative padding.
  slide.padding = pick(0, 1) ? span / 2 : pick(-2, span);
  const int64_t end = (outputs - 1) * slide.stride + span - slide.padding;
  return std::max<int64_t>(end - (pick(0, 1) ? pick(0, 1) : pick(0, span)), 0);
}

void check_one_patch(const Kernels& k, Slide across, int64_t group, int64_t channels,
                     int64_t width) {
  Slide down = {pick(1, 3), pick(1, 2), 0, pick(1, 2)};
  const int64_t height = pick(1, 2), in_height = pick_input(down, height),
                in_width = pick_input(across, width);
  const Activation activation = any_activation();
  const bool adds = pick(0, 1);
  describe(
      "%ld channels in groups of %ld, %ld x %ld pixels to %ld x %ld, size %ld, stride %ld, "
      "dilation %ld, "
      "padding %ld, activation %ld, residual %ld",
      channels, group, in_height, in_width, height, width, across.size, across.stride,
      across.dilation, across.padding, activation.kind, adds);

  Image in(in_height, in_width, channels);
  if (in_height * in_width > 0 && pick(0, 3) == 0) spoil(in, {in_width, channels});
  const int64_t taps = down.size * group * across.size;
  const Grid weights({pieces(channels, k.lanes), taps * k.lanes}), bias(channels);
  const Image residual(height, width, channels);
  Image out(height, width, channels);
  const auto place = [](Slide s, int64_t output, int64_t tap) {
    return output * s.stride - s.padding + tap * s.dilation;
  };
  for (int64_t i = 0; i < height * width * channels; ++i) {
    const int64_t y = i / channels / width, x = i / channels % width, c = i % channels;
    Sum sum;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t line = place(down, y, tap / across.size / group),
                    pixel = place(across, x, tap % across.size);
      if (line < 0 || line >= in_height || pixel < 0 || pixel >= in_width) continue;
      sum.add(in(in.pixel(line, pixel), c - c % group + tap / across.size % group) *
              weights(c / k.lanes, tap * k.lanes + c % k.lanes));
    }
    sum.add(bias[c]);
    if (adds) sum.add(residual(residual.pixel(y, x), c));
    out.want(out.pixel(y, x), c, activated(activation, sum));
  }
  k.depthwise({.in = in.window,
               .down = down,
               .across = across,
               .channels = channels,
               .group = group,
               .weights = weights.in(),
               .bias = bias.data(),
               .residual = adds ? residual.window : Window{},
               .activation = activation,
               .out = out.window});
  out.check();
}

}  // namespace

void check_max_pool(const Kernels& k) {
  const auto largest = [](const std::vector<double>& values) {
    double most = -INFINITY;
    for (const double value : values) {
      if (value > most || std::isnan(value)) most = value;
    }
    return Sum{most, 0};
  };
  check_pool(k, largest, k.max_pool);
}

void check_average_pool(const Kernels& k) {
  constexpr float kDivisor = 7;
  const auto average = [](const std::vector<double>& values) {
    Sum sum;
    for (const double value : values) sum.add(value / kDivisor);
    return sum;
  };
  check_pool(k, average, [&](const Window& window, int64_t channels, float* out) {
    k.average_pool(window, channels, kDivisor, out);
  });
}

void check_depthwise(const Kernels& k) {
  // The first five have loops of their own.
  constexpr int64_t kSlides[][3] = {{3, 1, 1}, {3, 2, 1}, {5, 1, 1}, {5, 2, 1},
                                    {7, 1, 1}, {7, 2, 1}, {1, 1, 1}, {2, 2, 1},
                                    {3, 3, 1}, {3, 1, 2}, {3, 2, 3}, {9, 1, 1}};
  for (const auto& [size, stride, dilation] : kSlides) {
    for (int64_t group = 1; group <= k.lanes; group *= 2) {
      // The last is more than one strip takes.
      for (const int64_t channels : {group, k.lanes, 2 * k.lanes - group, 64 + group}) {
        for (const int64_t width : {1, 7, 8, 9, 16, 27}) {
          check_one_patch(k, {size, stride, 0, dilation}, group, channels, width);
        }
      }
    }
  }
}

}  // namespace ndt::kernel
