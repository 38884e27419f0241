// Reading the arguments that the layers have in common, and making their results.

#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>

#include <algorithm>

#include "cgo/kernels/product.h"
#include "cgo/torch/values.h"

namespace ndt::layers {

using namespace kernel;
using at::Tensor;
using c10::IValue;

template <class Packed>
const Packed& unpack(const IValue& value) {
  const auto* packed = dynamic_cast<const Packed*>(value.toCapsule().get());
  TORCH_CHECK(packed, "these weights were packed for another operator");
  return *packed;
}

inline Precision supported(Precision precision) {
  TORCH_CHECK(kernels_for(precision), "this CPU lacks the instructions for this operator");
  return precision;
}

inline Precision read_precision(std::string_view name) {
  if (name == "bf16") return Precision::kBFloat16;
  if (name == "int8") return Precision::kInt8;
  TORCH_CHECK(name.empty(), "unknown precision ", name);
  return Precision::kFloat32;
}

// Reads three arguments: the activation's name, and the bounds of a clamp.
inline Activation read_activation(const IValue* args) {
  constexpr std::string_view kNames[] = {"", "clamp", "gelu", "gelu_tanh", "silu", "hardswish"};
  const auto* found = std::ranges::find(kNames, args[0].toStringView());
  TORCH_CHECK(found != std::end(kNames), "unknown activation ", args[0].toStringView());
  return {static_cast<Activation::Kind>(found - kNames), static_cast<float>(args[1].toDouble()),
          static_cast<float>(args[2].toDouble())};
}

// The tensor's elements, which must be float32; null for no tensor.
inline float* floats(const Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr<float>() : nullptr;
}

inline Tensor read_bias(const IValue& value, int64_t outputs) {
  return value.isNone() ? Tensor() : value.toTensor().expand({outputs}).contiguous();
}

// Packs weights of shape [outputs, ..., inputs]. With `scales`, they are 8-bit already.
inline Matrix read_weights(Precision precision, const Tensor& weight, const Tensor& bias,
                           const IValue& scales) {
  const Tensor dense = weight.contiguous();
  const int64_t outputs = dense.size(0), inputs = dense.size(-1);
  const int64_t taps = dense.numel() / outputs / inputs;
  if (scales.isNone()) return pack(precision, floats(dense), floats(bias), outputs, taps, inputs);
  TORCH_CHECK(precision == Precision::kInt8, "only 8-bit weights have scales");
  const Tensor each = scales.toTensor().to(at::kFloat).flatten().expand({outputs}).contiguous();
  return pack_int8(dense.data_ptr<int8_t>(), floats(each), floats(bias), outputs, taps, inputs);
}

// Reads two arguments, which may be absent: the scale and the zero point of a layer's input.
inline std::optional<Quantization> read_quantization(const IValue* args) {
  if (args[0].isNone()) return {};
  return Quantization{static_cast<float>(args[0].toTensor().item<double>()),
                      static_cast<int32_t>(args[1].toTensor().item<int64_t>())};
}

// Lays a residual out like `out`.
inline Tensor read_residual(const IValue& value, const Tensor& out, at::MemoryFormat format) {
  if (value.isNone()) return {};
  const Tensor& residual = value.toTensor();
  return (residual.sizes() == out.sizes() ? residual : residual.expand(out.sizes()))
      .contiguous(format);
}

inline Tensor empty(at::IntArrayRef sizes, at::MemoryFormat format = at::MemoryFormat::Contiguous) {
  return at::detail::empty_cpu(sizes, at::kFloat, /*pin_memory=*/false, format);
}

}  // namespace ndt::layers
