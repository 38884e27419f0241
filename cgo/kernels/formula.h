// Chains of elementwise operators, in one pass over memory. Arguments are trusted here: cgo/layers
// checks them.

#pragma once

#include <optional>
#include <span>

#include "cgo/kernels/table.h"

namespace ndt::kernel {

inline constexpr int kMostDimensions = 8, kMostInputs = 8, kMostSteps = 16;

// An array in any layout. A step of 0 repeats it along a dimension.
struct Strided {
  float* data;
  int64_t steps[kMostDimensions];
};

// A step's operands are numbered: the inputs, and then the results of earlier steps.
struct Step {
  static constexpr int kNumber = -1;     // an operand that is the activation's `low`
  std::optional<Arithmetic> arithmetic;  // With none, the step is an activation of `left`.
  Activation activation;
  int left, right;
};

// Writes the last step's result, or with no step a copy of the input. `out` may be an input too.
void evaluate(std::span<const int64_t> sizes, std::span<const Strided> inputs,
              std::span<const Step> steps, const Strided& out);

}  // namespace ndt::kernel
