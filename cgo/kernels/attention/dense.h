// Scaled dot-product attention. Arguments are trusted here: cgo/layers checks them.

#pragma once

#include <cstdint>

namespace ndt::kernel {

// A tensor of shape [batch, head, token, feature] whose features are contiguous.
struct Heads {
  float* data;
  int64_t batch_step, head_step, token_step;
  float* at(int64_t batch, int64_t head, int64_t token = 0) const {
    return data + batch * batch_step + head * head_step + token * token_step;
  }
};

struct Attention {
  Heads query, key, value, out;
  Heads mask;  // added to the scores; its data may be null
  int64_t batch, heads, queries, keys, features, value_features;
  float scale;
  bool causal;  // Query i sees keys 0 to i.
  // A query that sees no key gives NaN, as softmax does, or else zeros, as PyTorch's attention
  // does.
  bool blind_is_nan;
  int64_t heads_per_key;  // how many heads in a row share keys and values
};

void attend(const Attention& attention);

}  // namespace ndt::kernel
