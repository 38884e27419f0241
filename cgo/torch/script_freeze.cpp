// Inlining and freezing TorchScript.
//
// libtorch's own also simplify the graph, by rules that fail for some inputs: that a convolution's
// result has a batch dimension, that 0.0 is -0.0, that equal tensors are one. Here a call is
// replaced by its body, an attribute by its value, and an operator on constants by its result.

#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/autocast.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/passes/lower_tuples.h>

#include <set>

#include "cgo/torch/script.h"

namespace ndt {
namespace {

using Instance = c10::ivalue::Object;
using Slot = std::pair<Instance*, size_t>;  // an attribute of one module

void inline_block(jit::Block& block) {
  for (jit::Node* node = block.param_node()->next(); node != block.return_node();) {
    const bool function = node->kind() == c10::prim::CallFunction;
    auto* callee =
        function || node->kind() == c10::prim::CallMethod ? jit::tryToGraphFunction(node) : nullptr;
    if (callee) {
      jit::Node* before = node->prev();
      if (function) node->removeInput(0);
      jit::inlineCallTo(node, callee, callee->graph().get());
      node = before;
    } else {
      for (jit::Block* inner : node->blocks()) inline_block(*inner);
      if (node->hasAttribute(c10::attr::Subgraph)) inline_calls(node->g(c10::attr::Subgraph));
    }
    node = node->next();
  }
}

// libtorch's alias analysis does not follow a value round a loop, from one step's end to the next
// step's start. Its passes would take a write to such a value for dead, or its target for constant.
bool may_write_round_a_loop(jit::Graph& graph) {
  const auto writes = [](const jit::Node* node) {
    const auto* schema = node->maybeSchema();
    return schema && schema->is_mutable();
  };
  const auto is_number = [](const jit::Value* value) {
    return value->type()->isSubtypeOf(*c10::NumberType::get()) ||
           value->type()->kind() == c10::TypeKind::BoolType;
  };
  return std::ranges::any_of(nodes_of(*graph.block()), [&](jit::Node* node) {
    return node->kind() == c10::prim::Loop && !std::ranges::all_of(node->outputs(), is_number) &&
           std::ranges::any_of(nodes_of(*node->blocks()[0]), writes);
  });
}

void fold_constants(std::shared_ptr<jit::Graph> graph) {
  if (may_write_round_a_loop(*graph)) return;
  jit::LowerSimpleTuples(graph);
  jit::ConstantPropagation(graph);
}

// Finds the attribute that each node reads or assigns. It throws if a module is used in any other
// way, since that use could reach any of them.
struct Attributes {
  explicit Attributes(const Script& script) {
    for (const auto& [name, graph] : script.graphs) {
      modules[graph->inputs()[0]] = script.module._ivalue().get();
      follow(*graph);
    }
    for (const auto& [value, module] : modules) {
      for (const auto& [user, position] : value->uses()) {
        const bool names = user->kind() == c10::prim::GetAttr || user->kind() == c10::prim::SetAttr;
        TORCH_CHECK(names ? position == 0 : user->kind() == c10::prim::fork,
                    "a module is used as a value");
      }
    }
  }

  void follow(jit::Graph& graph) {
    for (jit::Node* node : nodes_of(*graph.block())) {
      if (node->kind() == c10::prim::fork) {
        jit::Graph& forked = *node->g(c10::attr::Subgraph);
        for (size_t i = 0; i < node->inputs().size(); ++i) {
          if (modules.contains(node->input(i)))
            modules[forked.inputs()[i]] = modules[node->input(i)];
        }
        follow(forked);
      }
      const bool gets = node->kind() == c10::prim::GetAttr;
      if ((!gets && node->kind() != c10::prim::SetAttr) || !modules.contains(node->input(0)))
        continue;
      Instance* owner = modules[node->input(0)];
      const Slot slot = {owner, owner->type()->getAttributeSlot(node->s(c10::attr::name))};
      if (value_of(slot).isModule()) {
        TORCH_CHECK(gets, "a module is replaced");
        modules[node->output()] = value_of(slot).toObject().get();
      } else if (gets) {
        reads.emplace_back(node, slot);
      } else {
        assigned.insert(slot);
      }
    }
  }

  static const c10::IValue& value_of(Slot slot) { return slot.first->getSlot(slot.second); }

  std::unordered_map<const jit::Value*, Instance*> modules;
  std::vector<std::pair<jit::Node*, Slot>> reads;
  std::set<Slot> assigned;
};

// The tensors and containers in a value, each standing for all that share its memory.
c10::IValue::HashAliasedIValues memory_of(const c10::IValue& value) {
  c10::IValue::HashAliasedIValues found;
  value.visit([&](const c10::IValue& part) {
    if (part.isTensor() || part.isList() || part.isGenericDict()) found.insert(part);
    return false;
  });
  return found;
}

c10::IValue attribute_at(c10::IValue value, const std::string& path) {
  std::istringstream names(path);
  for (std::string name; std::getline(names, name, '.');) value = value.toObjectRef().getAttr(name);
  return value;
}

}  // namespace

void inline_calls(std::shared_ptr<jit::Graph> graph) {
  inline_block(*graph->block());
  const auto enters = [](const jit::Node* node) { return node->kind() == c10::prim::Enter; };
  if (std::ranges::any_of(nodes_of(*graph->block()), enters)) {
    if (!may_write_round_a_loop(*graph)) jit::ConstantPropagationImmutableTypes(graph);
    jit::Autocast(graph);
  }
}

// script, the paths of attributes that are written in place... -> a script of the same module, in
// whose graphs the attributes that never change are constants
NDT_ENTRY(script_freeze) {
  const auto script = in.object<Script>();
  const auto frozen = c10::make_intrusive<Script>(script->module, script->graphs);
  for (auto& [name, graph] : frozen->graphs) graph = graph->copy();
  const Attributes attributes(*frozen);

  c10::IValue::HashAliasedIValues changing;
  while (!in.done()) changing.merge(memory_of(attribute_at(script->module._ivalue(), in.string())));
  for (const auto& [node, slot] : attributes.reads) {
    const c10::IValue& value = Attributes::value_of(slot);
    if (attributes.assigned.contains(slot) || value.isObject()) changing.merge(memory_of(value));
  }
  for (const auto& [node, slot] : attributes.reads) {
    const c10::IValue& value = Attributes::value_of(slot);
    if (attributes.assigned.contains(slot) || value.isObject() ||
        std::ranges::any_of(memory_of(value),
                            [&](auto& part) { return changing.contains(part); })) {
      continue;
    }
    const jit::WithInsertPoint before(node);
    if (const auto constant = jit::tryInsertConstant(*node->owningGraph(), value)) {
      node->output()->replaceAllUsesWith(*constant);
      node->destroy();
    }
  }
  for (const auto& [name, graph] : frozen->graphs) fold_constants(graph);
  out.object(frozen);
}

// frozen script -> . Empties the attributes that it does not read, which spoils the module for any
// other script. A weight is then freed with its constant, and a clone does not copy it.
NDT_ENTRY(script_drop_unread) {
  const auto script = in.object<Script>();
  std::set<Slot> read;
  const Attributes attributes(*script);
  for (const auto& [node, slot] : attributes.reads) read.insert(slot);
  for (const jit::Module& module : script->module.modules()) {
    Instance* owner = module._ivalue().get();
    for (size_t i = 0; i < owner->slots().size(); ++i) {
      if (!read.contains({owner, i}) && !owner->getSlot(i).isModule()) owner->setSlot(i, {});
    }
  }
}

}  // namespace ndt
