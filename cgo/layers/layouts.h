// Tensors as the kernels see them, and the memory of results. Each function that returns a tensor
// in some layout copies it only if it must.

#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>

#include "cgo/kernels/formula.h"
#include "cgo/kernels/images.h"
#include "cgo/torch/values.h"

namespace ndt::layers {

using namespace kernel;
using at::Tensor;
using c10::IValue;

// The tensor's elements, which must be float32; null for no tensor.
inline float* floats(const Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr<float>() : nullptr;
}

inline Tensor empty(at::IntArrayRef sizes) { return at::detail::empty_cpu(sizes, at::kFloat); }

inline Tensor expanded(const Tensor& tensor, at::IntArrayRef sizes) {
  return tensor.sizes() == sizes ? tensor : tensor.expand(sizes);
}

// A tensor, broadcast to a number of dimensions.
Strided strided(const Tensor& tensor, size_t rank);
// The two have the same shape.
void copy_into(const Tensor& from, const Tensor& to);
Tensor contiguous(const Tensor& tensor);

// A tensor, and where its pixels are.
struct Held {
  Tensor tensor;
  Images images;
};

// The rows along a tensor's last dimension, as one line.
Held as_rows(const Tensor& tensor);
// For the shapes [batch, channels, height, width] and [batch, channels, width].
Held as_images(const Tensor& tensor);

// Returns new images of such a shape, with the channels last.
//
// `place` points to the two arguments of kPlace, or is null. They make the result a slice of a
// wider one, which a cat will be. `place` is its first channel there and that one's number of
// channels. `beside` is an earlier slice of it, and without one, it is allocated now.
Tensor new_images(at::IntArrayRef sizes, const IValue* place = nullptr);

// Returns channels-last images in the memory of `slice`, which must start at its first pixel: so
// many channels from `first` on, where a pixel has `total`. It returns no tensor if that memory
// has another size.
Tensor images_beside(const Tensor& slice, at::IntArrayRef sizes, int64_t first, int64_t total);

}  // namespace ndt::layers
