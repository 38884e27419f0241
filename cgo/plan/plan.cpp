// Runs plans.

#include "cgo/plan/plan.h"

#include <ATen/ScalarOps.h>
#include <ATen/ops/stack.h>
#include <c10/util/ScopeExit.h>

#include <chrono>
#include <sstream>

#include "cgo/torch/crew.h"
#include "cgo/torch/memory.h"

// From ATen/autocast_mode.h, which takes longer to compile than all the rest of this file.
namespace at::autocast {
TORCH_API bool is_autocast_enabled(DeviceType device_type);
TORCH_API void set_autocast_enabled(DeviceType device_type, bool enabled);
TORCH_API ScalarType get_autocast_dtype(DeviceType device_type);
TORCH_API void set_autocast_dtype(DeviceType device_type, ScalarType dtype);
}  // namespace at::autocast

namespace ndt::plan {
namespace {

using c10::IValue;
using Memory = const c10::StorageImpl*;

// An error that names its instruction already.
struct Failure final : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Memory memory_of(const IValue& value) {
  if (!value.isTensor() || !value.toTensor().has_storage()) return nullptr;
  return value.toTensor().storage().unsafeGetStorageImpl();
}

// Whether a tensor is laid out as a fresh copy would be. is_contiguous() ignores the offset and
// the strides of single rows, but as_strided and the choice of kernels do not.
bool is_plain(const at::Tensor& tensor) {
  const auto sizes = tensor.sizes(), strides = tensor.strides();
  int64_t expected = 1;
  for (size_t i = sizes.size(); i-- > 0; expected *= std::max<int64_t>(sizes[i], 1)) {
    if (strides[i] != expected) return false;
  }
  return tensor.storage_offset() == 0;
}

bool is_true(const IValue& value) {
  return value.isTensor() ? value.toTensor().is_nonzero() : scalar::real(value) != 0;
}

// Converts a number as Python would on passing it to an operator.
IValue convert(const IValue& value, const c10::Type& expected) {
  if (!value.isScalar()) return value;
  switch (expected.kind()) {
    case c10::TypeKind::TensorType:
      return at::native::wrapped_scalar_tensor(value.toScalar());
    case c10::TypeKind::FloatType:
      return scalar::real(value);
    case c10::TypeKind::IntType:
      return scalar::whole(value);
    case c10::TypeKind::BoolType:
      return is_true(value);
    default:
      return value;
  }
}

// One run of a plan's body, or of a stage of its loading. Its stack carries the arguments and
// results of each block and instruction in turn, and is empty between them.
class Frame {
 public:
  Frame(const Plan& plan, size_t slots, Stack& stack, Cancellation cancellation)
      : plan_(plan), slots_(slots), stack_(stack), cancellation_(cancellation) {}

  c10::SmallVector<Memory, 8> inputs, state;
  Lease* lease = nullptr;
  std::vector<int64_t> nanoseconds;  // for each instruction; empty unless the call is timed

  void run(const Block& block) {
    store(block.inputs);
    for (const auto& step : block.instructions) {
      if (!wrote_state_) cancellation_.check();  // Stopping later would leave half an update.
      if (nanoseconds.empty()) {
        run_or_explain(step);
      } else {
        const auto start = std::chrono::steady_clock::now();
        run_or_explain(step);
        nanoseconds[step.number] +=
            std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
      }
    }
    for (const auto& output : block.outputs) stack_.push_back(load(output));
    free(block.frees);
  }

  bool belongs_to_model(Memory memory) const {
    return plan_.constant_memory.contains(memory) || std::ranges::count(state, memory) > 0;
  }

 private:
  IValue load(const Operand& operand) const {
    switch (operand.kind) {
      case Operand::kLiteral:
        return operand.literal;
      case Operand::kList: {
        c10::impl::GenericList list(operand.type);
        list.reserve(operand.items.size());
        for (const auto& item : operand.items) list.push_back(load(item));
        return list;
      }
      default:
        const IValue& value =
            operand.kind == Operand::kSlot ? slots_[operand.index] : plan_.constants[operand.index];
        return value.isTensor() || !operand.type ? value : convert(value, *operand.type);
    }
  }

  void store(const Indices& slots) {
    TORCH_CHECK(stack_.size() == slots.size(), "expected ", slots.size(), " values, got ",
                stack_.size());
    for (size_t i = 0; i < slots.size(); ++i) slots_[slots[i]] = std::move(stack_[i]);
    stack_.clear();
  }

  void free(const Indices& slots) {
    for (const auto slot : slots) slots_[slot] = IValue();
  }

