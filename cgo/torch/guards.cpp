// Checks for the faults that a model's input can cause deep inside the model, where Go's guards do
// not see the call. Each sits on the BackendSelect key, which every call passes on its way to a
// kernel, so it costs other operators nothing.

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/isfinite.h>
#include <ATen/ops/result_type.h>
#include <torch/library.h>

#include <algorithm>
#include <limits>

namespace ndt {
namespace {

using Arguments = c10::ArrayRef<c10::IValue>;

template <class T>
bool overflows(const at::Tensor& dividend, const at::Tensor& divisor) {
  constexpr auto kType = c10::CppTypeToScalarType<T>::value;
  const at::Tensor by = divisor.to(kType).resolve_neg().contiguous();
  const T* first = by.const_data_ptr<T>();
  if (std::find(first, first + by.numel(), T{-1}) == first + by.numel()) return false;
  const at::Tensor smallest = dividend.to(kType).eq(std::numeric_limits<T>::min());
  return smallest.logical_and(by.eq(-1)).any().is_nonzero();
}

// self, other, rounding_mode. The processor traps when the smallest int32 or int64 is divided by
// -1. Narrower integers are divided as 32-bit ones, and are safe.
void check_division(Arguments args) {
  if (!args[2].isString() || args[2].toStringRef() != "trunc") return;
  const at::Tensor &dividend = args[0].toTensor(), &divisor = args[1].toTensor();
  if (dividend.is_floating_point() || !divisor.is_cpu()) return;
  const auto type = at::result_type(dividend, divisor);
  TORCH_CHECK(!(type == at::kLong && overflows<int64_t>(dividend, divisor)) &&
                  !(type == at::kInt && overflows<int32_t>(dividend, divisor)),
              "integer overflow: the smallest integer divided by -1");
}

void check_shape(const char* what, const at::Tensor& tensor, c10::IntArrayRef shape) {
  TORCH_CHECK(tensor.sizes() == shape, "lstm: expected ", what, " of shape ", shape, ", got ",
              tensor.sizes());
}

// hx, params, has_biases, num_layers, dropout, train, bidirectional. Python's nn.LSTM checks these
// shapes, but tracing drops its checks, and oneDNN has none.
void check_lstm_layers(int64_t batch, int64_t features, Arguments args) {
  const auto states = args[0].toTensorVector(), params = args[1].toTensorVector();
  TORCH_CHECK(states.size() == 2 && states[0].dim() == 3 && states[1].dim() == 3,
              "lstm: expected a hidden state and a cell state, each of 3 dimensions");
  const int64_t output = states[0].size(2), hidden = states[1].size(2);
  const int64_t directions = args[6].toBool() ? 2 : 1, layers = args[3].toInt();
  const int64_t biases = args[2].toBool() ? 2 : 0, each = 2 + biases + (output != hidden);
  const auto count = static_cast<int64_t>(params.size());
  TORCH_CHECK(layers > 0 && layers <= count && count == layers * directions * each, "lstm: ", count,
              " weights do not fit ", layers, " layers with states of ", states[0].sizes(), " and ",
              states[1].sizes());
  TORCH_CHECK(params[0].dim() == 2 && features == params[0].size(1), "lstm: the input has ",
              features, " features, and the weights have the shape ", params[0].sizes());

  check_shape("a hidden state", states[0], {layers * directions, batch, output});
  check_shape("a cell state", states[1], {layers * directions, batch, hidden});
  for (int64_t i = 0; i < layers * directions; ++i) {
    const at::Tensor* cell = &params[i * each];
    const int64_t width = i < directions ? features : directions * output;
    check_shape("input weights", cell[0], {4 * hidden, width});
    check_shape("hidden weights", cell[1], {4 * hidden, output});
    for (int64_t j = 0; j < biases; ++j) check_shape("a bias", cell[2 + j], {4 * hidden});
  }
}

// input, as for check_lstm_layers..., batch_first
void check_lstm(Arguments args) {
  const at::Tensor& input = args[0].toTensor();
  TORCH_CHECK(input.dim() == 3, "lstm: expected an input of 3 dimensions, got ", input.sizes());
  check_lstm_layers(input.size(args[8].toBool() ? 0 : 1), input.size(2), args.slice(1));
}

// data, batch_sizes, as for check_lstm_layers...
void check_packed_lstm(Arguments args) {
  const at::Tensor &data = args[0].toTensor(), &batch_sizes = args[1].toTensor();
  TORCH_CHECK(data.dim() == 2 && batch_sizes.dim() == 1 && batch_sizes.numel() > 0,
              "lstm: a packed sequence is a matrix, and a vector of one or more batch sizes");
  check_lstm_layers(batch_sizes[0].item<int64_t>(), data.size(1), args.slice(2));
}

// query, key, value. The fused kernel reads as many keys as there are values.
void check_attention(Arguments args) {
  const at::Tensor &key = args[1].toTensor(), &value = args[2].toTensor();
  if (key.is_nested() || value.is_nested() || key.dim() < 2 || value.dim() < 2) return;
  TORCH_CHECK(key.size(-2) == value.size(-2), "attention: the key ", key.sizes(), " and the value ",
              value.sizes(), " must have the same length");
}

// LAPACK's balancing step indexes out of bounds on a NaN.
void check_eigenvalues(Arguments args) {
  TORCH_CHECK(at::isfinite(args[0].toTensor()).all().is_nonzero(),
              "linalg.eigvals: the input must not contain infinities or NaNs");
}

template <void (*check)(Arguments)>
void checked(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  check(torch::jit::last(*stack, op.schema().arguments().size()));
  constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER,
                                       c10::DispatchKey::BackendSelect);
  op.redispatchBoxed(keys & kBelow, stack);
}

template <void (*check)(Arguments)>
void guard(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&checked<check>>());
  }
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, BackendSelect, library) {
  // The Scalar forms and the alias "divide" call these.
  guard<check_division>(library, {"div.Tensor_mode", "div_.Tensor_mode", "div.out_mode"});
  guard<check_lstm>(library, {"lstm.input"});
  guard<check_packed_lstm>(library, {"lstm.data"});
  guard<check_attention>(
      library, {"scaled_dot_product_attention", "_scaled_dot_product_flash_attention_for_cpu"});
  guard<check_eigenvalues>(library, {"linalg_eigvals", "linalg_eigvals.out", "_linalg_eigvals"});
}

}  // namespace ndt
