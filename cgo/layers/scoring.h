// Reading the arguments that attention for texts has, whether its keys are dense or in pages.

#pragma once

#include "cgo/kernels/attention/scoring.h"
#include "cgo/layers/layouts.h"

namespace ndt::layers {

// Part of a signature. Scores are scaled, by 1 / sqrt(features) if `scale` is 0. Unless `soft_cap`
// is 0, they then become soft_cap * tanh(score / soft_cap). `by_distance` is added: it has a row
// for each head or one for all, whose middle is for a key at the query's own place, and whose ends
// serve all that lie further. A query sees the keys less than `window` places away, or all if that
// is 0.
inline const std::string kScoring = "float scale, float soft_cap, Tensor? by_distance, int window";

struct HeldScoring {
  Tensor by_distance;
  Scoring scoring;
};

// Reads the four arguments of kScoring.
inline HeldScoring read_scoring(const IValue* args, int64_t heads, int64_t features) {
  const auto scale = static_cast<float>(args[0].toDouble());
  const auto cap = static_cast<float>(args[1].toDouble());
  const int64_t window = std::min(args[3].toInt(), kFar);
  TORCH_CHECK(std::isfinite(scale) && std::isfinite(cap) && cap >= 0 && window >= 0,
              "attention cannot have the scale ", scale, ", the soft cap ", cap, " and the window ",
              window);
  HeldScoring held = {{}, {scale != 0 ? scale : static_cast<float>(1 / std::sqrt(features)), cap}};
  if (window > 0) held.scoring.window = {1 - window, window};
  if (args[2].isNone()) return held;

  const Tensor& table = held.by_distance = args[2].toTensor().contiguous();
  TORCH_CHECK(
      table.dim() == 2 && table.size(1) % 2 == 1 && (table.size(0) == 1 || table.size(0) == heads),
      "the scores by distance have the shape ", table.sizes(), ", for ", heads, " heads");
  const int64_t reach = table.size(1) / 2;
  held.scoring.by_distance = {floats(table) + reach, table.size(0) > 1 ? table.size(1) : 0, reach};
  return held;
}

}  // namespace ndt::layers
