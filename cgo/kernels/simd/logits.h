// Loops over the logits of a whole vocabulary, for choosing the next token.

#pragma once

#include "cgo/kernels/simd/activations.h"

namespace ndt::kernel {
namespace {

void log_softmax(float* logits, int64_t count) {
  const auto at = [&](int64_t i, int64_t lanes) NDT_LAMBDA { return load(logits + i, lanes); };
  const float most = fold(count, -kInfinity, at, larger);
  const float log_sum = __builtin_logf(sum_of(count, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
    return fading_power((at(i, lanes) - most) * kLog2E);
  }));
  fill({1, count}, {logits},
       [&](int64_t, int64_t i, int64_t lanes) NDT_LAMBDA { return at(i, lanes) - most - log_sum; });
}

int64_t first_above(const float* in, int64_t count, float floor) {
  constexpr int64_t kBlock = 8 * kLanes;
  const Floats lane = __builtin_convertvector(lane_numbers(), Floats);
  const auto search = [&](int64_t first, int64_t length) NDT_LAMBDA {
    const auto place = [&](int64_t i, int64_t lanes) NDT_LAMBDA {
      return load(in + first + i, lanes) <= floor ? splat(kBlock) : lane + static_cast<float>(i);
    };
    return static_cast<int64_t>(fold(length, kBlock, place, smaller));
  };
  int64_t first = 0;
  for (; first + kBlock <= count; first += kBlock) {
    if (const int64_t found = search(first, kBlock); found < kBlock) return first + found;
  }
  return least(first + search(first, count - first), count);
}

}  // namespace
}  // namespace ndt::kernel
