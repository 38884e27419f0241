// Linear layers, and embeddings that share their weights. packing.cpp gives them those.

#include <ATen/core/Tensor.h>
#include <ATen/ops/linear_ops.h>

#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"
#include "cgo/layers/arguments.h"
#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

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
  TORCH_CHECK(!steps || layer.matrix.format == &kInt8, "only plain 8-bit weights take given steps");
  const ConvertedRows converted(layer.matrix, input.images, steps ? &*steps : nullptr);
  const Product product = {.weights = layer.matrix,
                           .rows = converted.rows,
                           .out = as_rows(out).images,
                           .residual = residual.images,
                           .activation = read_activation(args + 3),
                           .steps = converted.steps};
  multiply({&product, 1});
  return out;
}

// For TorchScript, whose inputs have no known type. One that the kernel cannot take, such as a
// sparse one, gets PyTorch's own result or error.
IValue any_linear(const IValue* args) {
  const Tensor& input = args[0].toTensor();
  const auto& layer = unpack<PackedLinear>(args[1]);
  const Matrix& matrix = layer.matrix;
  TORCH_CHECK(matrix.format == &kFloat32, "the layer is not float32");
  if (is_dense_float32(input) && input.dim() > 0 && input.size(-1) == layer.inputs) {
    const IValue plain[] = {input, args[1], {}, "", 0.0, 0.0, {}, {}};
    return linear(plain);
  }
  const Tensor weight = empty({matrix.columns, layer.inputs});
  const Tensor bias = matrix.bias ? empty({matrix.columns}) : Tensor();
  const Buffer<float> scratch(matrix.scratch_floats());
  for (int64_t i = 0; i < matrix.columns; ++i) {
    matrix.copy_column(i, layer.inputs, scratch.get(), floats(weight) + i * layer.inputs);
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
    Tensor out = linear_output(input, layer);
    if (!converted) converted.emplace(layer.matrix, (rows = as_rows(input)).images);
    products.push_back({.weights = layer.matrix,
                        .rows = converted->rows,
                        .out = as_rows(out).images,
                        .steps = converted->steps});
    const Panels &own = layer.matrix, &first = products[0].weights;
    TORCH_CHECK(own.format->numbers == first.format->numbers &&
                    own.format->rotates == first.format->rotates && own.balance == first.balance,
                "the layers take their input in different forms");
    outs.push_back(std::move(out));
  }
  if (converted) multiply(products);
  return outs;
}

// Gives the largest of each output in each text, whose rows lie end to end. It takes the outputs
// in blocks, so that they are never all held.
IValue linear_maxima(const IValue* args) {
  constexpr int64_t kBlockColumns = 768;  // whole panels, of any width
  const auto& layer = unpack<PackedLinear>(args[1]);
  const Matrix& matrix = layer.matrix;
  const Tensor& given = args[0].toTensor();
  TORCH_CHECK(given.dim() == 2 && given.size(1) == layer.inputs, "a linear layer of ", layer.inputs,
              " inputs cannot take the shape ", given.sizes());
  const int64_t rows = given.size(0);
  const Tensor held = read_lengths(args[2].toTensor().to(at::kLong), rows);
  const at::IntArrayRef lengths(held.data_ptr<int64_t>(), held.numel());
  const Held input = as_rows(given);
  const ConvertedRows converted(matrix, input.images);
  const Buffer<float> block(rows * kBlockColumns);
  const Tensor out = empty({std::ssize(lengths), matrix.columns});
  for (int64_t first = 0; first < matrix.columns; first += kBlockColumns) {
    Panels some = matrix.some_columns({first, first + kBlockColumns});
    if (matrix.bias) some.bias = matrix.bias + first;
    const Product product = {.weights = some,
                             .rows = converted.rows,
                             .out = Images::rows(block.get(), rows, some.columns, kBlockColumns),
                             .steps = converted.steps};
    multiply({&product, 1});
    const float* row = block.get();
    float* most = floats(out) + first;
    for (const int64_t length : lengths) {
      std::fill_n(most, some.columns, -INFINITY);
      for (int64_t token = 0; token < length; ++token, row += kBlockColumns) {
        for (int64_t i = 0; i < some.columns; ++i) {
          most[i] = (row[i] > most[i]) | std::isnan(row[i]) ? row[i] : most[i];
        }
      }
      most += matrix.columns;
    }
  }
  return out;
}

// Looks up rows of a linear layer's weights, for a table that is tied to them.
IValue embedding(const IValue* args) {
  const auto& layer = unpack<PackedLinear>(args[0]);
  const Matrix& table = layer.matrix;
  const Tensor& given = args[1].toTensor();
  const Tensor indices =
      (given.scalar_type() == at::kInt ? given.to(at::kLong) : given).contiguous();
  at::DimVector sizes(indices.sizes());
  sizes.push_back(layer.inputs);
  Tensor out = empty(sizes);
  const at::IntArrayRef wanted(indices.data_ptr<int64_t>(), indices.numel());
  for (const int64_t index : wanted) {
    TORCH_CHECK_INDEX(index >= 0 && index < table.columns, "index out of range in self");
  }
  float* const rows = floats(out);
  parallel(std::ssize(wanted), 4 * layer.inputs, table.scratch_floats(),
           [&](int64_t begin, int64_t end, float* scratch) {
             for (int64_t i = begin; i < end; ++i) {
               table.copy_column(wanted[i], layer.inputs, scratch, rows + i * layer.inputs);
             }
           });
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  define<linear>(
      library, "linear",
      "(Tensor input, Capsule weights, Tensor? residual=None, " + kFinish + ") -> Tensor");
  library.def("any_linear(Tensor input, Capsule weights) -> Tensor",
              torch::CppFunction::makeFromBoxedFunction<boxed<any_linear>>());
  define<linears>(library, "linears", "(Tensor input, Capsule[] weights) -> Tensor[]");
  define<linear_maxima>(library, "linear_maxima",
                        "(Tensor input, Capsule weights, Tensor lengths) -> Tensor");
  define<embedding>(library, "embedding", "(Capsule weights, Tensor indices) -> Tensor");
}

}  // namespace ndt::layers
