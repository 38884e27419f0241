// TorchScript modules: loading, freezing, running, and describing their graphs.

#include "cgo/torch/script.h"

#include <caffe2/serialize/read_adapter_interface.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/passes/freeze_module.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include <cstring>

namespace ndt {
namespace {

// The model's bytes: an open file, or a tensor.
struct Source final : caffe2::serialize::ReadAdapterInterface {
  Source(c10::IValue from, size_t length) : from(std::move(from)), length(length) {}
  size_t size() const override { return length; }
  size_t read(uint64_t offset, void* dest, size_t count, const char*) const override {
    count = offset < length ? std::min(count, length - offset) : 0;
    if (from.isTensor()) {
      std::memcpy(dest, static_cast<const char*>(from.toTensor().const_data_ptr()) + offset, count);
      return count;
    }
    size_t done = 0;
    while (done < count) {
      const ssize_t got = pread(static_cast<int>(from.toInt()), static_cast<char*>(dest) + done,
                                count - done, static_cast<off_t>(offset + done));
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) break;
      done += static_cast<size_t>(got);
    }
    return done;
  }

  const c10::IValue from;
  const size_t length;
};

std::vector<jit::Function*> hooks_of(const jit::Module& module) {
  auto hooks = module.type()->getForwardPreHooks();
  for (auto* hook : module.type()->getForwardHooks()) hooks.push_back(hook);
  return hooks;
}

// Makes each tensor in a value contiguous, or with `copy` a copy, in new containers.
c10::IValue isolate(const c10::IValue& value, bool copy) {
  if (value.isTensor()) {
    const at::Tensor& tensor = value.toTensor();
    if (!tensor.defined() || tensor.layout() != c10::kStrided)
      return copy ? value.deepcopy() : value;
    return copy ? tensor.clone(c10::MemoryFormat::Contiguous) : tensor.contiguous();
  }
  if (value.isList()) {
    c10::impl::GenericList list(value.toList().elementType());
    for (const auto& item : value.toListRef()) list.push_back(isolate(item, copy));
    return list;
  }
  if (value.isTuple()) {
    Stack items;
    for (const auto& item : value.toTupleRef().elements()) items.push_back(isolate(item, copy));
    return c10::ivalue::Tuple::createNamed(std::move(items), value.toTupleRef().type());
  }
  if (value.isGenericDict()) {
    auto dict = value.toGenericDict().copy();
    for (const auto& entry : dict) entry.setValue(isolate(entry.value(), copy));
    return dict;
  }
  return copy && value.isObject() ? value.deepcopy() : value;
}

// Tensors that share memory must share it in the copy too, which deepcopy alone does not ensure.
jit::Module copy_state(const jit::Module& module) {
  const c10::IValue state = module._ivalue();
  c10::IValue::HashIdentityIValueMap copies;
  std::unordered_map<const c10::StorageImpl*, c10::Storage> storages;
  state.visit([&](const c10::IValue& value) {
    if (!value.isTensor()) return false;
    const at::Tensor& tensor = value.toTensor();
    if (!tensor.has_storage() || tensor.is_quantized() || tensor.is_conj() || tensor.is_neg()) {
      return true;
    }
    auto& storage = storages[tensor.storage().unsafeGetStorageImpl()];
    if (!storage)
      storage = tensor.new_empty({0}, at::kByte).set_(tensor.storage()).clone().storage();
    copies[value] = tensor.new_empty({0}).set_(storage, tensor.storage_offset(), tensor.sizes(),
                                               tensor.strides());
    return true;
  });
  return state.deepcopy(copies).toModule();
}

// Runs on the interpreter directly. A graph executor would take a lock on each call, and spend the
// first ones profiling.
class Method final : public Callable {
 public:
  Method(jit::Module module, const std::string& name, bool copy_inputs, bool copy_outputs)
      : module_(std::move(module)),
        function_(jit::toGraphFunction(module_.get_method(name).function())),
        code_(function_.optimized_graph(), name),
        hooked_(name == "forward" && !hooks_of(module_).empty()),
        copy_inputs_(copy_inputs),
        copy_outputs_(copy_outputs) {
    // A tuple caches its type on first use, which calls must not race to do.
    for (const auto& parameter : parameters()) {
      if (parameter.default_value()) isolate(*parameter.default_value(), false);
    }
  }

  const c10::FunctionSchema& schema() const { return function_.getSchema(); }
  c10::ArrayRef<c10::Argument> parameters() const override {
    return c10::ArrayRef(schema().arguments()).slice(1);
  }
  void run(Stack& stack, Cancellation cancellation) const override {
    cancellation.check();
    for (auto& argument : stack) argument = isolate(argument, copy_inputs_);
    if (hooked_) {
      stack = {jit::Module(module_)(stack)};
    } else {
      stack.insert(stack.begin(), module_._ivalue());
      jit::InterpreterState(code_).run(stack);
    }
    if (copy_outputs_) stack.back() = isolate(stack.back(), true);
  }

