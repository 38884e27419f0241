// The reference for activations, with which many kernels end.

#pragma once

#include "tester.h"

namespace ndt::kernel {

inline constexpr Activation kActivations[] = {
    {Activation::kNone},
    {Activation::kClamp, -0.5F, 1.5F},
    {Activation::kClamp, 0, INFINITY},
    {Activation::kLeakyRelu, 0.1F},
    {Activation::kGelu},
    {Activation::kGeluTanh},
    {Activation::kSilu},
    {Activation::kHardSwish},
    {Activation::kHardSigmoid},
    {Activation::kSigmoid},
    {Activation::kTanh},
    {Activation::kRound},
    {Activation::kNone, -1.5F, 0.75F, 0.25F},
    {Activation::kClamp, 0, 1.25F, 0.125F},
    {Activation::kSilu, -0.125F, 1, 0.0625F},
};

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

inline double before_steps(Activation a, double x) {
  switch (a.kind) {
    case Activation::kNone:
      return x;
    case Activation::kClamp:
      return std::clamp<double>(x, a.low, a.high);
    case Activation::kLeakyRelu:
      return x > 0 ? x : x * a.low;
    case Activation::kGelu:
    case Activation::kRoughGelu:
      return x * std::erfc(-x / std::sqrt(2)) / 2;
    case Activation::kGeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::kSilu:
      return x * logistic(x);
    case Activation::kHardSwish:
      return x * std::clamp<double>(x + 3, 0, 6) / 6;
    case Activation::kHardSigmoid:
      return std::clamp<double>(x + 3, 0, 6) / 6;
    case Activation::kSigmoid:
      return logistic(x);
    case Activation::kTanh:
      return std::tanh(x);
    case Activation::kRound:
      return std::nearbyint(x);
  }
  std::abort();
}

inline double activated(Activation a, double x) {
  x = before_steps(a, x);
  return a.step == 0 ? x : std::nearbyint(std::clamp<double>(x, a.low, a.high) / a.step) * a.step;
}

// Activates a sum whose terms were rounded.
inline Sum activated(Activation a, Sum sum) {
  const double value = activated(a, sum.value), slack = 1e-6 * sum.size;
  if (!std::isfinite(sum.value)) return {value, 1};
  if (a.kind != Activation::kRound && a.step == 0) return {value, sum.size + std::abs(value)};
  // Close to a tie, either neighbour will do.
  return {value,
          1.01e6 * std::abs(activated(a, sum.value + slack) - activated(a, sum.value - slack))};
}

inline Activation any_activation() { return kActivations[pick(0, std::size(kActivations) - 1)]; }

}  // namespace ndt::kernel
