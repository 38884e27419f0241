// LSTM and GRU layers. Arguments are trusted here: cgo/layers checks them.

#pragma once

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {

// One direction of one layer. In the images, a line is a step and a pixel is a sequence.
struct Recurrence {
  Cell cell;
  const Panels& weights;  // from the last output to the gates
  Images gates;           // what the input adds to them
  Images first;           // the output before the first step
  float* state;           // a row for each sequence, which is updated
  bool reversed;
  Images out;
};

void recur(const Recurrence& r);

}  // namespace ndt::kernel
