// The balance of a rounded layer: a factor for each input. Rows are multiplied by it and weights
// are divided by it, which leaves their product as it was.
//
// The errors of rounding grow with the size of a row times that of the weights, so a huge input
// costs all the others their precision. Trained weights show which inputs those are, with no data.
// Either the layer has learnt to turn the input down, and its weights hardly vary; or the input
// drives a huge output, and one of its weights stands far above the rest.

#pragma once

#include <span>

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {

// What some columns of weights show of each input, in kFloats floats for each. It does not own
// them.
struct Survey {
  static constexpr int64_t kFloats = 5;

  // Starts with no columns.
  void clear() const;
  // Takes in more columns, which are floats of any kind and have one tap.
  void add(const Unpacked& weights, int64_t columns) const;

  float* const data;
  const int64_t inputs;
  float *const count = data, *const sum = count + inputs, *const squares = sum + inputs;
  float *const low = squares + inputs, *const high = low + inputs;
};

// Finds one balance for some layers that read the same rows. It is the same on every CPU, and lies
// above 0 and at most at 1, whatever the weights are.
void find_balance(std::span<const Survey> layers, float* balance);

}  // namespace ndt::kernel
