// Checks Winograd's transforms against matrices that are built from their points.

#include "activations.h"
#include "checks.h"

namespace ndt::kernel {
namespace {

using Coefficients = std::vector<std::vector<double>>;

// The points in the order of their terms. Infinity comes after them.
std::vector<double> points_for(int side) {
  if (side == 2) return {0, 1, -1};
  return {0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar};
}

// Row i is the polynomial whose roots are all the points but the i-th.
Coefficients input_matrix(int side) {
  const std::vector<double> points = points_for(side);
  Coefficients matrix(side + 2, std::vector<double>(side + 2));
  for (int i = 0; i < side + 2; ++i) {
    std::vector<double>& row = matrix[i];
    row[0] = 1;
    for (int j = 0; j <= side; ++j) {
      for (int power = side + 1; j != i && power >= 0; --power) {
        row[power] = (power > 0 ? row[power - 1] : 0) - points[j] * row[power];
      }
    }
  }
  return matrix;
}

// Row i is the i-th power of each point.
Coefficients output_matrix(int side) {
  Coefficients matrix(side);
  for (int i = 0; i < side; ++i) {
    for (const double point : points_for(side)) matrix[i].push_back(std::pow(point, i));
    matrix[i].push_back(i == side - 1);
  }
  return matrix;
}

// Element (y, x) of M D M', where D is a square in one column of a grid, a line after a line.
Sum transformed(const Coefficients& m, int y, int x, const Grid& d, int64_t column) {
  const int n = m[0].size();
  Sum sum;
  for (int i = 0; i < n * n; ++i) {
    const double factor = m[y][i / n] * m[x][i % n];
    if (factor != 0) sum.add(factor * d(i, column));
  }
  return sum;
}

// Pixels come a line after a line, and terms a column after a column.
void check_input(const Kernels& k, int side) {
  const Coefficients matrix = input_matrix(side);
  const int n = side + 2;
  for (const int64_t channels : edge_lengths(k, 3)) {
    describe("%ld channels", channels);
    const Grid image({n * n, channels});
    Grid terms({n * n, channels});
    Array<const float*> pixels(n * n);
    for (int t = 0; t < n * n; ++t) {
      pixels[t] = image.data() + t * image.step;
      for (int64_t c = 0; c < channels; ++c) {
        terms.want(t, c, transformed(matrix, t % n, t / n, image, c));
      }
    }
    k.winograd[side / 4].input(pixels.data(), channels, terms.out());
    terms.check("terms");
  }
}

void check_one_output(const Kernels& k, int side, int height, int width, int64_t channels) {
  const Coefficients matrix = output_matrix(side);
  const Activation activation = any_activation();
  const bool adds = pick(0, 1);
  describe("%ld x %ld pixels, %ld channels, activation %ld, residual %ld", height, width, channels,
           activation.kind, adds);
  const Extent extent = {(side + 2) * (side + 2), channels};
  Grid terms(extent);
  const Grid bias(channels);
  const Image residual(height, width, channels);
  Image out(height, width, channels);
  const float most_spread = kWinogradSpread / static_cast<float>(pick(1, 30));
  const auto run = [&] {
    return k.winograd[side / 4].output(terms.in(), channels, bias.data(),
                                       adds ? residual.window : Window{}, activation, most_spread,
                                       out.window);
  };
  // Says what is wanted, and returns the squares of the terms over those of the faintest pixel.
  const auto reference = [&] {
    double squares = 0, faintest = INFINITY;
    const auto is_far = [&](int term) { return side == 4 && (term == 3 || term == 4); };
    for (int t = 0; t < extent.rows; ++t) {
      if (is_far(t / (side + 2)) || is_far(t % (side + 2))) continue;
      for (int64_t c = 0; c < channels; ++c) squares += std::pow(terms(t, c), 2);
    }
    for (int i = 0; i < height * width; ++i) {
      const int y = i / width, x = i % width;
      double own = 0;
      for (int64_t c = 0; c < channels; ++c) {
        Sum sum = transformed(matrix, x, y, terms, c);
        own += sum.value * sum.value;
        sum.add(bias[c]);
        if (adds) sum.add(residual(residual.pixel(y, x), c));
        out.want(out.pixel(y, x), c, activated(activation, sum));
      }
      faintest = std::min(faintest, own);
    }
    return squares / faintest;
  };
  const auto check_trust = [&](int round) {
    const double spread = reference() / most_spread;
    const bool trusted = run();
    if (!(spread > 0.9 && spread < 1.1)) expect("trusted", round, trusted, spread < 1);
  };
  check_trust(0);
  out.check();
  // The last term reaches only the last pixel.
  terms.set(extent.rows - 1, pick(0, channels - 1), std::ldexp(1.F, pick(4, 20)));
  check_trust(1);
  spoil(terms, {3, channels});
  check_trust(2);
}

void check_output(const Kernels& k, int side) {
  for (const int64_t channels : edge_lengths(k, 3)) {
    for (int height = 1; height <= side; ++height) {
      for (int width = 1; width <= side; ++width) {
        for (int round = 0; round < 3; ++round) check_one_output(k, side, height, width, channels);
      }
    }
  }
}

}  // namespace

void check_winograd2_input(const Kernels& k) { check_input(k, 2); }
void check_winograd2_output(const Kernels& k) { check_output(k, 2); }
void check_winograd4_input(const Kernels& k) { check_input(k, 4); }
void check_winograd4_output(const Kernels& k) { check_output(k, 4); }

}  // namespace ndt::kernel
