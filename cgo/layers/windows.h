// What convolutions and pooling share: the shape of the result of sliding a window.

#pragma once

#include "cgo/layers/arguments.h"

namespace ndt::layers {

// How many windows fit along each axis, with `surplus` more padding at its end than at its start.
inline Pair count_windows(const Images& in, const Sliding& s, Pair surplus, bool ceil_mode,
                          at::IntArrayRef shape) {
  Pair extent;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t size = axis == 0 ? in.height : in.width, stride = s.stride[axis];
    const int64_t slack = size + 2 * s.padding[axis] + surplus[axis] -
                          (s.size[axis] - 1) * s.dilation[axis] - 1 + (ceil_mode ? stride - 1 : 0);
    TORCH_CHECK(slack >= 0 && size > 0, "the shape ", shape, " is too small for a ", s.size[0],
                " x ", s.size[1], " kernel");
    extent[axis] = slack / stride + 1;
    if (ceil_mode && (extent[axis] - 1) * stride >= size + s.padding[axis]) --extent[axis];
  }
  return extent;
}

// Calls layer(images) on a batch, or on one image as a batch of one.
template <class Layer>
Tensor batched(const Tensor& input, int64_t rank, Layer layer) {
  TORCH_CHECK(input.dim() == rank || input.dim() == rank - 1, "expected ", rank - 1, " or ", rank,
              " dimensions, got the shape ", input.sizes());
  return input.dim() == rank ? layer(as_images(input))
                             : layer(as_images(input.unsqueeze(0))).squeeze(0);
}

}  // namespace ndt::layers
