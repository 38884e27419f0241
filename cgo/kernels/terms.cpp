// Turning 3 x 3 weights into the terms of Winograd's method, and back.

#include "cgo/kernels/terms.h"

#include <cmath>

namespace ndt::kernel {
namespace {

// How three taps make the terms of one axis, and how the terms give the taps back.
template <int Terms>
struct Mixes {
  explicit Mixes(const std::array<double, Terms - 1>& points) {
    double divisors[Terms - 1];
    for (int i = 0; i < Terms - 1; ++i) {
      divisors[i] = 1;
      for (const double other : points) divisors[i] *= other == points[i] ? 1 : points[i] - other;
      to_terms[i][0] = 1 / divisors[i];
      to_terms[i][1] = points[i] / divisors[i];
      to_terms[i][2] = points[i] * points[i] / divisors[i];
    }
    to_terms[Terms - 1][2] = to_taps[2][Terms - 1] = 1;
    to_taps[0][0] = divisors[0];
    to_taps[1][2] = -(to_taps[1][1] = divisors[1] / (2 * points[1]));
  }
  float to_terms[Terms][3] = {}, to_taps[3][Terms] = {};
};

// Applies a mix along both axes of a square of arrays, and transposes the square. `count` is a
// multiple of 4.
template <int To, int From>
void mix_square(const float (&mix)[To][From], float* const* from, int64_t count, float* const* to) {
  using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
  for (int64_t i = 0; i < count; i += 4) {
    Four half[From][To] = {};
#pragma GCC unroll 128
    for (int n = 0; n < From * To * From; ++n) {
      const int y = n / From / To, x = n / From % To, k = n % From;
      half[y][x] += mix[x][k] * *reinterpret_cast<const Four*>(from[y * From + k] + i);
    }
#pragma GCC unroll 36
    for (int n = 0; n < To * To; ++n) {
      Four sum = {};
#pragma GCC unroll 6
      for (int k = 0; k < From; ++k) sum += mix[n % To][k] * half[k][n / To];
      *reinterpret_cast<Four*>(to[n] + i) = sum;
    }
  }
}

// A tap comes back from the terms with the rounding of the other eight. One that is no more than
// that was 0, as in a masked convolution, and must not let a huge input through.
void restore_zeros(float* const* taps, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    float noise = 0;
#pragma GCC unroll 9
    for (int t = 0; t < 9; ++t) noise += std::abs(taps[t][i]) * 0x1p-22F;
#pragma GCC unroll 9
    for (int t = 0; t < 9; ++t) taps[t][i] = std::abs(taps[t][i]) < noise ? 0 : taps[t][i];
  }
}

}  // namespace

Terms::Terms(const Format& format, const Filters& f, int side, Pair padding)
    : sliding_{{3, 3}, {1, 1}, padding, {1, 1}}, bias_(f.outputs) {
  for (int64_t i = 0; i < f.outputs; ++i) bias_.get()[i] = f.bias ? f.bias[i] : 0;
  for (int i = 0; i < (side + 2) * (side + 2); ++i) {
    matrices_.emplace_back(format, f.outputs, format.row_words(f.inputs), nullptr,
                           Lifetime::kModel);
  }
  format.by_pixels ? set_rounded(f) : set_exact(f);
}

template <class Visit>
void Terms::with_mixes(Visit visit) const {
  flushing_if(matrices_[0].has_denormals, [&] {
    if (count() < kMostTerms) return visit(Mixes<4>({0, 1, -1}));
    visit(Mixes<6>({0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar}));
  });
}

// Calls visit(mixes, the 9 taps, the terms, their length) for each panel of float32 weights.
template <class Visit>
void Terms::each_panel(const Matrix& direct, Visit visit) const {
  for (int64_t first = 0; first < direct.columns; first += direct.kernels->panel_width) {
    const int64_t length = direct.width(first) * matrices_[0].depth;
    float *taps[9], *terms[kMostTerms];
    for (int i = 0; i < 9; ++i) taps[i] = direct.panel(first) + i * length;
    for (int i = 0; i < count(); ++i) terms[i] = matrices_[i].panel(first);
    with_mixes([&](const auto& mixes) { visit(mixes, taps, terms, length); });
  }
}

void Terms::set_exact(const Filters& f) {
  const Matrix direct =
      pack(kFloat32, {&kFloat32, f.weights, 9, f.inputs}, f.outputs, f.bias, Lifetime::kCall);
  for (Matrix& term : matrices_) term.has_denormals = direct.has_denormals;
  each_panel(direct, [](const auto& mixes, auto taps, auto terms, int64_t length) {
    mix_square(mixes.to_terms, taps, length, terms);
  });
}

void Terms::set_rounded(const Filters& f) {
  const Format& format = *matrices_[0].format;
  direct_ = direct_convolution(format, f, 1, sliding_);
  const Buffer<float> balanced(f.outputs * 9 * f.inputs);
  converter_.emplace(format, 1, f.inputs);
  converter_->balance({f.weights, f.inputs}, f.outputs, 9, balanced.get());

  // A panel's taps and terms each have a row of inputs for each of its columns.
  const int64_t width = matrices_[0].kernels->panel_width, length = width * f.inputs;
  const Buffer<float> scratch((9 + count()) * length);
  std::fill_n(scratch.get(), 9 * length, 0);
  float *taps[9], *terms[kMostTerms];
  for (int i = 0; i < 9; ++i) taps[i] = scratch.get() + i * length;
  for (int i = 0; i < count(); ++i) terms[i] = scratch.get() + (9 + i) * length;
  for (int64_t first = 0; first < f.outputs; first += width) {
    const Range some = {first, std::min(f.outputs, first + width)};
    for (int i = 0; i < 9; ++i) {
      kernels_for()->activate({}, {balanced.get() + (first * 9 + i) * f.inputs, 9 * f.inputs},
                              {some.size(), f.inputs}, {taps[i], f.inputs});
    }
    with_mixes([&](const auto& mixes) { mix_square(mixes.to_terms, taps, length, terms); });
    for (int i = 0; i < count(); ++i) matrices_[i].set(some, {&kFloat32, terms[i], 1, f.inputs});
  }
}

void Terms::run_directly(const Convolving& job, std::span<const Box> outputs) const {
  if (direct_) return direct_->run_boxes(job, outputs);
  Matrix direct(kFloat32, matrices_[0].columns, 9 * matrices_[0].depth, bias(), Lifetime::kCall);
  each_panel(direct, [](const auto& mixes, auto taps, auto terms, int64_t length) {
    mix_square(mixes.to_taps, terms, length, taps);
    restore_zeros(taps, length);
  });
  direct_convolution(std::move(direct), sliding_)->run_boxes(job, outputs);
}

}  // namespace ndt::kernel
