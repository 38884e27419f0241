// Layers that mix a text's tokens through a state of fixed size, where attention would keep them
// all. A token's bits do not depend on where its text was cut, or on the number of threads.

#pragma once

#include <span>

#include "cgo/kernels/host.h"
#include "cgo/kernels/table.h"

namespace ndt::kernel {

// Where to write a layer's state as it is before a row.
struct Snapshot {
  int64_t end;
  float* state;
};

// Some tokens in a row of one text.
struct RunningText {
  Range rows;
  int64_t before;     // how many tokens came earlier
  const float* from;  // the state after those, or null if there were none. It is only read.
  std::span<const Snapshot> snapshots;  // in order, and each after at least one more row
};

// Each channel is convolved with itself in the last few tokens. The state is their rows.
struct CausalConvolution {
  std::span<const RunningText> texts;
  In in;
  int64_t channels, taps;
  const float* weights;  // a row for each tap, the token's own last
  const float* bias;     // may be null
  Activation activation;
  Out out;
};
void convolve(const CausalConvolution& layer);

// Gated DeltaNet: each head of values keeps a matrix of `depth` by `columns`, as DeltaRule
// describes. Queries and keys are first brought to length 1, and queries are then divided by the
// root of the depth. Each of their heads serves several of values in a row.
struct DeltaNet {
  std::span<const RunningText> texts;
  In queries, keys, values;
  // These have a number for each head of values. A token's decay is
  // exp(-exp(log_speed) * softplus(step + step_bias)), and its rate is sigmoid(write).
  In steps, writes;
  const float *log_speeds, *step_biases;
  int64_t key_heads, heads, depth, columns;
  Out out;
};
void mix(const DeltaNet& layer);

}  // namespace ndt::kernel
