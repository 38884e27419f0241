// TorchScript modules, and the graphs that we run for their methods.

#pragma once

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/constants.h>

#include <map>
#include <set>

#include "cgo/torch/values.h"

namespace ndt {

namespace jit = torch::jit;

struct Script final : Object {
  using Graphs = std::map<std::string, std::shared_ptr<jit::Graph>>;
  Script(jit::Module module, Graphs graphs)
      : module(std::move(module)), graphs(std::move(graphs)) {}

  jit::Module module;
  Graphs graphs;  // by method, with their calls inlined
};

// Lists the nodes of a block and of those inside it, in order. Forks' graphs are left out.
inline std::vector<jit::Node*> nodes_of(jit::Block& block) {
  std::vector<jit::Node*> nodes;
  for (jit::Node* node : block.nodes()) {
    nodes.push_back(node);
    for (jit::Block* inner : node->blocks())
      std::ranges::copy(nodes_of(*inner), back_inserter(nodes));
  }
  return nodes;
}

// Returns the tensor of a dense float32 constant, and an undefined tensor for any other value.
inline at::Tensor constant_floats(const jit::Value* value) {
  const auto constant = jit::toIValue(value);
  if (!constant || !constant->isTensor() || !is_dense_float32(constant->toTensor())) return {};
  return constant->toTensor();
}

// Destroys a node, and then the constants that only it used.
inline void destroy(jit::Node& node) {
  const std::set<jit::Value*> inputs(node.inputs().begin(), node.inputs().end());
  node.destroy();
  for (jit::Value* input : inputs) {
    if (!input->hasUses() && input->node()->kind() == c10::prim::Constant) input->node()->destroy();
  }
}

// Has each ndtorch::convolution apply the activation that follows it.
void fuse_activations(jit::Graph& graph);

// Lets the results of ndtorch::convolution keep their channels last through some operators, each of
// which must give a new tensor or write to its first argument. Any other gets the layout that
// PyTorch would have given it.
void restore_layouts(jit::Graph& graph, const std::set<std::string>& takes_any_layout);

// Gives back the Python numbers that tracing and saving have turned into tensors. Constants from a
// module's attributes look the same, so a graph that may have those must say that it is `frozen`.
void restore_numbers(jit::Graph& graph, bool frozen);

// Inlines a graph's calls, and adds the casts that its autocast blocks ask for.
void inline_calls(std::shared_ptr<jit::Graph> graph);

}  // namespace ndt