 private:
  const jit::Module module_;
  jit::GraphFunction& function_;
  const jit::Code code_;
  const bool hooked_, copy_inputs_, copy_outputs_;
};

// Writes graphs, with their calls inlined, as native.ScriptBlock reads them.
class GraphWriter {
 public:
  explicit GraphWriter(Writer& out) : out_(out) {}

  void graph(jit::Graph& original) {
    auto& inlined = *copies_.emplace_back(original.copy());
    jit::Inline(inlined);
    block(*inlined.block());
  }

 private:
  void block(jit::Block& block) {
    values(block.inputs(), {});
    values(block.outputs(), {});
    out_.header(NDT_LIST, std::distance(block.nodes().begin(), block.nodes().end()));
    for (jit::Node* each : block.nodes()) node(*each);
  }

  void node(jit::Node& node) {
    const jit::Operator* op = node.maybeOperator();
    const bool declared = op && op->aliasAnalysisKind() == c10::AliasAnalysisKind::FROM_SCHEMA;
    out_.string(node.kind().toQualString());
    out_.boolean(declared);
    const std::vector<c10::Argument> none;
    values(node.inputs(), op ? op->schema().arguments() : none);
    values(node.outputs(), op ? op->schema().returns() : none);

    const auto constant =
        node.kind() == c10::prim::Constant ? jit::toIValue(node.output()) : std::nullopt;
    const bool plain =
        constant && (constant->isBool() || constant->isDouble() || constant->isDevice());
    write_value(out_, plain ? *constant : c10::IValue());

    out_.string(node.kind() == c10::prim::GetAttr ? node.s(c10::attr::name) : "");

    const bool forks = node.hasAttribute(c10::attr::Subgraph);
    out_.header(NDT_LIST, node.blocks().size() + forks);
    for (jit::Block* each : node.blocks()) block(*each);
    if (forks) graph(*node.g(c10::attr::Subgraph));
  }

  void values(c10::ArrayRef<jit::Value*> values, const std::vector<c10::Argument>& parameters) {
    out_.header(NDT_LIST, values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const auto* alias = i < parameters.size() ? parameters[i].alias_info() : nullptr;
      c10::TypePtr type = values[i]->type();
      if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
      out_.integer(reinterpret_cast<intptr_t>(values[i]));
      out_.string(c10::typeKindToString(type->kind()));
      out_.string(i < parameters.size() ? parameters[i].name() : "");
      out_.boolean(alias != nullptr);
      out_.boolean(alias && alias->isWrite());
    }
  }

  Writer& out_;
  // Go knows a value by its address, so the graphs are kept alive and no address is used twice.
  std::vector<std::shared_ptr<jit::Graph>> copies_;
};

}  // namespace

// file descriptor or tensor, size -> the module in eval mode, the elements in its parameters,
// whether it has hooks, its methods' names...
NDT_ENTRY(script_load) {
  jit::getProfilingMode() = false;  // Forks and hooks do get a graph executor.
  auto from = read_value(in, nullptr);
  const jit::Module module =
      jit::load(std::make_shared<Source>(std::move(from), in.integer()), c10::Device(c10::kCPU));
  // Module::eval would fail on a module that was frozen before it was saved.
  for (jit::Module each : module.modules()) {
    if (each.hasattr("training")) each.setattr("training", false);
  }
  std::unordered_set<const void*> seen;
  int64_t elements = 0;
  for (const at::Tensor& parameter : module.parameters()) {
    if (seen.insert(parameter.unsafeGetTensorImpl()).second) elements += parameter.numel();
  }
  write_module(out, module);
  out.integer(elements);
  out.boolean(!hooks_of(module).empty());
  for (const auto& method : module.get_methods()) out.string(method.name());
}

// module, methods and attributes to keep... -> a module whose unwritten attributes are constants
NDT_ENTRY(script_freeze) {
  const jit::Module module = read_module(in);
  std::vector<std::string> keep;
  while (!in.done()) keep.push_back(in.string());
  write_module(out, jit::freeze_module(module, keep));
}

// module -> a module with the same code and constants, and copies of its attributes
NDT_ENTRY(script_copy) { write_module(out, copy_state(read_module(in))); }

// module, methods... -> the graph of each method, and then of each hook...
NDT_ENTRY(script_graphs) {
  const jit::Module module = read_module(in);
  GraphWriter writer(out);
  while (!in.done()) writer.graph(*module.get_method(in.string()).graph());
  for (auto* hook : hooks_of(module)) writer.graph(*jit::toGraphFunction(*hook).graph());
}

// module, name, copy inputs, copy outputs -> something callable, its schema
NDT_ENTRY(script_method) {
  const jit::Module module = read_module(in);
  const std::string name = in.string();
  const bool copy_inputs = in.boolean();
  const auto method = c10::make_intrusive<Method>(module, name, copy_inputs, in.boolean());
  out.object(method);
  write_schema(out, method->schema(), /*skip=*/1);
}

}  // namespace ndt
