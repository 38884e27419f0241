// Checks the loops that sum along rows or columns: norms and softmax.

#include "checks.h"
#include "tester.h"

namespace ndt::kernel {
namespace {

// Moves values far from zero, where a variance from the sum of squares would cancel.
void move_away(Grid& grid, Extent extent) {
  for (int64_t r = 0; r < extent.rows; ++r) {
    for (int64_t c = 0; c < extent.length; ++c) grid.set(r, c, grid(r, c) + 300);
  }
}

void check_one_norm(const Kernels& k, Extent extent, bool centres, bool gains, bool shifts) {
  const auto [rows, n] = extent;
  const bool in_place = pick(0, 1);
  const float epsilon = pick(0, 1) ? 1e-5F : 0.5F;
  describe("%ld rows of %ld, centres %ld, gain %ld, shift %ld, in place %ld", rows, n, centres,
           gains, shifts, in_place);
  const Grid gain(n), shift(n);
  Grid in(extent), apart(extent), &out = in_place ? in : apart;
  if (pick(0, 2) == 0) move_away(in, extent);
  if (pick(0, 2) == 0) spoil(in, extent);
  for (int64_t r = 0; r < rows; ++r) {
    Sum mean;
    double variance = 0;
    for (int64_t c = 0; centres && c < n; ++c) mean.add(in(r, c) / n);
    for (int64_t c = 0; c < n; ++c) variance += std::pow(in(r, c) - mean.value, 2) / n;
    for (int64_t c = 0; c < n; ++c) {
      const double factor = (gains ? gain[c] : 1) / std::sqrt(variance + epsilon);
      Sum sum = {0, mean.size * std::abs(factor)};
      sum.add((in(r, c) - mean.value) * factor);
      if (shifts) sum.add(shift[c]);
      out.want(r, c, sum);
    }
  }
  k.normalize(in.in(), centres, epsilon, gains ? gain.data() : nullptr,
              shifts ? shift.data() : nullptr, extent, out.out());
  out.check();
}

enum Masking { kUnmasked, kSharedMask, kFarBelowZero, kSomeHidden, kAllHidden, kMaskings };

void fill_mask(Grid& mask, Extent extent, int masking) {
  for (int64_t r = 0; r < extent.rows; ++r) {
    for (int64_t c = 0; c < extent.length; ++c) {
      const bool hidden = masking == kAllHidden || (masking == kSomeHidden && pick(0, 1));
      mask.set(r, c, hidden ? -INFINITY : real() - (masking == kFarBelowZero ? 200 : 0));
    }
  }
}

// What a softmax keeps for each row, from one block of keys to the next.
struct Running {
  explicit Running(int64_t rows) : most(rows), sum(rows), fade(rows) {
    for (int64_t r = 0; r < rows; ++r) {
      most.set(0, r, -INFINITY);
      sum.set(0, r, 0);
    }
  }
  Grid most, sum, fade;
};

// e^(score - most). The rounding of the exponent grows with it, and a tiny power may become 0.
Sum relative_power(double score, double most) {
  if (score == -INFINITY) return {};
  const double power = std::exp(score - most);
  return {power, power * (1 + (most - score) / 4) + 1e-24};
}

void check_one_block(const Kernels& k, Extent extent, int masking, Running& running) {
  const auto [rows, n] = extent;
  const int64_t visible = pick(0, 1) ? n : pick(-rows, n);
  const float scale = pick(0, 3) ? 0.3F : 40;
  describe("%ld rows of %ld, masking %ld, %ld visible", rows, n, masking, visible);
  Grid scores(extent), mask(extent);
  fill_mask(mask, extent, masking);
  for (int64_t r = 0; r < rows; ++r) {
    std::vector<double> seen(n, -INFINITY);
    double most = running.most[r];
    for (int64_t c = 0; c < std::min(n, visible + r); ++c) {
      const double added = masking == kUnmasked ? 0 : mask(masking == kSharedMask ? 0 : r, c);
      seen[c] = static_cast<float>(scores(r, c) * scale + added);
      most = std::max(most, seen[c]);
    }
    const Sum fade = relative_power(running.most[r], most);
    Sum sum = {running.sum[r] * fade.value, running.sum[r] * fade.size};
    for (int64_t c = 0; c < n; ++c) {
      const Sum power = relative_power(seen[c], most);
      scores.want(r, c, power);
      sum = {sum.value + power.value, sum.size + power.size};
    }
    running.most.want(0, r, {most, 0});
    running.sum.want(0, r, sum);
    running.fade.want(0, r, fade);
  }
  const In added = {masking == kUnmasked ? nullptr : mask.data(),
                    masking == kSharedMask ? 0 : mask.step};
  k.exponentiate({scores.out(), extent, scale, added, visible, running.most.data(),
                  running.sum.data(), running.fade.data()});
  scores.check("scores");
  running.most.check("most");
  running.sum.check("sum");
  running.fade.check("fade");
}

// A score of NaN or infinity makes its row's sum NaN for good, unless the row does not see it.
void check_bad_score(const Kernels& k, int64_t n, float bad) {
  describe("rows of %ld, with a score that is not finite", n);
  Running running(3);
  for (int block = 0; block < 2; ++block) {
    Grid scores({3, n});
    if (block == 0) {
      scores.set(0, n - 1, bad);
      scores.set(1, pick(0, n - 1), bad);
    }
    k.exponentiate({scores.out(),
                    {3, n},
                    1,
                    {},
                    n - 1,
                    running.most.data(),
                    running.sum.data(),
                    running.fade.data()});
    for (int r = 0; r < 3; ++r) expect("sum is NaN", r, std::isnan(running.sum[r]), r == 1);
    expect("hidden score", 0, scores(0, n - 1), 0);
  }
}

// A mask that fills hides even a score that is not finite.
void check_filled_score(const Kernels& k, int64_t n, float bad) {
  describe("a row of %ld, with a mask that fills", n);
  Running running(1);
  Grid scores(n + 1), mask(n + 1);
  const int64_t hidden = pick(0, n);
  scores.set(0, hidden, bad);
  mask.set(0, hidden, pick(0, 1) ? -INFINITY : 2 * kFillsBelow);
  k.exponentiate({scores.out(),
                  {1, n + 1},
                  1,
                  mask.in(),
                  n + 1,
                  running.most.data(),
                  running.sum.data(),
                  running.fade.data(),
                  true});
  expect("sum is finite", 0, std::isfinite(running.sum[0]), true);
  expect("hidden score", 0, scores(0, hidden), 0);
}

}  // namespace

void check_normalize(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (int options = 0; options < 8; ++options) {
      check_one_norm(k, {pick(1, 9), n}, options & 1, options & 2, options & 4);
    }
  }
}

