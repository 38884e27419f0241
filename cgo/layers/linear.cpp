// The ndtorch:: operators, which internal/compile/passes puts in place of ATen's. They check tensors and
// hand them to the kernels. At every precision they take and give float32.

#include <ATen/EmptyTensor.h>
#include <ATen/Version.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/linear_ops.h>
#include <ATen/ops/scaled_dot_product_attention_ops.h>
#include <c10/core/CPUAllocator.h>
#include <torch/csrc/stable/c/shim.h>
#include <torch/library.h>

#include <atomic>
#include <cmath>

#include "kernel_product.h"
#include "values.h"

// From ATen/Parallel.h, whose loops run on one thread in code that is built without OpenMP.
namespace at {
TORCH_API int get_num_threads();
TORCH_API bool in_parallel_region();
}  // namespace at

namespace ndt::kernel {

const Kernels* kernels_for([[maybe_unused]] Precision precision) {
#ifdef __x86_64__
  // Going by libtorch's choice lets ATEN_CPU_CAPABILITY hold our kernels back too.
  static const auto table = [] {
    const std::string level = at::get_cpu_capability();
    const bool wide = level == "AVX512";
    const Kernels* narrow = wide || level == "AVX2" ? &kAvx2 : nullptr;
    return std::array{wide ? &kAvx512 : narrow,
                      wide && __builtin_cpu_supports("avx512bf16") ? &kAvx512 : nullptr,
                      wide && __builtin_cpu_supports("avx512vnni") ? &kAvx512 : narrow};
  }();
  return table[static_cast<int>(precision)];
#else
  return nullptr;
#endif
}

void* allocate(size_t bytes) { return c10::GetCPUAllocator()->raw_allocate(bytes); }
void release(void* data) { c10::GetCPUAllocator()->raw_deallocate(data); }
int64_t thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

void run_on_threads(int64_t count, int64_t grain, void (*body)(int64_t, int64_t, void*),
                    void* with) {
  if (thread_count() == 1) return body(0, count, with);
  // The C interface would log an exception and lose it.
  std::exception_ptr failure;
  std::atomic_flag failed;
  auto guarded = [&](int64_t begin, int64_t end) {
    try {
      body(begin, end, with);
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  const auto run = [](int64_t begin, int64_t end, void* f) {
    (*static_cast<decltype(guarded)*>(f))(begin, end);
  };
  TORCH_CHECK(torch_parallel_for(0, count, grain, run, &guarded) == 0, "a parallel loop failed");
  if (failure) std::rethrow_exception(failure);
}

namespace {

using at::Tensor;
using c10::IValue;

struct PackedLinear final : torch::CustomClassHolder {
  PackedLinear(Matrix matrix, int64_t inputs) : matrix(std::move(matrix)), inputs(inputs) {}
  const Matrix matrix;
  const int64_t inputs;
};

struct PackedConvolution final : torch::CustomClassHolder {
  std::unique_ptr<Convolution> kernel;
  Sliding sliding;
  int64_t inputs, outputs;
  bool one_dimensional;  // It runs as a convolution of images that have one line.
};

template <class Packed>
const Packed& unpack(const IValue& value) {
  const auto* packed = dynamic_cast<const Packed*>(value.toCapsule().get());
  TORCH_CHECK(packed, "these weights were packed for another operator");
  return *packed;
}

Precision supported(Precision precision) {
  TORCH_CHECK(kernels_for(precision), "this CPU lacks the instructions for this operator");
  return precision;
}

Precision read_precision(std::string_view name) {
  if (name == "bf16") return Precision::kBFloat16;
  if (name == "int8") return Precision::kInt8;
  TORCH_CHECK(name.empty(), "unknown precision ", name);
  return Precision::kFloat32;
}

// Reads a name and two bounds.
Activation read_activation(const IValue* args) {
  constexpr std::string_view kNames[] = {"", "clamp", "gelu", "gelu_tanh", "silu", "hardswish"};
  const auto* found = std::ranges::find(kNames, args[0].toStringView());
  TORCH_CHECK(found != std::end(kNames), "unknown activation ", args[0].toStringView());
  return {static_cast<Activation::Kind>(found - kNames), static_cast<float>(args[1].toDouble()),
          static_cast<float>(args[2].toDouble())};
}

Pair read_pair(const IValue& value, int64_t least) {
  constexpr int64_t kMost = 1 << 14;  // No sum or product of these can overflow.
  const auto list = value.toDimVector();
  TORCH_CHECK(list.size() == 2 && std::min(list[0], list[1]) >= least &&
                  std::max(list[0], list[1]) <= kMost,
              "expected two numbers from ", least, " to ", kMost, ", got ", at::IntArrayRef(list));
  return {list[0], list[1]};
}

// Reads a stride, a padding and a dilation.
Sliding read_sliding(Pair size, const IValue* args) {
  return {size, read_pair(args[0], 1), read_pair(args[1], 0), read_pair(args[2], 1)};
}

// The tensor's elements, which must be float32; null for no tensor.
float* floats(const Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr<float>() : nullptr;
}

Tensor read_bias(const IValue& value, int64_t outputs) {
  return value.isNone() ? Tensor() : value.toTensor().expand({outputs}).contiguous();
}

// Lays a residual out like `out`.
Tensor read_residual(const IValue& value, const Tensor& out, at::MemoryFormat format) {
  if (value.isNone()) return {};
  const Tensor& residual = value.toTensor();
  return (residual.sizes() == out.sizes() ? residual : residual.expand(out.sizes()))
      .contiguous(format);
}

Tensor empty(at::IntArrayRef sizes, at::MemoryFormat format = at::MemoryFormat::Contiguous) {
  return at::detail::empty_cpu(sizes, at::kFloat, /*pin_memory=*/false, format);
}

IValue pack_linear(const IValue* args) {
  const Tensor& weight = args[0].toTensor();
  const Precision precision = supported(read_precision(args[2].toStringView()));
  TORCH_CHECK(weight.dim() == 2 && weight.numel() > 0, "expected a matrix of weights");
  const int64_t outputs = weight.size(0), inputs = weight.size(1);
  const Tensor bias = read_bias(args[1], outputs);
  Matrix matrix =
      precision == Precision::kFloat32
          ? pack_float32(floats(weight), floats(bias), outputs, inputs, weight.stride(0),
                         weight.stride(1))
          : pack(precision, floats(weight.contiguous()), floats(bias), outputs, 1, inputs);
  return IValue::make_capsule(c10::make_intrusive<PackedLinear>(std::move(matrix), inputs));
}

Tensor linear_output(const Tensor& input, const PackedLinear& layer) {
  TORCH_CHECK(input.dim() > 0 && input.size(-1) == layer.inputs, "a linear layer of ", layer.inputs,
              " inputs cannot take the shape ", input.sizes());
  at::DimVector sizes(input.sizes());
  sizes.back() = layer.matrix.columns;
  return empty(sizes);
}

IValue linear(const IValue* args) {
  const Tensor input = args[0].toTensor().contiguous();
  const auto& layer = unpack<PackedLinear>(args[1]);
  Tensor out = linear_output(input, layer);
  const Tensor residual = read_residual(args[2], out, at::MemoryFormat::Contiguous);
  const ConvertedRows converted(layer.matrix.precision, floats(input), input.numel() / layer.inputs,
                                layer.inputs);
  const Product product = {&layer.matrix,        converted.rows,   floats(out),
                           layer.matrix.columns, floats(residual), read_activation(args + 3)};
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
    const IValue plain[] = {input, args[1], {}, "", 0.0, 0.0};
    return linear(plain);
  }
  const Tensor weight = empty({matrix.columns, layer.inputs}), bias = empty({matrix.columns});
  for (int64_t i = 0; i < matrix.columns; ++i) {
    matrix.copy_column(i, floats(weight) + i * layer.inputs);
  }
  std::copy_n(matrix.bias.get(), matrix.columns, floats(bias));
  return at::_ops::linear::call(input, weight, bias);
}

IValue linears(const IValue* args) {
  const Tensor input = args[0].toTensor().contiguous();
  c10::List<Tensor> outs;
  std::optional<ConvertedRows> converted;
  std::vector<Product> products;
  for (const IValue& packed : args[1].toListRef()) {
    const auto& layer = unpack<PackedLinear>(packed);
    const Precision precision = layer.matrix.precision;
    Tensor out = linear_output(input, layer);
    if (!converted) {
      converted.emplace(precision, floats(input), input.numel() / layer.inputs, layer.inputs);
    }
    products.push_back({&layer.matrix, converted->rows, floats(out)});
    TORCH_CHECK(precision == products[0].matrix->precision, "the layers differ in precision");
    outs.push_back(std::move(out));
  }
  if (converted) multiply(products);
  return outs;
}

// Looks up rows of a linear layer's weights, for a table that is tied to them.
IValue embedding(const IValue* args) {
  const Matrix& table = unpack<PackedLinear>(args[0]).matrix;
  TORCH_CHECK(table.precision == Precision::kFloat32, "the table is not float32");
  const Tensor& given = args[1].toTensor();
  const Tensor indices =
      (given.scalar_type() == at::kInt ? given.to(at::kLong) : given).contiguous();
  at::DimVector sizes(indices.sizes());
  sizes.push_back(table.depth);
  Tensor out = empty(sizes);
  float* next = floats(out);
  for (const int64_t index : at::IntArrayRef(indices.data_ptr<int64_t>(), indices.numel())) {
    TORCH_CHECK_INDEX(index >= 0 && index < table.columns, "index out of range in self");
    table.copy_column(index, std::exchange(next, next + table.depth));
  }
  return out;
}

IValue pack_convolution(const IValue* args) {
  const Tensor& given = args[0].toTensor();
  const Tensor weight =
      (given.dim() == 3 ? given.unsqueeze(2) : given).permute({0, 2, 3, 1}).contiguous();
  TORCH_CHECK(weight.numel() > 0, "the weights are empty");
  const int64_t outputs = weight.size(0), inputs = weight.size(3);
  const Tensor bias = read_bias(args[1], outputs);
  const Sliding sliding = read_sliding({weight.size(1), weight.size(2)}, args + 2);
  const std::string_view method = args[5].toStringView();
  const Precision precision = supported(read_precision(args[6].toStringView()));
  TORCH_CHECK(
      precision == Precision::kFloat32 || (precision == Precision::kBFloat16 && method == "direct"),
      "the method ", method, " lacks this precision");

  auto layer = c10::make_intrusive<PackedConvolution>();
  layer->sliding = sliding;
  layer->outputs = outputs;
  layer->inputs = inputs;
  layer->one_dimensional = given.dim() == 3;
  if (method == "direct") {
    layer->kernel =
        direct_convolution(precision, floats(weight), floats(bias), outputs, inputs, sliding);
  } else if (method == "depthwise" && inputs == 1) {
    layer->kernel = depthwise_convolution(floats(weight), floats(bias), outputs, sliding);
    layer->inputs = outputs;
  } else {
    TORCH_CHECK((method == "winograd" && sliding.size == Pair{3, 3} &&
                 sliding.stride == Pair{1, 1} && sliding.dilation == Pair{1, 1}),
                "the method ", method, " does not suit these weights");
    layer->kernel =
        winograd_convolution(floats(weight), floats(bias), outputs, inputs, sliding.padding);
  }
  return IValue::make_capsule(std::move(layer));
}

// The input and the output of a window that slides over images, or over one image with no batch.
// The output is `spare`, if that fits.
struct Slide {
  Slide(const Tensor& input, const Sliding& s, std::optional<int64_t> channels, bool ceil_mode,
        const Tensor& spare = {})
      : batched(input.dim() != 3), in(batched ? input : input.unsqueeze(0)) {
    TORCH_CHECK(in.dim() == 4, "expected 3 or 4 dimensions, got the shape ", input.sizes());
    in = in.contiguous(at::MemoryFormat::ChannelsLast);
    Pair extent;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t size = in.size(2 + axis), stride = s.stride[axis];
      const int64_t slack = size + 2 * s.padding[axis] - (s.size[axis] - 1) * s.dilation[axis] - 1 +
                            (ceil_mode ? stride - 1 : 0);
      TORCH_CHECK(slack >= 0 && size > 0, "the shape ", input.sizes(), " is too small for a ",
                  s.size[0], " x ", s.size[1], " kernel");
      extent[axis] = slack / stride + 1;
      if (ceil_mode && (extent[axis] - 1) * stride >= size + s.padding[axis]) --extent[axis];
    }
    const std::array sizes = {in.size(0), channels.value_or(in.size(1)), extent[0], extent[1]};
    const bool fits = spare.defined() && spare.sizes().equals(sizes) &&
                      spare.is_contiguous(at::MemoryFormat::ChannelsLast) && !spare.is_alias_of(in);
    out = fits ? spare : empty(sizes, at::MemoryFormat::ChannelsLast);
  }

  static Images images(const Tensor& t) {
    return {floats(t), t.size(0), t.size(2), t.size(3), t.size(1)};
  }
  Tensor result() const { return batched ? out : out.squeeze(0); }

  const bool batched;
  Tensor in, out;
};

template <bool MayOverwriteResidual>
IValue convolution(const IValue* args) {
  const auto& layer = unpack<PackedConvolution>(args[1]);
  const Tensor& input = args[0].toTensor();
  const IValue added =
      layer.one_dimensional && !args[2].isNone() ? args[2].toTensor().unsqueeze(-2) : args[2];
  const bool overwrites = MayOverwriteResidual && layer.kernel->works_in_place();
  const Slide slide(layer.one_dimensional ? input.unsqueeze(-2) : input, layer.sliding,
                    layer.outputs, /*ceil_mode=*/false, overwrites ? added.toTensor() : Tensor());
  TORCH_CHECK(slide.in.size(1) == layer.inputs, "a convolution of ", layer.inputs,
              " input channels cannot take the shape ", input.sizes());
  const Tensor residual = read_residual(added, slide.out, at::MemoryFormat::ChannelsLast);
  layer.kernel->run(Slide::images(slide.in), floats(residual), read_activation(args + 3),
                    Slide::images(slide.out));
  return layer.one_dimensional ? slide.result().squeeze(-2) : slide.result();
}

IValue max_pool2d(const IValue* args) {
  supported(Precision::kFloat32);
  const Sliding sliding = read_sliding(read_pair(args[1], 1), args + 2);
  const Slide slide(args[0].toTensor(), sliding, std::nullopt, args[5].toBool());
  max_pool(Slide::images(slide.in), sliding, Slide::images(slide.out));
  return slide.result();
}

// Whether the kernel takes these: four dimensions that need no broadcasting, and whole rows.
bool suits_attention(const Tensor& query, const Tensor& key, const Tensor& value) {
  for (const Tensor* t : {&query, &key, &value}) {
    if (t->dim() != 4 || t->numel() == 0 || t->stride(3) != 1 ||
        t->sizes().slice(0, 2) != query.sizes().slice(0, 2)) {
      return false;
    }
  }
  // A few queries, as in decoding, would not repay the packing of many keys.
  return key.size(3) == query.size(3) && (query.size(2) >= kTileRows || key.size(2) <= 64);
}

IValue attention(const IValue* args) {
  supported(Precision::kFloat32);
  const Tensor &query = args[0].toTensor(), &key = args[1].toTensor(), &value = args[2].toTensor();
  const auto given_mask = args[3].toOptional<Tensor>();
  const bool causal = args[4].toBool();
  const auto scale = args[5].toOptional<double>();
  TORCH_CHECK(key.size(-2) == value.size(-2), "there are ", key.size(-2), " keys but ",
              value.size(-2), " values");
  if (!suits_attention(query, key, value) || (causal && given_mask)) {
    return at::_ops::scaled_dot_product_attention::call(query, key, value, given_mask, 0, causal,
                                                        scale, false);
  }

  const int64_t batch = query.size(0), heads = query.size(1), queries = query.size(2);
  const int64_t keys = key.size(2), features = query.size(3), value_features = value.size(3);
  Tensor mask;
  if (given_mask) {
    mask = given_mask->expand({batch, heads, queries, keys});
    if (mask.stride(3) != 1) mask = mask.contiguous();
  }
  // Models join the heads next, which this layout makes free.
  Tensor out = at::detail::empty_strided_cpu(
      {batch, heads, queries, value_features},
      {queries * heads * value_features, value_features, heads * value_features, 1}, at::kFloat);
  const auto view = [](const Tensor& t) {
    return t.defined() ? Heads{floats(t), t.stride(0), t.stride(1), t.stride(2)} : Heads{};
  };
  attend({view(query), view(key), view(value), view(out), view(mask), batch, heads, queries, keys,
          features, value_features, static_cast<float>(scale.value_or(1 / std::sqrt(features))),
          causal});
  return out;
}

template <IValue (*Operator)(const IValue*)>
void boxed(const c10::OperatorHandle& op, Stack* stack) {
  const auto first = stack->end() - std::ssize(op.schema().arguments());
  *first = Operator(&*first);
  stack->erase(first + 1, stack->end());
}

template <IValue (*Operator)(const IValue*)>
void define(torch::Library& library, const std::string& name, const std::string& signature) {
  library.def((name + signature).c_str());
  library.impl(name.c_str(),
               torch::dispatch(c10::DispatchKey::CPU,
                               torch::CppFunction::makeFromBoxedFunction<boxed<Operator>>()));
}

}  // namespace

TORCH_LIBRARY(ndtorch, library) {
  const std::string layer =
      "(Tensor input, Capsule weights, Tensor? residual=None, str activation='', float low=0., "
      "float high=0.) -> Tensor";
  const std::string sliding = "int[2] stride, int[2] padding, int[2] dilation";
  define<pack_linear>(library, "pack_linear",
                      "(Tensor weight, Tensor? bias, str precision) -> Capsule");
  define<linear>(library, "linear", layer);
  library.def("any_linear(Tensor input, Capsule weights) -> Tensor",
              torch::CppFunction::makeFromBoxedFunction<boxed<any_linear>>());
  define<linears>(library, "linears", "(Tensor input, Capsule[] weights) -> Tensor[]");
  define<embedding>(library, "embedding", "(Capsule weights, Tensor indices) -> Tensor");
  define<pack_convolution>(
      library, "pack_convolution",
      "(Tensor weight, Tensor? bias, " + sliding + ", str method, str precision) -> Capsule");
  define<convolution<false>>(library, "convolution", layer);
  define<convolution<true>>(library, "convolution_",
                            "(Tensor input, Capsule weights, Tensor(a!) residual, str activation, "
                            "float low, float high) -> Tensor(a!)");
  define<max_pool2d>(
      library, "max_pool2d",
      "(Tensor self, int[2] kernel_size, " + sliding + ", bool ceil_mode) -> Tensor");
  define<attention>(library, "attention",
                    "(Tensor query, Tensor key, Tensor value, Tensor? mask, bool is_causal, "
                    "float? scale) -> Tensor");
}

// precision -> whether this CPU has kernels for it
NDT_ENTRY(kernels_exist) { out.boolean(kernels_for(read_precision(in.string())) != nullptr); }

// operator, overload -> whether it may draw random numbers
NDT_ENTRY(operator_is_random) {
  const std::string name = in.string(), overload = in.string();
  out.boolean(c10::Dispatcher::singleton()
                  .findSchemaOrThrow(name.c_str(), overload.c_str())
                  .hasTag(at::Tag::nondeterministic_seeded));
}

}  // namespace ndt::kernel
