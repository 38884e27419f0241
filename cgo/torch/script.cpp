// TorchScript modules: loading, copying, running, and describing their graphs.

#include "cgo/torch/script.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <caffe2/serialize/read_adapter_interface.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include <cstring>
#include <shared_mutex>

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

// Copies a module's attributes as they are. deepcopy would go through its __getstate__.
c10::IValue copy_attributes(const c10::IValue& value, c10::IValue::HashIdentityIValueMap& copies) {
  if (!value.isModule() || copies.contains(value)) return value.deepcopy(copies);
  const auto copy = value.toObjectRef().copy();
  for (size_t i = 0; i < copy->slots().size(); ++i) {
    copy->setSlot(i, copy_attributes(copy->getSlot(i), copies));
  }
  return copies[value] = copy;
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
  return copy_attributes(state, copies).toModule();
}

// Quantised weights are packed as they load, for an engine that is one setting of the whole
// process.
std::shared_mutex engine;

jit::Module load(std::shared_ptr<Source> source, bool for_qnnpack) {
  if (!for_qnnpack) {
    const std::shared_lock lock(engine);
    return jit::load(std::move(source), c10::Device(c10::kCPU));
  }
  const std::unique_lock lock(engine);
  const auto restore = c10::make_scope_exit(
      [usual = at::globalContext().qEngine()] { at::globalContext().setQEngine(usual); });
  at::globalContext().setQEngine(at::QEngine::QNNPACK);
  return jit::load(std::move(source), c10::Device(c10::kCPU));
}

// Runs on the interpreter directly. A graph executor would take a lock on each call, and spend the
// first ones profiling.
class Method final : public Callable {
 public:
  Method(const Script& script, const std::string& name, bool copy_inputs, bool copy_outputs)
      : module_(script.module),
        function_(jit::toGraphFunction(module_.get_method(name).function())),
        code_(script.graphs.at(name), name),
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

// Writes graphs as native.ScriptBlock reads them.
class GraphWriter {
 public:
  explicit GraphWriter(Writer& out) : out_(out) {}

  void block(jit::Block& block) {
    values(block.inputs(), {});
    values(block.outputs(), {});
    out_.header(NDT_LIST, std::distance(block.nodes().begin(), block.nodes().end()));
    for (jit::Node* each : block.nodes()) node(*each);
  }

 private:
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
    if (forks) block(*node.g(c10::attr::Subgraph)->block());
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
};

}  // namespace

// file descriptor or tensor, size, whether to pack for QNNPACK -> the script in eval mode, the
// elements in its parameters, whether it has hooks, its methods' names...
NDT_ENTRY(script_load) {
  jit::getProfilingMode() = false;  // Forks and hooks do get a graph executor.
  auto from = read_value(in, nullptr);
  auto source = std::make_shared<Source>(std::move(from), in.integer());
  const jit::Module module = load(std::move(source), in.boolean());
  // Module::eval would fail on a module that was frozen before it was saved.
  for (jit::Module each : module.modules()) {
    if (each.hasattr("training")) each.setattr("training", false);
  }
  std::unordered_set<const void*> seen;
  int64_t elements = 0;
  for (const at::Tensor& parameter : module.parameters()) {
    parameter.set_requires_grad(false);  // or it could not be a constant
    if (seen.insert(parameter.unsafeGetTensorImpl()).second) elements += parameter.numel();
  }
  for (jit::Function* function : module._ivalue()->compilation_unit()->get_functions()) {
    if (auto* code = jit::tryToGraphFunction(*function)) {
      restore_numbers(*code->graph(), /*frozen=*/!module.hasattr("training"));
    }
  }
  Script::Graphs graphs;
  std::vector<std::string> names;
  for (const auto& method : module.get_methods()) {
    if (method.name() == "__getstate__" || method.name() == "__setstate__") continue;
    inline_calls(graphs[names.emplace_back(method.name())] = method.graph());
  }
  for (auto* hook : hooks_of(module)) inline_calls(jit::toGraphFunction(*hook).graph());
  out.object(c10::make_intrusive<Script>(module, std::move(graphs)));
  out.integer(elements);
  out.boolean(!hooks_of(module).empty());
  for (const auto& name : names) out.string(name);
}

// -> whether the default quantised engine gets a sum of the largest products wrong
NDT_ENTRY(quantized_sums_saturate) {
  const auto call = [](const char* name, Stack stack) {
    c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(stack);
    return stack[0];
  };
  const auto filled = [&](int64_t value, at::ScalarType type) {
    const at::Tensor floats = at::Tensor(at::detail::empty_cpu({1, 4}, at::kFloat)).fill_(value);
    return call("aten::quantize_per_tensor", {floats, 1.0, 0, type});
  };
  const std::shared_lock lock(engine);
  const c10::IValue weights =
      call("quantized::linear_prepack", {filled(127, at::kQInt8), c10::IValue()});
  const c10::IValue sum =
      call("quantized::linear", {filled(255, at::kQUInt8), weights, 255.0 * 127, 0});
  out.boolean(sum.toTensor().int_repr().item<int64_t>() != 4);
}

// script -> a script with the same code and constants, and copies of its attributes
NDT_ENTRY(script_copy) {
  const auto script = in.object<Script>();
  out.object(c10::make_intrusive<Script>(copy_state(script->module), script->graphs));
}

// script, methods... -> the graph of each method, and then of each hook...
NDT_ENTRY(script_graphs) {
  const auto script = in.object<Script>();
  GraphWriter writer(out);
  while (!in.done()) writer.block(*script->graphs.at(in.string())->block());
  for (auto* hook : hooks_of(script->module)) {
    writer.block(*jit::toGraphFunction(*hook).graph()->block());
  }
}

// script, name, copy inputs, copy outputs -> something callable, its schema
NDT_ENTRY(script_method) {
  const auto script = in.object<Script>();
  const std::string name = in.string();
  const bool copy_inputs = in.boolean();
  const auto method = c10::make_intrusive<Method>(*script, name, copy_inputs, in.boolean());
  out.object(method);
  write_schema(out, method->schema(), /*skip=*/1);
}

}  // namespace ndt