  IValue pop() {
    IValue top = std::move(stack_.back());
    stack_.pop_back();
    return top;
  }

  void run_or_explain(const Instruction& step) {
    try {
      for (const auto& argument : step.arguments) stack_.push_back(load(argument));
      for (const auto index : step.written) check_write(stack_[index]);
      if (lease) lease->site = step.site.get();
      execute(step);
      store(step.outputs);
      free(step.frees);
    } catch (const Failure&) {
      throw;
    } catch (const Fault&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const c10::Error& error) {
      explain(step, error.what_without_backtrace());
    } catch (const std::exception& error) {
      explain(step, error.what());
    }
  }

  [[noreturn]] void explain(const Instruction& step, const char* reason) const {
    std::ostringstream message;
    message << step.label;
    const char* separator = ", given ";
    for (const auto& argument : step.arguments) {
      if (argument.kind != Operand::kSlot && argument.kind != Operand::kConstant) continue;
      const IValue value = load(Operand{argument.kind, argument.index, {}, {}, nullptr});
      if (value.isTensor() && value.toTensor().defined() && !value.toTensor().is_nested()) {
        message << std::exchange(separator, ", ") << value.toTensor().sizes();
      }
    }
    message << ": " << reason;
    throw Failure(message.str());
  }

  // Go learns from the operators' schemas what a program writes to: it copies those inputs, and
  // treats those weights as state. This stops a write through an alias that no schema declares.
  void check_write(const IValue& value) {
    if (value.isList()) {
      for (const auto& item : value.toListRef()) check_write(item);
    } else if (const Memory memory = memory_of(value)) {
      TORCH_CHECK(
          !plan_.constant_memory.contains(memory) && std::ranges::count(inputs, memory) == 0,
          "it would change an input or a weight through an undeclared alias; clone() that "
          "tensor in the model first");
      wrote_state_ = wrote_state_ || std::ranges::count(state, memory) > 0;
    }
  }

  void execute(const Instruction& step) {
    switch (step.kind) {
      case Instruction::kCall:
        return step.target->run(stack_, cancellation_);
      case Instruction::kScalar:
        stack_[0] = step.function(stack_.data());
        return stack_.resize(1);
      case Instruction::kUnpack: {
        const auto list = pop().toList();
        for (size_t i = 0; i < list.size(); ++i) stack_.push_back(list.get(i));
        return;
      }
      case Instruction::kIf:
        return run(step.blocks[is_true(pop()) ? 0 : 1]);
      case Instruction::kWhile:
        return loop(step.blocks[0], step.blocks[1]);
      case Instruction::kScan:
        return scan(step.blocks[0]);
      case Instruction::kAutocast:
        return autocast(step.blocks[0]);
    }
  }

  void loop(const Block& condition, const Block& body) {
    for (;;) {
      cancellation_.check();  // A loop may never end, so it can be stopped whatever it has written.
      Stack carried = stack_;
      run(condition);
      const bool again = is_true(pop());
      stack_.assign(carried.begin(), carried.end());
      if (!again) return;
      carried.clear();
      run(body);
    }
  }

  void scan(const Block& body) {
    const Stack tables = pop().toList().vec(), initial = pop().toList().vec();
    stack_.assign(initial.begin(), initial.end());
    std::vector<std::vector<at::Tensor>> results(body.outputs.size() - initial.size());
    const int64_t count = tables[0].toTensor().size(0);
    // With no rows, one step on zeros shows the results' shapes, as it does in PyTorch.
    for (int64_t row = 0; row < std::max<int64_t>(count, 1); ++row) {
      for (const auto& item : tables) {
        const at::Tensor& table = item.toTensor();
        stack_.emplace_back(count > 0 ? table.select(0, row)
                                      : table.new_zeros(table.sizes().slice(1)));
      }
      run(body);
      for (size_t i = results.size(); i-- > 0;) results[i].push_back(pop().toTensor());
    }
    if (count == 0) stack_.assign(initial.begin(), initial.end());
    for (const auto& rows : results) stack_.emplace_back(at::stack(rows).slice(0, 0, count));
  }

  void autocast(const Block& body) {
    const auto set = [](at::ScalarType dtype, bool enabled) {
      at::autocast::set_autocast_dtype(at::kCPU, dtype);
      at::autocast::set_autocast_enabled(at::kCPU, enabled);
    };
    const auto restore = c10::make_scope_exit(
        [set, dtype = at::autocast::get_autocast_dtype(at::kCPU),
         enabled = at::autocast::is_autocast_enabled(at::kCPU)] { set(dtype, enabled); });
    set(stack_[0].toScalarType(), stack_[1].toBool());
    stack_.clear();
    run(body);
  }

