// Registers functions as the ndtorch:: operators, which internal/compile/passes puts in place of
// ATen's. They check tensors and hand them to the kernels. At every precision they take and give
// float32.

#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "cgo/layers/arguments.h"

namespace ndt::layers {

// Parts of signatures.
inline const std::string kActivation = "str activation='', float low=0., float high=0.";
inline const std::string kSliding = "int[2] stride, int[2] padding, int[2] dilation";
// A layer with packed weights gives activation(layer(input) + residual). An 8-bit one may be told
// that its input is (q - zero) * scale, for whole q from 0 to 255.
inline const std::string kFinish = kActivation + ", Tensor? scale=None, Tensor? zero=None";
// Where a result's channels go; see new_images.
inline const std::string kPlace = "int[] place=[], Tensor? beside=None";

inline const Format& supported(const Format& format) {
  TORCH_CHECK(kernels_for(format.numbers), "this CPU lacks the instructions for this operator");
  return format;
}

enum class Needs { kNothing, kKernels };

template <IValue (*Operator)(const IValue*), Needs Need = Needs::kKernels>
void boxed(const c10::OperatorHandle& op, Stack* stack) {
  if (Need == Needs::kKernels) supported(kFloat32);
  const auto first = stack->end() - std::ssize(op.schema().arguments());
  *first = Operator(&*first);
  stack->erase(first + 1, stack->end());
}

template <IValue (*Operator)(const IValue*), Needs Need = Needs::kKernels>
void define(torch::Library& library, const std::string& name, const std::string& signature) {
  library.def((name + signature).c_str());
  library.impl(name.c_str(),
               torch::dispatch(c10::DispatchKey::CPU,
                               torch::CppFunction::makeFromBoxedFunction<boxed<Operator, Need>>()));
}

}  // namespace ndt::layers
