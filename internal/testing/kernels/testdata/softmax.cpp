// Checks the steps of attention's softmax that are the same for every type of page.

#include "checks.h"
#include "tester.h"

namespace ndt::kernel {
namespace {

enum Masking { kUnmasked, kSharedMask, kFarBelowZero, kSomeHidden, kAllHidden, kFills, kMaskings };

float mask_value(int masking) {
  if (masking == kAllHidden || (masking >= kSomeHidden && pick(0, 1))) {
    return masking == kFills && pick(0, 1) ? 2 * kFillsBelow : -INFINITY;
  }
  return real() - (masking == kFarBelowZero ? 200 : 0);
}

void check_scaling(const Kernels& k, Extent extent, int masking, int64_t visible) {
  const auto [rows, n] = extent;
  describe("%ld rows of %ld, masking %ld, %ld visible", rows, n, masking, visible);
  const float scale = pick(0, 3) ? 0.3F : 40;
  const int64_t padded = pieces(n, k.lanes) * k.lanes;
  Grid scores({rows, padded}), mask(extent), most(rows);
  spoil(scores, {rows, padded});
  for (int64_t i = 0; i < rows * n; ++i) mask.set(i / n, i % n, mask_value(masking));
  for (int64_t r = 0; r < rows; ++r) {
    double largest = kLowestScore;
    for (int64_t c = 0; c < padded; ++c) {
      float score = -INFINITY;
      if (c < std::min(n, visible + r)) {
        const float added = masking == kUnmasked ? 0 : mask(masking == kSharedMask ? 0 : r, c);
        const bool fills = masking == kFills && added < kFillsBelow;
        score = fills ? added : std::fmaf(scores(r, c), scale, added);
      }
      scores.want(r, c, {score, 0});
      if (score > largest) largest = score;
    }
    most.want(0, r, {largest, 0});
  }
  const In added = {masking == kUnmasked ? nullptr : mask.data(),
                    masking == kSharedMask ? 0 : mask.step};
  k.scale_scores({scores.out(), extent, scale, added, visible, masking == kFills}, most.data());
  scores.check("scores");
  most.check("most");
}

// e^(score - most). The rounding of the exponent grows with it, and a tiny power may become 0.
Sum relative_power(double score, double most) {
  const double power = std::exp(score - most);
  return {power, (power > 0 ? power * (1 + (most - score) / 2) : 0) + 1e-24};
}

}  // namespace

void check_scale_scores(const Kernels& k) {
  for (int64_t n = 1; n <= kPageTokens; ++n) {
    for (int masking = 0; masking < kMaskings; ++masking) {
      const int64_t rows = pick(1, 10);
      check_scaling(k, {rows, n}, masking, n);
      check_scaling(k, {rows, n}, masking, pick(-rows, n));
    }
  }
}

void check_join_softmax(const Kernels& k) {
  for (const int64_t rows : edge_lengths(k, 3)) {
    describe("%ld rows", rows);
    const int64_t padded = pieces(rows, k.lanes) * k.lanes;
    Grid most(rows), sum(rows), step(rows);
    const Grid all_most(padded), all_sum(padded), all_step(padded), fades(padded);
    const auto score = [] { return pick(0, 3) ? real(60) : kLowestScore; };
    std::vector<Sum> want;
    for (int64_t r = 0; r < rows; ++r) {
      most.set(0, r, score());
      if (pick(0, 9) == 0) sum.set(0, r, NAN);
      all_most.data()[r] = score();
      const double largest = std::max(most[r], all_most[r]);
      const Sum fade = relative_power(all_most[r], largest), own = relative_power(most[r], largest);
      want.insert(want.end(),
                  {{largest, 0},
                   {all_sum[r] * fade.value + sum[r] * own.value, 2 * (fade.size + own.size)},
                   {step[r] * own.value, 2 * own.size},
                   // A page that changes nothing must not even change the rounding.
                   all_most[r] == largest ? Sum{1, 0} : fade});
    }
    k.join_softmax({most.data(), sum.data(), step.data()}, rows,
                   {all_most.data(), all_sum.data(), all_step.data()}, fades.data());
    const Grid* const got[] = {&all_most, &all_sum, &all_step, &fades};
    for (int64_t i = 0; i < 4 * rows; ++i) {
      expect("most, sum, step and fade", i, (*got[i % 4])[i / 4], want[i].value,
             1e-6 * want[i].size);
    }
  }
}

void check_join_mixed(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    const int64_t rows = pick(1, 5);
    describe("%ld rows of %ld", rows, n);
    Grid page({rows, n}), all({rows, n}), steps(rows), fades(rows);
    for (int64_t i = 0; i < rows * n; ++i) {
      const int64_t r = i / n, c = i % n;
      all.want(r, c, {std::fmaf(page(r, c), steps[r], all(r, c) * fades[r]), 0});
    }
    k.join_mixed(page.in(), steps.data(), fades.data(), {rows, n}, all.out());
    all.check();
  }
}

}  // namespace ndt::kernel
