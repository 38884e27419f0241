// Runs the library in an AOTInductor package.

#include <ATen/EmptyTensor.h>
#include <torch/csrc/inductor/aoti_runner/model_container_runner_cpu.h>

#include "cgo/torch/runtime.h"
#include "cgo/torch/values.h"

namespace ndt {
namespace {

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
      inputs.push_back(copy.copy_(given));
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
