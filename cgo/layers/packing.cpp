// Rounding and packing the weights of linear layers.

#include <ATen/core/Tensor.h>

#include "cgo/kernels/threads.h"
#include "cgo/kernels/weights/balance.h"
#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

// A matrix of weights as the kernels see it, and the tensors that hold it.
struct Given {
  Tensor weight, scales;
  Unpacked unpacked;
  Tensor factors = {};

  // Has the weights divided by a balance, if there is one, when they are rounded.
  void divide_by(const Tensor& balance) {
    if (!balance.defined()) return;
    factors = empty(balance.sizes());
    unpacked.factors = floats(factors);
    std::transform(floats(balance), floats(balance) + balance.numel(), floats(factors),
                   [](float factor) { return 1 / factor; });
  }
};

Tensor read_balance(const IValue& value, const Format& format, int64_t inputs) {
  if (value.isNone()) return {};
  TORCH_CHECK(format.rotates, "the format ", format.name, " takes no balance");
  const Tensor balance = read_floats(value.toTensor());
  TORCH_CHECK(balance.sizes().equals({inputs}), "a balance of the shape ", balance.sizes(),
              " does not suit a layer of ", inputs, " inputs");
  return balance;
}

// Reads floats of any type, or 8-bit levels as floats.
Given read_unrounded(const Tensor& weight, const Tensor& scales = {}) {
  TORCH_CHECK(weight.dim() == 2 && weight.numel() > 0, "expected a matrix of weights");
  const Format* format = weight.scalar_type() == at::kBFloat16 ? &kBFloat16Halves
                         : weight.scalar_type() == at::kHalf   ? &kFloat16Halves
                                                               : &kFloat32;
  const Tensor dense = format == &kFloat32 ? read_floats(weight) : weight.contiguous();
  return {dense, scales, {format, dense.data_ptr(), 1, weight.size(1), floats(scales)}};
}

int64_t stored_bytes(const Format& format, int64_t inputs) {
  TORCH_CHECK(format.rotates, "the format ", format.name, " is not one that is stored");
  TORCH_CHECK(inputs > 0 && inputs <= INT32_MAX, "a layer cannot have ", inputs, " inputs");
  return format.bytes(format.row_words(inputs));
}

// Reads what round_weights gave, with any leading dimensions.
Given read_rounded(const Tensor& levels, const IValue& scales, const Format& format,
                   int64_t inputs) {
  const int64_t bytes = stored_bytes(format, inputs);
  TORCH_CHECK(levels.scalar_type() == at::kByte && levels.dim() > 0 && levels.size(-1) == bytes &&
                  scales.isTensor() && scales.toTensor().numel() * bytes == levels.numel(),
              "weights of ", inputs, " inputs in the format ", format.name, " have ", bytes,
              " bytes and a scale for each output");
  const Tensor dense = levels.contiguous(), own = read_floats(scales.toTensor());
  return {dense, own, {&format, dense.data_ptr(), 1, inputs, floats(own)}};
}

Given read_part(const Tensor& weight, const IValue& scales, const Format& format, int64_t inputs) {
  if (weight.scalar_type() == at::kByte && !scales.isNone()) {
    return read_rounded(weight, scales, format, inputs);
  }
  return read_unrounded(weight, read_scales(scales, format, weight));
}

void set_next_columns(PackedLinear& layer, const Tensor& weight, const IValue& scales) {
  Matrix& matrix = layer.matrix;
  Given given = read_part(weight, scales, *matrix.format, layer.inputs);
  const Range some = {layer.set_columns, layer.set_columns + weight.size(0)};
  TORCH_CHECK(weight.dim() == 2 && given.unpacked.channels == layer.inputs &&
                  some.end <= matrix.columns &&
                  (some.end == matrix.columns || some.end % matrix.kernels->panel_width == 0),
              "the weights ", weight.sizes(), " are not the next part of this layer");
  if (given.unpacked.format != matrix.format) given.divide_by(layer.balance);
  matrix.set(some, given.unpacked);
  layer.set_columns = some.end;
}

IValue pack_linear(const IValue* args) {
  const Tensor& weight = args[0].toTensor();
  const Format& format = supported(read_format(args[2].toStringView()));
  TORCH_CHECK(!format.by_pixels, "the format ", format.name, " is only for convolutions");
  TORCH_CHECK(weight.dim() == 2 && weight.numel() > 0, "expected a matrix of weights");
  const int64_t outputs = args[4].isNone() ? weight.size(0) : args[4].toInt();
  const int64_t inputs = args[5].isNone() ? weight.size(1) : args[5].toInt();
  TORCH_CHECK(std::min(outputs, inputs) > 0 && std::max(outputs, inputs) <= INT32_MAX,
              "a layer cannot have ", inputs, " inputs and ", outputs, " outputs");
  auto layer = c10::make_intrusive<PackedLinear>(
      Matrix(format, outputs, format.row_words(inputs), floats(read_vector(args[1], outputs)),
             Lifetime::kModel),
      inputs);
  layer->matrix.for_few_rows = args[6].toBool();
  layer->balance = read_balance(args[7], format, inputs);
  layer->matrix.balance = floats(layer->balance);
  set_next_columns(*layer, weight, args[3]);
  return IValue::make_capsule(std::move(layer));
}

