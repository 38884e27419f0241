// Reading the arguments that the layers have in common.

#pragma once

#include "cgo/kernels/weights/matrix.h"
#include "cgo/layers/layouts.h"

namespace ndt::layers {

template <class Packed>
Packed& unpack(const IValue& value) {
  auto* packed = dynamic_cast<Packed*>(value.toCapsule().get());
  TORCH_CHECK(packed, "these weights were packed for another operator");
  return *packed;
}

inline const Format& read_format(std::string_view name) {
  const Format* format = format_named(name);
  TORCH_CHECK(format, "unknown format of weights ", name);
  return *format;
}

inline Activation read_activation(std::string_view name, double low, double high) {
  constexpr std::string_view kNames[] = {"",          "clamp", "leaky_relu", "gelu",
                                         "gelu_tanh", "silu",  "hardswish",  "hardsigmoid",
                                         "sigmoid",   "tanh",  "round",      "rough_gelu"};
  const auto* found = std::ranges::find(kNames, name);
  TORCH_CHECK(found != std::end(kNames), "unknown activation ", name);
  return {static_cast<Activation::Kind>(found - kNames), static_cast<float>(low),
          static_cast<float>(high)};
}

// Reads the three arguments of kActivation.
inline Activation read_activation(const IValue* args) {
  return read_activation(args[0].toStringView(), args[1].toDouble(), args[2].toDouble());
}

// Reads two arguments, which may be absent: the scale and the zero point of a layer's input.
inline std::optional<Quantization> read_quantization(const IValue* args) {
  if (args[0].isNone()) return {};
  const int64_t zero =
      args[1].toTensor().item<int64_t>() + kernels_for(Numbers::kInt8)->lowest_level;
  return Quantization{static_cast<float>(args[0].toTensor().item<double>()),
                      static_cast<float>(zero)};
}

inline Pair read_pair(const IValue& value, int64_t least) {
  constexpr int64_t kMost = 1 << 14;  // No sum or product of these can overflow.
  const auto list = value.toDimVector();
  TORCH_CHECK(list.size() == 2 && std::min(list[0], list[1]) >= least &&
                  std::max(list[0], list[1]) <= kMost,
              "expected two numbers from ", least, " to ", kMost, ", got ", at::IntArrayRef(list));
  return {list[0], list[1]};
}

// Reads the three arguments of kSliding.
inline Sliding read_sliding(Pair size, const IValue* args) {
  return {size, read_pair(args[0], 1), read_pair(args[1], 0), read_pair(args[2], 1)};
}

// Returns the lengths of texts that have so many tokens in all.
inline Tensor read_lengths(const IValue& given, int64_t tokens) {
  Tensor lengths = given.toTensor().contiguous();
  int64_t left = tokens;
  for (const int64_t length : at::IntArrayRef(lengths.data_ptr<int64_t>(), lengths.numel())) {
    TORCH_CHECK(length >= 0 && length <= left, "the texts have more than the ", tokens, " tokens");
    left -= length;
  }
  TORCH_CHECK(left == 0, "the texts have fewer than the ", tokens, " tokens");
  return lengths;
}

// Returns weights of any float type as contiguous float32.
inline Tensor read_floats(const Tensor& given) { return contiguous(given.to(at::kFloat)); }

// Reads a value for each of some channels, or none.
inline Tensor read_vector(const IValue& value, int64_t channels) {
  if (value.isNone()) return {};
  const Tensor& given = value.toTensor();
  return read_floats(given.sizes().equals({channels}) ? given : given.expand({channels}));
}

// Reads the scales of weights that are 8-bit already, or none.
inline Tensor read_scales(const IValue& value, const Format& format, const Tensor& weight) {
  if (value.isNone()) return {};
  TORCH_CHECK(&format == &kInt8 && weight.scalar_type() == at::kChar,
              "only 8-bit weights have scales");
  return read_vector(value.toTensor().flatten(), weight.size(0));
}

struct PackedLinear final : torch::CustomClassHolder {
  PackedLinear(Matrix matrix, int64_t inputs) : matrix(std::move(matrix)), inputs(inputs) {}
  Matrix matrix;  // Only loading changes it.
  const int64_t inputs;
  int64_t set_columns = 0;
  Tensor balance;  // It holds the matrix's, which the layers that read one input share.
};

}  // namespace ndt::layers
