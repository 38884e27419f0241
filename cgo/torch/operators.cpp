// Making tensors, finding operators, and calling anything.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/runtime/operator.h>

#include "cgo/torch/memory.h"
#include "cgo/torch/runtime.h"
#include "cgo/torch/values.h"

namespace ndt {
namespace {

struct DispatcherOperator final : Callable {
  explicit DispatcherOperator(c10::OperatorHandle handle) : handle(std::move(handle)) {}
  c10::ArrayRef<c10::Argument> parameters() const override { return handle.schema().arguments(); }
  void run(Stack& stack, Cancellation) const override { handle.callBoxed(stack); }

  const c10::OperatorHandle handle;
};

// The settings of one call. Its stack is the thread's own, to save an allocation on each call.
class CallScope {
 public:
  explicit CallScope(int threads) : stack(thread_stack()) {
    if (threads > 1) use_threads(threads);
    limit_to_inline(threads == 0);
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() {
    stack.clear();
    limit_to_inline(false);
  }

  Stack& stack;

 private:
  static Stack& thread_stack() {
    thread_local Stack stack;
    return stack;
  }
};

}  // namespace

// the words of ndt_call_word, arguments... -> results...
NDT_ENTRY(call) {
  const ndt_word* head = in.words(NDT_CALL_WORDS);
  const auto* target = static_cast<const Callable*>(
      reinterpret_cast<const c10::intrusive_ptr_target*>(head[NDT_CALL_TARGET]));
  const CallScope scope(static_cast<int>(head[NDT_CALL_THREADS]));
  for (const auto& parameter : target->parameters()) {
    scope.stack.push_back(read_argument(in, parameter));
  }
  while (!in.done()) scope.stack.push_back(read_value(in, nullptr));
  target->run(scope.stack, Cancellation(head + NDT_CALL_CANCEL));
  for (auto& result : scope.stack) write_value(out, std::move(result));
}

// dtype, sizes... -> a contiguous tensor, not initialised
NDT_ENTRY(tensor_empty) {
  const auto dtype = static_cast<c10::ScalarType>(in.integer());
  c10::SmallVector<int64_t, 8> sizes;
  while (!in.done()) sizes.push_back(in.integer());
  write_plain_tensor(out, at::detail::empty_cpu(sizes, dtype));
}

// tensor -> its storage offset, strides...
NDT_ENTRY(tensor_strides) {
  const at::Tensor tensor = read_tensor(in);
  out.integer(tensor.storage_offset());
  for (const int64_t stride : tensor.strides()) out.integer(stride);
}

// seed -> a random number generator
NDT_ENTRY(generator_new) {
  const auto seed = static_cast<uint64_t>(in.integer());
  out.object(c10::make_intrusive<Opaque>(at::detail::createCPUGenerator(seed)));
}

// "namespace::name" -> for each overload, in PyTorch's order: its name, the operator, its schema
NDT_ENTRY(operator_find) {
  for (const auto& known :
       torch::jit::getAllOperatorsFor(c10::Symbol::fromQualString(in.string()))) {
    if (!known->isC10Op()) continue;
    const auto handle = c10::Dispatcher::singleton().findSchema(known->schema().operator_name());
    if (!handle) continue;
    out.string(handle->schema().overload_name());
    out.object(c10::make_intrusive<DispatcherOperator>(*handle));
    write_schema(out, handle->schema());
  }
}

// operator, overload -> whether it may draw random numbers
NDT_ENTRY(operator_is_random) {
  const std::string name = in.string(), overload = in.string();
  out.boolean(c10::Dispatcher::singleton()
                  .findSchemaOrThrow(name.c_str(), overload.c_str())
                  .hasTag(at::Tag::nondeterministic_seeded));
}

// -> "namespace::name" of every operator, once for each of its overloads...
NDT_ENTRY(operator_names) {
  for (const auto& name : c10::Dispatcher::singleton().getAllOpNames()) out.string(name.name);
}

}  // namespace ndt
