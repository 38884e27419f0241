// Linear layers, and embeddings that share their weights.

#include <ATen/core/Tensor.h>
#include <ATen/ops/linear_ops.h>

#include "cgo/kernels/product.h"
#include "cgo/layers/arguments.h"
#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

void set_next_columns(PackedLinear& layer, const Tensor& weight, const Tensor& scales = {}) {
  const Range some = {layer.set_columns, layer.set_columns + weight.size(0)};
  TORCH_CHECK(
      weight.dim() == 2 && weight.size(1) == layer.inputs && some.end <= layer.matrix.columns &&
          (some.end == layer.matrix.columns || some.end % layer.matrix.kernels->panel_width == 0),
      "the weights ", weight.sizes(), " are not the next part of this layer");
  const Precision kept = layer.matrix.precision;
  if ((kept == Precision::kHalvesBFloat16 && weight.scalar_type() == at::kBFloat16) ||
      (kept == Precision::kHalvesFloat16 && weight.scalar_type() == at::kHalf)) {
    layer.matrix.set_halves(some, static_cast<const uint16_t*>(weight.contiguous().data_ptr()));
  } else {
    layer.matrix.set(some, floats(read_floats(weight)), 1, layer.inputs, floats(scales));
  }
  layer.set_columns = some.end;
}

IValue pack_linear(const IValue* args) {
  const Tensor& weight = args[0].toTensor();
  const Precision precision = supported(read_precision(args[2].toStringView()));
  TORCH_CHECK(weight.dim() == 2 && weight.numel() > 0, "expected a matrix of weights");
  const int64_t outputs = args[4].isNone() ? weight.size(0) : args[4].toInt(),
                inputs = weight.size(1);
  TORCH_CHECK(outputs > 0 && outputs <= INT32_MAX, "a layer cannot have ", outputs, " outputs");
  auto layer = c10::make_intrusive<PackedLinear>(
      Matrix(precision, outputs, words_for(precision, inputs),
             floats(read_vector(args[1], outputs)), Lifetime::kModel),
      inputs);
  set_next_columns(*layer, weight, read_scales(args[3], precision, weight));
  return IValue::make_capsule(std::move(layer));
}

IValue pack_more(const IValue* args) {
  set_next_columns(unpack<PackedLinear>(args[0]), args[1].toTensor());
  return args[0];
}

Tensor linear_output(const Tensor& input, const PackedLinear& layer) {
  TORCH_CHECK(input.dim() > 0 && input.size(-1) == layer.inputs, "a linear layer of ", layer.inputs,
              " inputs cannot take the shape ", input.sizes());
  at::DimVector sizes(input.sizes());
  sizes.back() = layer.matrix.columns;
  return empty(sizes);
}

IValue linear(const IValue* args) {
  const auto& layer = unpack<PackedLinear>(args[1]);
  Tensor out = linear_output(args[0].toTensor(), layer);
  const Held input = as_rows(args[0].toTensor());
  const Held residual =
      args[2].isNone() ? Held{} : as_rows(expanded(args[2].toTensor(), out.sizes()));
  const auto steps = read_quantization(args + 6);
  const ConvertedRows converted(layer.matrix.precision, input.images, steps ? &*steps : nullptr);
  const Product product = {layer.matrix, converted.rows, as_rows(out).images, residual.images,
                           read_activation(args + 3)};
  multiply({&product, 1});
  return out;
}

// For TorchScript, whose inputs have no known type. One that the kernel cannot take, such as a
// sparse one, gets PyTorch's own result or error.
IValue any_linear(const IValue* args) {
  const Tensor& input = args[0].toTensor();
  const auto& layer = unpack<PackedLinear>(args[1]);
  const Matrix& matrix = layer.matrix;
  TORCH_CHECK(matrix.precision == Precision::kFloat32, "the layer is not float32");
  if (is_dense_float32(input) && input.dim() > 0 && input.size(-1) == layer.inputs) {
    const IValue plain[] = {input, args[1], {}, "", 0.0, 0.0, {}, {}};
    return linear(plain);
  }
  const Tensor weight = empty({matrix.columns, layer.inputs});
  const Tensor bias = matrix.bias ? empty({matrix.columns}) : Tensor();
  for (int64_t i = 0; i < matrix.columns; ++i) {
    matrix.copy_column(i, layer.inputs, floats(weight) + i * layer.inputs);
  }
  if (matrix.bias) std::copy_n(matrix.bias, matrix.columns, floats(bias));
  return at::_ops::linear::call(input, weight, bias);
}

IValue linears(const IValue* args) {
  const Tensor& input = args[0].toTensor();
  Held rows;
  c10::List<Tensor> outs;
  std::optional<ConvertedRows> converted;
  std::vector<Product> products;
  for (const IValue& packed : args[1].toListRef()) {
    const auto& layer = unpack<PackedLinear>(packed);
    const Precision precision = layer.matrix.precision;
    Tensor out = linear_output(input, layer);
    if (!converted) converted.emplace(precision, (rows = as_rows(input)).images);
    products.push_back({layer.matrix, converted->rows, as_rows(out).images});
    TORCH_CHECK(arithmetic_of(precision) == arithmetic_of(products[0].weights.precision),
                "the layers differ in precision");
    outs.push_back(std::move(out));
  }
  if (converted) multiply(products);
  return outs;
}

// Looks up rows of a linear layer's weights, for a table that is tied to them.
IValue embedding(const IValue* args) {
  const auto& layer = unpack<PackedLinear>(args[0]);
  const Matrix& table = layer.matrix;
  TORCH_CHECK(table.precision == Precision::kFloat32 || is_narrow(table.precision),
              "the table cannot be read at its precision");
  const Tensor& given = args[1].toTensor();
  const Tensor indices =
      (given.scalar_type() == at::kInt ? given.to(at::kLong) : given).contiguous();
  at::DimVector sizes(indices.sizes());
  sizes.push_back(layer.inputs);
  Tensor out = empty(sizes);
  float* next = floats(out);
  for (const int64_t index : at::IntArrayRef(indices.data_ptr<int64_t>(), indices.numel())) {
    TORCH_CHECK_INDEX(index >= 0 && index < table.columns, "index out of range in self");
    table.copy_column(index, layer.inputs, std::exchange(next, next + layer.inputs));
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // With `outputs`, the weight is the first of the layer's rows, and pack_more takes the others in
  // order.
  define<pack_linear>(library, "pack_linear",
                      "(Tensor weight, Tensor? bias, str precision, Tensor? scales=None, int? "
                      "outputs=None) -> Capsule");
  define<pack_more>(library, "pack_more", "(Capsule weights, Tensor weight) -> Capsule");
  define<linear>(
      library, "linear",
      "(Tensor input, Capsule weights, Tensor? residual=None, " + kFinish + ") -> Tensor");
  library.def("any_linear(Tensor input, Capsule weights) -> Tensor",
              torch::CppFunction::makeFromBoxedFunction<boxed<any_linear>>());
  define<linears>(library, "linears", "(Tensor input, Capsule[] weights) -> Tensor[]");
  define<embedding>(library, "embedding", "(Capsule weights, Tensor indices) -> Tensor");
}

}  // namespace ndt::layers
