// Attention over keys and values that come with the queries. Arguments are trusted here: cgo/layers
// checks them.

#pragma once

#include <span>

#include "cgo/kernels/attention/relative.h"
#include "cgo/kernels/attention/scoring.h"

namespace ndt::kernel {

// A tensor of shape [head, token, feature] whose features are contiguous.
struct Heads {
  float* data;
  int64_t head_step, token_step;
  float* at(int64_t head, int64_t token = 0) const {
    return data + head * head_step + token * token_step;
  }
};

// It has at least one query and one key.
struct DenseText {
  Heads query, key, value, out;
  Heads mask;  // added to the scores; its data may be null
  int64_t queries, keys;
};

struct DenseAttention {
  std::span<const DenseText> texts;
  int64_t heads, features, value_features;
  int64_t heads_per_key;  // how many heads in a row share keys and values
  Scoring scoring;
  const PageType& pages;  // for each text that is long enough to repay rounding it
  RelativePositions relative = {};
};

// A query's result depends neither on the other texts, nor on the number of threads.
void attend(const DenseAttention& attention);

}  // namespace ndt::kernel
