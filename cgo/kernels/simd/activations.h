// Activations, and the functions that they are made of.

#pragma once

#include "cgo/kernels/simd/vectors.h"

namespace ndt::kernel {
namespace {

constexpr float kLog2E = 1.44269504F;

// 2^t, to about two units in the last place. It is 0 at -127 and infinite at 128; past those it
// is nonsense.
NDT_INLINE Floats power_of_two(Floats t) {
  constexpr float kBiased = kRounder + 127, kLn2 = 0.693147181F, kSquare = kLn2 * kLn2;
  // The polynomial that is closest to e^r for r within ln(2) / 2 of 0, with r = rest * ln(2).
  constexpr float kTerms[] = {0.041897964F * kSquare * kSquare, 0.16667637F * kSquare * kLn2,
                              0.4999915F * kSquare, 0.9999997F * kLn2, 1};
  const Floats rounded = t + kBiased, rest = t - (rounded - kBiased);
  Floats series = splat(0.008290308F * kSquare * kSquare * kLn2);
  NDT_UNROLL for (const float term : kTerms) series = series * rest + term;
  return series * reinterpret_cast<Floats>(reinterpret_cast<Ints>(rounded) << 23);
}

// 2^t for t <= 0. It is 0 long before products with it would be denormal, which is slow.
NDT_INLINE Floats fading_power(Floats t) { return t < -100 ? Floats{} : power_of_two(t); }

// numerator * sigmoid(factor * x)
NDT_INLINE Floats gated(Floats numerator, Floats x, float factor = 1) {
  return numerator / (1 + power_of_two(clamp(x * (-kLog2E * factor), -127, 128)));
}

NDT_INLINE Floats sigmoid(Floats x) { return gated(splat(1), x); }

// Near 0 the sigmoid would cancel, so Taylor's series takes over.
NDT_INLINE Floats hyperbolic_tangent(Floats x) {
  constexpr float kTerms[] = {-17.F / 315, 2.F / 15, -1.F / 3, 1};
  const Floats square = x * x;
  Floats series = splat(62.F / 2835);
  NDT_UNROLL for (const float term : kTerms) series = series * square + term;
  return square < 0.09F ? x * series : gated(splat(2), x, 2) - 1;
}

// The normal distribution function, from formula 7.1.26 of Abramowitz and Stegun, which ATen's
// vector erf also uses.
NDT_INLINE Floats normal_cdf(Floats x) {
  const Floats t = 1 / (1 + absolute(x) * (0.3275911F * 0.70710678F));
  Floats series = splat(1.061405429F / 2);
  constexpr float kTerms[] = {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F};
  NDT_UNROLL for (const float term : kTerms) series = series * t + term / 2;
  const Floats tail = series * t * fading_power(x * x * (-kLog2E / 2));
  return x < 0 ? tail : 1 - tail;
}

// GELU with no power and no division. The distribution function is the odd polynomial that gives
// the least error within kReach, among those that end at 0 and 1.
NDT_INLINE Floats rough_gelu(Floats x) {
  constexpr float kReach = 4.25F;
  constexpr float kTerms[] = {7.57152189e-8F, -2.93900423e-6F, 6.55301704e-5F, -9.40473568e-4F,
                              9.25794156e-3F, -6.54537573e-2F, 0.398420223F};
  const Floats above = larger(splat(-kReach), x), within = smaller(splat(kReach), above);
  const Floats square = within * within;
  Floats series = splat(-8.46136573e-10F);
  NDT_UNROLL for (const float term : kTerms) series = series * square + term;
  return above * (series * within + 0.5F);
}

NDT_INLINE Floats hard_sigmoid(Floats x) { return clamp(x + 3, 0, 6) * (1.F / 6); }

NDT_INLINE void apply_kind(Activation activation, In in, Extent extent, Out out) {
  const auto apply = [&](auto f) NDT_LAMBDA {
    fill(extent, out, [&](int64_t r, int64_t i, int64_t lanes) NDT_LAMBDA {
      return f(load(row(in, r) + i, lanes));
    });
  };
  const float low = activation.low, high = activation.high;
  switch (activation.kind) {
    case Activation::kNone:
      return apply([](Floats x) { return x; });
    case Activation::kClamp:
      return apply([=](Floats x) { return clamp(x, low, high); });
    case Activation::kLeakyRelu:
      return apply([=](Floats x) { return x > 0 ? x : x * low; });
    case Activation::kGelu:
      return apply([](Floats x) NDT_LAMBDA { return x * normal_cdf(x); });
    case Activation::kGeluTanh:  // (1 + tanh(u)) / 2 is sigmoid(2u).
      return apply([](Floats x)
                       NDT_LAMBDA { return gated(x, x + 0.044715F * x * x * x, 1.59576912F); });
    case Activation::kSilu:
      return apply([](Floats x) NDT_LAMBDA { return gated(x, x); });
    case Activation::kHardSwish:
      return apply([](Floats x) { return x * hard_sigmoid(x); });
    case Activation::kHardSigmoid:
      return apply([](Floats x) { return hard_sigmoid(x); });
    case Activation::kSigmoid:
      return apply([](Floats x) NDT_LAMBDA { return sigmoid(x); });
    case Activation::kTanh:
      return apply([](Floats x) NDT_LAMBDA { return hyperbolic_tangent(x); });
    case Activation::kRound:
      return apply([](Floats x) { return nearest(x); });
    case Activation::kRoughGelu:
      return apply([](Floats x) NDT_LAMBDA { return rough_gelu(x); });
  }
}

[[gnu::noinline]] void activate(Activation activation, In in, Extent extent, Out out) {
  const auto [kind, low, high, step] = activation;
  if (step == 0 || kind > Activation::kClamp) {
    apply_kind(activation, in, extent, out);
    in = {out.first, out.step};
  }
  if (step == 0) return;
  const float inverse = 1 / step;
  fill(extent, out, [=](int64_t r, int64_t i, int64_t lanes) NDT_LAMBDA {
    return nearest(clamp(load(row(in, r) + i, lanes), low, high) * inverse) * step;
  });
}

// A layer applies an activation in two steps: a clamp in registers, and any other to what it has
// just stored. That keeps one copy of the long ones.
NDT_INLINE Floats before_store(Activation activation, Floats x) {
  return activation.kind == Activation::kClamp ? clamp(x, activation.low, activation.high) : x;
}

NDT_INLINE void after_store(Activation activation, Extent extent, Out out) {
  if (activation.kind > Activation::kClamp || activation.step != 0) {
    activate(activation, {out.first, out.step}, extent, out);
  }
}

}  // namespace
}  // namespace ndt::kernel
