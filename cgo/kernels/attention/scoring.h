// How attention scores a key for a query, wherever the keys are kept.

#pragma once

#include <cmath>

#include "cgo/kernels/host.h"

namespace ndt::kernel {

// No text is as long as this.
inline constexpr int64_t kFar = int64_t{1} << 40;

// Scores to add for each head, by the distance from a query to a key.
struct DistanceTable {
  const float* middle = nullptr;  // for the distance 0; null for no table
  int64_t head_step = 0;
  int64_t reach = 0;  // The scores at this distance serve all that are further.
};

// A score is cap * tanh(query . key * scale / cap) + what its distance adds + a mask. A distance is
// the key's place less the query's.
struct Scoring {
  float scale;
  float cap = 0;  // 0 for none
  // A query's softmax ends at its own place, so what lies after that may be any bits at all.
  bool causal = false;
  Range window = {-kFar, kFar};  // the distances that a query sees
  DistanceTable by_distance = {};
  // A query that sees no key gives NaN, as softmax does, or else zeros, as PyTorch's attention
  // does.
  bool blind_is_nan = false;
  bool mask_fills = false;  // as in Scores

  float added(int64_t head, int64_t distance) const {
    if (distance < window.begin || distance >= window.end) return -INFINITY;
    const auto [middle, head_step, reach] = by_distance;
    return middle ? middle[head * head_step + std::clamp(distance, -reach, reach)] : 0;
  }

  // The keys, out of so many, that any of some queries sees. They are widened to whole units, and
  // are never none.
  Range seen(Range queries, int64_t keys, int64_t unit) const {
    if (causal) keys = std::min(keys, queries.end);
    const int64_t first = std::clamp<int64_t>(queries.begin + window.begin, 0, keys - 1);
    const int64_t end = std::max(first + 1, queries.end - 1 + window.end);
    return {first - first % unit, std::min(keys, round_up(end, unit))};
  }
};

}  // namespace ndt::kernel
