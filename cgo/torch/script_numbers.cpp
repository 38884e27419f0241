// The Python numbers in a traced model.
//
// Tracing records the 0.5 in x * 0.5 as a float64 tensor, with a mark that makes it count as a
// number when the result's type is chosen. Saving drops the mark. Sizes become tensors too, and
// never have it. An integer x would then give float64, where the model gave float32.

#include <torch/csrc/jit/ir/constants.h>

#include <unordered_set>

#include "cgo/torch/script.h"

namespace ndt {
namespace {

// The operators to which Python passes a number as a tensor. Each has an overload for a number.
bool is_arithmetic(const jit::Node& node) {
  static const std::unordered_set<std::string_view> kNames = {
      "add", "sub", "subtract", "mul", "multiply", "div", "divide", "true_divide", "floor_divide"};
  if (!node.kind().is_aten() || node.inputs().size() < 2) return false;
  std::string_view name = node.kind().toUnqualString();
  if (name.ends_with('_')) name.remove_suffix(1);
  const auto is_tensor = [&](size_t i) { return node.input(i)->type()->cast<c10::TensorType>(); };
  return kNames.contains(name) && is_tensor(0) && is_tensor(1) &&
         (node.inputs().size() == 2 || !is_tensor(2));
}

std::optional<c10::Scalar> constant_number(const jit::Value* value) {
  const auto constant = jit::toIValue(value);
  if (!constant || !constant->isTensor()) return {};
  const at::Tensor& t = constant->toTensor();
  const bool python_type =
      t.defined() && (t.scalar_type() == at::kDouble || t.scalar_type() == at::kLong ||
                      t.scalar_type() == at::kComplexDouble);
  return python_type && t.dim() == 0 ? std::optional(t.item()) : std::nullopt;
}

// The source of a scripted node is an expression in a def. That of a traced one is a call stack.
bool is_scripted(const jit::Node& node) {
  const auto original = node.sourceRange().findSourceRangeThatGenerated();
  return original && original->source() && original->size() > 0 &&
         original->size() < original->source()->size();
}

jit::Value* as_number(jit::Graph& graph, jit::Value* tensor) {
  const auto constant = constant_number(tensor);
  return constant ? graph.insertConstant(*constant) : graph.insert(c10::aten::item, {tensor});
}

}  // namespace

void restore_numbers(jit::Graph& graph, bool frozen) {
  std::unordered_set<const jit::Value*> numbers;
  for (jit::Node* node : nodes_of(*graph.block())) {
    if (node->hasAttribute(c10::attr::Subgraph)) {
      restore_numbers(*node->g(c10::attr::Subgraph), frozen);
    } else if (node->kind() == c10::prim::NumToTensor ||
               (node->kind() == c10::prim::Constant && constant_number(node->output()))) {
      numbers.insert(node->output());
    } else if (is_arithmetic(*node) && !(frozen && is_scripted(*node))) {
      const bool left = numbers.contains(node->input(0)), right = numbers.contains(node->input(1));
      const jit::WithInsertPoint before(node);
      if (left && right) {
        numbers.insert(node->output());
      } else if (right) {
        node->replaceInput(1, as_number(graph, node->input(1)));
      } else if (left && !std::string_view(node->kind().toUnqualString()).ends_with('_')) {
        // No overload takes a number first, so it gets the type that a number would give.
        jit::Value* type = graph.insert(c10::Symbol::aten("result_type"),
                                        {node->input(1), as_number(graph, node->input(0))});
        node->replaceInput(0, graph.insert(c10::aten::to, {node->input(0), type}));
      }
    }
  }
}

}  // namespace ndt