void check_moments(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (const int64_t rows : {1, 2, 7, 33}) {
      for (const bool spreads : {false, true}) {
        describe("%ld rows of %ld, spread %ld", rows, n, spreads);
        Grid in({rows, n}), mean(n), spread(n);
        if (pick(0, 1)) move_away(in, {rows, n});
        if (pick(0, 1)) spoil(in, {rows, n});
        for (int64_t c = 0; c < n; ++c) {
          Sum centre, squares;
          for (int64_t r = 0; r < rows; ++r) centre.add(in(r, c) / rows);
          for (int64_t r = 0; r < rows; ++r) squares.add(std::pow(in(r, c) - centre.value, 2));
          // An error in the mean adds its square for each row.
          squares.size += 1e-6 * rows * centre.size * centre.size;
          mean.want(0, c, centre);
          if (spreads) spread.want(0, c, squares);
        }
        k.moments(in.in(), {rows, n}, mean.data(), spreads ? spread.data() : nullptr);
        mean.check("mean");
        spread.check("spread");
      }
    }
  }
}

void check_exponentiate(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (int first = 0; first < kMaskings; ++first) {
      for (int second = 0; second < kMaskings; ++second) {
        const Extent extent = {pick(1, 9), n};
        Running running(extent.rows);
        for (const int masking : {first, second}) check_one_block(k, extent, masking, running);
      }
    }
    for (const float bad : {NAN, INFINITY}) {
      check_bad_score(k, n, bad);
      check_filled_score(k, n, bad);
    }
  }
}

}  // namespace ndt::kernel
