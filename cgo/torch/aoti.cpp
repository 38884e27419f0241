// Runs the library in an AOTInductor package.

#include <ATen/EmptyTensor.h>
#include <torch/csrc/inductor/aoti_runner/model_container_runner_cpu.h>

#include "cgo/torch/runtime.h"
#include "cgo/torch/values.h"

namespace ndt {
namespace {

// Fills `copy`. Where its elements overlap, as an expanded view's do, they must hold equal values.
at::Tensor lay_out(const at::Tensor& given, const at::Tensor& copy, size_t position) {
  if (copy.is_non_overlapping_and_dense()) return copy.copy_(given);
  at::Tensor from = given, to = copy;
  for (int64_t dim = 0; dim < copy.dim(); ++dim) {
    if (copy.stride(dim) == 0) from = from.slice(dim, 0, 1), to = to.slice(dim, 0, 1);
  }
  to.copy_(from);
  TORCH_CHECK(copy.eq(given).logical_or(copy.isnan().logical_and(given.isnan())).all().is_nonzero(),
              "input ", position,
              " has more distinct values than the package reads, since its example was ",
              "an expanded view with the strides ", copy.strides(),
              "; call contiguous() on the example, and compile the model again");
  return copy;
}

struct CompiledModel final : Callable {
  CompiledModel(const std::string& library, size_t workers) : runner(library, workers) {}

  // The stack holds each input and then its strides. Compiled code may reuse an input's memory
  // as scratch space, so each input is copied.
  void run(Stack& stack, Cancellation) const override {
    std::vector<at::Tensor> inputs;
    inputs.reserve(stack.size() / 2);
    for (size_t i = 0; i + 1 < stack.size(); i += 2) {
      const at::Tensor& given = stack[i].toTensor();
      c10::SmallVector<int64_t, 8> strides;
      for (const auto& stride : stack[i + 1].toListRef()) strides.push_back(stride.toInt());
      const at::Tensor copy =
          at::detail::empty_strided_cpu(given.sizes(), strides, given.scalar_type());
      inputs.push_back(lay_out(given, copy, i / 2));
    }
    stack.clear();
    for (auto& output : runner.boxed_run(std::move(inputs))) {
      // Memory that libtorch did not allocate is freed with the model, so such a result is copied.
      const bool borrowed = output.defined() && output.has_storage() &&
                            output.storage().data_ptr().get_context() == nullptr;
      stack.emplace_back(borrowed ? output.clone() : std::move(output));
    }
  }

  mutable torch::inductor::AOTIModelContainerRunnerCpu runner;  // has its own locks
};

}  // namespace

// library, file of weights or "", most calls at once -> a callable
NDT_ENTRY(aoti_load) {
  open_umbrella_library();
  const std::string library = in.string(), weights = in.string();
  auto model = c10::make_intrusive<CompiledModel>(library, in.integer());
  if (!weights.empty()) model->runner.update_constant_buffer_from_blob(weights);
  out.object(std::move(model));
}

}  // namespace ndt