  const Plan& plan_;
  c10::SmallVector<IValue, 32> slots_;
  Stack& stack_;
  const Cancellation cancellation_;
  bool wrote_state_ = false;
};

// A plan with state of its own.
struct Instance final : Callable {
  Instance(c10::intrusive_ptr<Plan> plan, Stack state, bool timed)
      : plan(std::move(plan)), state(std::move(state)), timed(timed) {}

  void run(Stack& stack, Cancellation cancellation) const override {
    Lease lease;
    Frame frame(*plan, plan->body_slots, stack, cancellation);
    for (auto& input : stack) {
      if (!input.isTensor()) continue;
      if (is_plain(input.toTensor())) {
        frame.inputs.push_back(memory_of(input));
      } else {
        input = input.toTensor().clone(at::MemoryFormat::Contiguous);
      }
    }
    for (const auto& storage : state) {
      frame.state.push_back(memory_of(storage));
      stack.push_back(storage);
    }
    if (timed) frame.nanoseconds.resize(plan->instruction_count);
    frame.lease = &lease;
    const auto run_body = [&] { frame.run(plan->body); };
    plan->has_crew ? with_crew(run_body) : run_body();
    lease.site = nullptr;
    for (auto& output : stack) {
      if (frame.belongs_to_model(memory_of(output))) output = output.toTensor().clone();
      if (memory_of(output)) move_to_heap(*output.toTensor().storage().unsafeGetStorageImpl());
    }
    if (timed) stack.emplace_back(std::move(frame.nanoseconds));
  }

  const c10::intrusive_ptr<Plan> plan;
  const Stack state;
  const bool timed;
};

c10::intrusive_ptr<Instance> instantiate(c10::intrusive_ptr<Plan> plan) {
  Stack state;
  for (const auto& storage : plan->initial_state) state.emplace_back(storage.toTensor().clone());
  return c10::make_intrusive<Instance>(std::move(plan), std::move(state), /*timed=*/false);
}

}  // namespace

// how many constants there will be -> a plan, which is empty
NDT_ENTRY(plan_new) {
  auto plan = c10::make_intrusive<Plan>();
  plan->constants.resize(in.integer());
  out.object(std::move(plan));
}

// block, its slot count, the constant for each of its outputs..., the constants that it is the last
// to need, plan, its inputs ->
// It runs one stage of loading. Stages that share no constant may run at once.
NDT_ENTRY(plan_load) {
  size_t instructions = 0;
  const Block block = read_block(in, instructions);
  const size_t slots = in.integer();
  Indices made(block.outputs.size());
  for (auto& index : made) index = static_cast<uint32_t>(in.integer());
  const Indices done = read_indices(in);
  const auto plan = in.object<Plan>();
  Stack values;
  while (!in.done()) values.emplace_back(read_tensor(in));
  const ndt_word never = 0;
  Frame(*plan, slots, values, Cancellation(&never)).run(block);
  for (size_t i = 0; i < made.size(); ++i) plan->constants[made[i]] = std::move(values[i]);
  for (const auto index : done) plan->constants[index] = IValue();
}

// body, its slot count, the constants that are the state, whether it has a crew, plan -> its first
// instance
NDT_ENTRY(plan_start) {
  size_t instructions = 0;
  Block body = read_block(in, instructions);
  const size_t slots = in.integer();
  const Indices state = read_indices(in);
  const bool has_crew = in.boolean();
  const auto plan = in.object<Plan>();
  plan->body = std::move(body);
  plan->body_slots = slots;
  plan->has_crew = has_crew;
  plan->instruction_count = instructions;
  for (const auto index : state)
    plan->initial_state.push_back(std::exchange(plan->constants[index], {}));
  for (const auto& constant : plan->constants) {
    if (const Memory memory = memory_of(constant)) plan->constant_memory.insert(memory);
  }
  out.object(instantiate(plan));
}

// instance -> another, with the state as it was loaded
NDT_ENTRY(plan_clone) { out.object(instantiate(in.object<Instance>()->plan)); }

// instance -> one that shares its state, and also returns each instruction's nanoseconds
NDT_ENTRY(plan_timed) {
  const auto instance = in.object<Instance>();
  out.object(c10::make_intrusive<Instance>(instance->plan, instance->state, /*timed=*/true));
}

}  // namespace ndt::plan
