// Attention for a few rows of queries. They meet the keys in blocks, so that the scores stay in the
// cache however long the text is.

#pragma once

#include "cgo/kernels/attention/scoring.h"
#include "cgo/kernels/table.h"

namespace ndt::kernel {

inline constexpr int64_t kMostQueryRows = 96;

// Some tokens in a row, for some heads that share their keys. The rows go head by head.
struct Queries {
  Range places, heads;
  In mask = {};  // A row for each place, with a score to add for each key. It may be null.

  int64_t rows() const { return places.size() * heads.size(); }
};

// `Keys` holds one head's keys and values, and the queries to multiply them by. It has:
//
//   kBlock                            how many keys to take at once
//   score(block, scores)              sets scores to queries x keys
//   mix(block, shares, mixed, adds)   sets mixed to shares x values, or adds that to it
template <class Keys>
class Driver {
 public:
  Driver(const Scoring& scoring, const Queries& queries, float* scratch)
      : scoring_(scoring),
        queries_(queries),
        by_distance_(scratch),
        scores_{scratch + kDistances, kScoreStep} {}

  // `adds_two` is whether there is a mask, as well as a window or a table of distances.
  static int64_t scratch_floats(int64_t rows, bool adds_two) {
    return kDistances + (adds_two ? 2 : 1) * rows * kScoreStep;
  }

  // Sums the values of some keys into `mixed`. Returns what each row must then be divided by.
  float* run(const Keys& keys, Range seen, Out mixed, int64_t features) {
    const int64_t rows = queries_.rows();
    std::fill_n(most_, rows, -INFINITY);
    std::fill_n(sum_, rows, 0);
    for (Range block = {0, seen.begin}; block.end < seen.end;) {
      // Blocks end at fixed places, so that a query's rounding does not depend on its neighbours.
      block = {block.end, std::min(seen.end, round_up(block.end + 1, Keys::kBlock))};
      keys.score(block, scores_);
      exponentiate(block);
      const bool resumes = block.begin > seen.begin;
      if (resumes) {
        kernels_.combine(Arithmetic::kMultiply, {{mixed.first, mixed.step}}, {{fade_, 1}, true},
                         {rows, features}, mixed);
      }
      keys.mix(block, scores_, mixed, resumes);
    }
    if (!scoring_.blind_is_nan) std::replace(sum_, sum_ + rows, 0.F, 1.F);
    return sum_;
  }

 private:
  // The rows of scores lie an odd number of cache lines apart.
  static constexpr int64_t kScoreStep = Keys::kBlock + 16;
  static constexpr int64_t kDistances = Keys::kBlock + kMostQueryRows;

  // Turns a block's scores into shares.
  void exponentiate(Range block) {
    const int64_t rows = queries_.rows(), tokens = queries_.places.size();
    if (scoring_.cap > 0) squash({rows, block.size()});
    // The heads of a lone token see the same keys, so they can go together.
    const int64_t together = tokens == 1 && scoring_.by_distance.head_step == 0 ? rows : tokens;
    const int64_t visible =
        scoring_.causal ? queries_.places.begin + 1 - block.begin : block.size();
    In added;
    for (int64_t r = 0, head = queries_.heads.begin; r < rows; r += together, ++head) {
      if (r == 0 || scoring_.by_distance.head_step != 0) added = find_added(head, block);
      kernels_.exponentiate({{scores_.first + r * kScoreStep, kScoreStep},
                             {together, block.size()},
                             scoring_.cap > 0 ? scoring_.cap : scoring_.scale,
                             added,
                             visible,
                             most_ + r,
                             sum_ + r,
                             fade_ + r,
                             scoring_.mask_fills});
    }
  }

  // Leaves each score as a part of the cap.
  void squash(Extent extent) const {
    const In scores = {scores_.first, kScoreStep};
    const float factor = scoring_.scale / scoring_.cap;
    kernels_.combine(Arithmetic::kMultiply, {scores}, {{&factor}, true}, extent, scores_);
    kernels_.activate({Activation::kTanh}, scores, extent, scores_);
  }

  // Returns all that is added to one head's scores, which may be null.
  In find_added(int64_t head, Range block) const {
    const auto [places, heads, mask] = queries_;
    const In masked = {mask.first ? mask.first + block.begin : nullptr, mask.step};
    const Range distances = {block.begin - (places.end - 1), block.end - places.begin};
    if (!scoring_.by_distance.middle && distances.begin >= scoring_.window.begin &&
        distances.end <= scoring_.window.end) {
      return masked;
    }
    for (int64_t i = 0; i < distances.size(); ++i)
      by_distance_[i] = scoring_.added(head, distances.begin + i);
    // Each query's row starts one place earlier.
    const In sliding = {by_distance_ + places.size() - 1, places.size() == 1 ? 0 : -1};
    if (!masked.first) return sliding;
    const Out both = {scores_.first + queries_.rows() * kScoreStep, kScoreStep};
    kernels_.combine(Arithmetic::kAdd, {masked}, {sliding}, {places.size(), block.size()}, both);
    return {both.first, places.size() == 1 ? 0 : both.step};
  }

  const Kernels& kernels_ = *kernels_for();
  const Scoring& scoring_;
  const Queries queries_;
  float* const by_distance_;
  const Out scores_;
  float most_[kMostQueryRows], sum_[kMostQueryRows], fade_[kMostQueryRows];
};

}  // namespace ndt::kernel
