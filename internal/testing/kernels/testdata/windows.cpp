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

struct Slide {
  int64_t size, stride, dilation;
};

void check_one_line(const Kernels& k, Slide slide, int64_t group, int64_t channels, int64_t width) {
  const auto [size, stride, dilation] = slide;
  const int64_t span = (size - 1) * dilation + 1, height = pick(0, 7) ? pick(1, 3) : 0;
  // A piece from the middle of a line has a negative padding.
  const int64_t padding = pick(0, 1) ? span / 2 : pick(-2, span);
  const int64_t end = (width - 1) * stride + span - padding;
  const int64_t in_width = std::max<int64_t>(end - (pick(0, 1) ? pick(0, 1) : pick(0, span)), 0);
  const Activation activation = any_activation();
  const bool adds = pick(0, 1);
  describe(
      "%ld channels in groups of %ld, %ld x %ld pixels to %ld, size %ld, stride %ld, dilation %ld, "
      "padding %ld, activation %ld, residual %ld",
      channels, group, height, in_width, width, size, stride, dilation, padding, activation.kind,
      adds);

  Image in(height, in_width, channels);
  if (height * in_width > 0 && pick(0, 3) == 0) spoil(in, {in_width, channels});
  const Grid weights({pieces(channels, k.lanes), height * group * size * k.lanes});
  const Grid bias(channels), residual({width, channels});
  Grid out({width, channels});
  for (int64_t x = 0; x < width; ++x) {
    for (int64_t c = 0; c < channels; ++c) {
      Sum sum;
      for (int64_t tap = 0; tap < height * group * size; ++tap) {
        const int64_t y = tap / size / group, member = tap / size % group;
        const int64_t place = x * stride - padding + tap % size * dilation;
        if (place < 0 || place >= in_width) continue;
        sum.add(in(in.pixel(y, place), c - c % group + member) *
                weights(c / k.lanes, tap * k.lanes + c % k.lanes));
      }
      sum.add(bias[c]);
      if (adds) sum.add(residual(x, c));
      out.want(x, c, activated(activation, sum));
    }
  }
  k.depthwise({.in = in.window,
               .size = size,
               .stride = stride,
               .padding = padding,
               .dilation = dilation,
               .channels = channels,
               .group = group,
               .weights = weights.in(),
               .bias = bias.data(),
               .residual = adds ? residual.in() : In{},
               .activation = activation,
               .out = out.out(),
               .width = width});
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
  constexpr Slide kSlides[] = {{3, 1, 1}, {3, 2, 1}, {5, 1, 1}, {5, 2, 1}, {7, 1, 1}, {7, 2, 1},
                               {1, 1, 1}, {2, 2, 1}, {3, 3, 1}, {3, 1, 2}, {3, 2, 3}, {9, 1, 1}};
  for (const Slide slide : kSlides) {
    for (int64_t group = 1; group <= k.lanes; group *= 2) {
      for (const int64_t channels : {group, k.lanes, 2 * k.lanes - group, 2 * k.lanes + group}) {
        for (const int64_t width : {1, 7, 8, 9, 16, 27}) {
          check_one_line(k, slide, group, channels, width);
        }
      }
    }
  }
}

}  // namespace ndt::kernel
