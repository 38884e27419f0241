// TorchScript modules, and the graphs that we run for their methods.

#pragma once

#include <torch/csrc/jit/api/module.h>

#include <map>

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

// Gives back the Python numbers that tracing and saving have turned into tensors. Constants from a
// module's attributes look the same, so a graph that may have those must say that it is `frozen`.
void restore_numbers(jit::Graph& graph, bool frozen);

// Inlines a graph's calls, and adds the casts that its autocast blocks ask for.
void inline_calls(std::shared_ptr<jit::Graph> graph);

}  // namespace ndt
