// Attention over keys and values that come with the queries. Arguments are trusted here: cgo/layers
// checks them.

#pragma once

#include "cgo/kernels/attention/scoring.h"

namespace ndt::kernel {

// A tensor of shape [batch, head, token, feature] whose features are contiguous.
struct Heads {
  float* data;
  int64_t batch_step, head_step, token_step;
  float* at(int64_t batch, int64_t head, int64_t token = 0) const {
    return data + batch * batch_step + head * head_step + token * token_step;
  }
};

struct DenseAttention {
  Heads query, key, value, out;
  Heads mask;  // added to the scores; its data may be null
  int64_t batch, heads, queries, keys, features, value_features;
  int64_t heads_per_key;  // how many heads in a row share keys and values
  Scoring scoring;
};

void attend(const DenseAttention& attention);

}  // namespace ndt::kernel
