// The gated delta rule, a token at a time, so that a text gives the same bits wherever it is cut.

#pragma once

#include "cgo/kernels/simd/vectors.h"

namespace ndt::kernel {
namespace {

// No column of the matrix depends on another. So a panel of them stays in the first cache for all
// the tokens, and one pass over it changes it, answers the query, and looks up the next key.
template <int Vectors>
NDT_INLINE void delta_panel(const DeltaRule& rule, int64_t first, int64_t lanes) {
  const int64_t depth = rule.depth, width = Vectors * lanes;
  const float* from = rule.from + first * depth;
  float* const to = rule.to + first * depth;

  Floats recalled[Vectors] = {};
  for (int64_t i = 0; i < depth; ++i) {
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Floats element = load(from + i * width + v * kLanes, lanes);
      recalled[v] = fused(splat(rule.keys.first[i]), element, recalled[v]);
    }
  }
  for (int64_t t = 0; t < rule.tokens; ++t, from = to) {
    const int64_t next = least(t + 1, rule.tokens - 1);
    const float *query = row(rule.queries, t), *key = row(rule.keys, t);
    const float* next_key = row(rule.keys, next);
    const Floats decay = splat(rule.decays[t]);
    Floats change[Vectors], answer[Vectors] = {};
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Floats value = load(row(rule.values, t) + first + v * kLanes, lanes);
      change[v] = fused(-decay, recalled[v], value) * rule.rates[t];
      recalled[v] = Floats{};
      __builtin_prefetch(row(rule.values, next) + first + v * kLanes);
    }
    for (int64_t i = 0; i < depth; ++i) {
      const Floats asks = splat(query[i]), writes = splat(key[i]), looks = splat(next_key[i]);
      NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
        const int64_t place = i * width + v * kLanes;
        const Floats element = fused(writes, change[v], load(from + place, lanes) * decay);
        store(to + place, element, lanes);
        answer[v] = fused(asks, element, answer[v]);
        recalled[v] = fused(looks, element, recalled[v]);
      }
    }
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
      store(row(rule.out, t) + first + v * kLanes, answer[v], lanes);
    }
  }
}

void delta_rule(const DeltaRule& rule) {
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  int64_t first = 0;
  for (; first + kWidth <= rule.columns; first += kWidth) {
    delta_panel<kPanelVectors>(rule, first, kLanes);
  }
  each_vector(rule.columns - first,
              [&](int64_t i, int64_t lanes) NDT_LAMBDA { delta_panel<1>(rule, first + i, lanes); });
}

}  // namespace
}  // namespace ndt::kernel