IValue pack_more(const IValue* args) {
  set_next_columns(unpack<PackedLinear>(args[0]), args[1].toTensor(), args[2]);
  return args[0];
}

IValue round_weights(const IValue* args) {
  Given given = read_unrounded(args[0].toTensor());
  const Format& format = read_format(args[1].toStringView());
  given.divide_by(read_balance(args[2], format, given.unpacked.channels));
  const int64_t outputs = given.weight.size(0);
  const Tensor levels =
      at::detail::empty_cpu({outputs, stored_bytes(format, given.unpacked.channels)}, at::kByte);
  const Tensor scales = empty({outputs});
  round_columns(format, given.unpacked, outputs, static_cast<std::byte*>(levels.data_ptr()),
                floats(scales));
  return c10::List<Tensor>({levels, scales});
}

IValue restore_weights(const IValue* args) {
  const Format& format = read_format(args[2].toStringView());
  const int64_t inputs = args[3].toInt();
  const Given given = read_rounded(args[0].toTensor(), args[1], format, inputs);
  const Tensor balance = read_balance(args[4], format, inputs);
  const float* const factors = floats(balance);
  at::DimVector sizes(given.weight.sizes());
  const int64_t bytes = std::exchange(sizes.back(), inputs);
  const Tensor out = empty(sizes);
  float* const rows = floats(out);
  const auto* const stored = static_cast<const std::byte*>(given.unpacked.data);
  parallel(given.scales.numel(), inputs, 4 * format.row_words(inputs),
           [&](int64_t begin, int64_t end, float* scratch) {
             for (int64_t i = begin; i < end; ++i) {
               format.restore(stored + i * bytes, inputs, given.unpacked.scales[i], scratch);
               if (factors) multiply_each(scratch, factors, inputs, scratch);
               std::copy_n(scratch, inputs, rows + i * inputs);
             }
           });
  return out;
}

Survey read_survey(const Tensor& survey, int64_t inputs) {
  TORCH_CHECK(is_dense_float32(survey) && survey.is_contiguous() &&
                  survey.sizes().equals({Survey::kFloats, inputs}),
              "expected a survey of ", inputs, " inputs, got the shape ", survey.sizes());
  return {floats(survey), inputs};
}

IValue survey_inputs(const IValue* args) {
  const Given given = read_unrounded(args[0].toTensor());
  const int64_t inputs = given.unpacked.channels;
  const Tensor out = empty({Survey::kFloats, inputs});
  const Survey survey = read_survey(out, inputs);
  if (args[1].isNone()) {
    survey.clear();
  } else {
    std::copy_n(read_survey(args[1].toTensor(), inputs).data, out.numel(), survey.data);
  }
  survey.add(given.unpacked, given.weight.size(0));
  return out;
}

IValue balance_inputs(const IValue* args) {
  const auto given = args[0].toListRef();
  TORCH_CHECK(!given.empty(), "expected a survey");
  const int64_t inputs = given[0].toTensor().size(-1);
  std::vector<Survey> surveys;
  for (const IValue& survey : given) surveys.push_back(read_survey(survey.toTensor(), inputs));
  const Tensor balance = empty({inputs});
  find_balance(surveys, floats(balance));
  return balance;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // The weight is floats; or signed 8-bit levels, with scales; or the bytes and scales that
  // round_weights gave, with `inputs`. With `outputs`, it is the first of the layer's rows, and
  // pack_more takes the others in order.
  define<pack_linear>(library, "pack_linear",
                      "(Tensor weight, Tensor? bias, str format, Tensor? scales=None, int? "
                      "outputs=None, int? inputs=None, bool for_few_rows=False, "
                      "Tensor? balance=None) -> Capsule");
  define<pack_more>(library, "pack_more",
                    "(Capsule weights, Tensor weight, Tensor? scales=None) -> Capsule");
  // It gives a row of bytes for each output, and the scales. They are the same on every CPU.
  define<round_weights>(library, "round_weights",
                        "(Tensor weight, str format, Tensor? balance=None) -> Tensor[]");
  define<restore_weights>(library, "restore_weights",
                          "(Tensor levels, Tensor scales, str format, int inputs, "
                          "Tensor? balance=None) -> Tensor");
  // These find the `balance` that the others take, for layers that read the same input. A survey
  // covers some rows of one layer's weights, and goes on from that of the `earlier` rows.
  define<survey_inputs>(library, "survey_inputs", "(Tensor weight, Tensor? earlier) -> Tensor");
  define<balance_inputs>(library, "balance_inputs", "(Tensor[] surveys) -> Tensor");
}

}  // namespace ndt::layers
