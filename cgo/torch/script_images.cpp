// Rewrites of what follows a packed convolution in TorchScript, where no shape or type is known.

#include <cmath>

#include "cgo/torch/script.h"

namespace ndt {
namespace {

bool is_convolution(const jit::Node& node) {
  return node.kind().toQualString() == std::string_view("ndtorch::convolution");
}

bool reads_only_shape(const jit::Use& use) {
  const auto kind = use.user->kind();
  return kind == c10::aten::dim || kind == c10::aten::size || kind == c10::prim::dtype ||
         kind == c10::prim::device;
}

// Returns an activation as the three arguments of a convolution, or nothing for another node.
Stack as_activation(const jit::Node& node) {
  const auto number = [&](size_t input) {
    const auto given = jit::toIValue(node.input(input));
    return given && (given->isDouble() || given->isInt()) ? given->toScalar().toDouble() : NAN;
  };
  const auto with = [](const char* name, double low, double high) {
    return low <= high ? Stack{name, low, high} : Stack{};
  };
  const auto is = [&](const std::string& name) {
    const std::string_view own = node.kind().toQualString();
    return own == "aten::" + name || own == "aten::" + name + "_";
  };
  const size_t inputs = node.inputs().size();
  if (is("relu") && inputs == 1) return with("clamp", 0, INFINITY);
  if (is("hardtanh") && inputs == 3) return with("clamp", number(1), number(2));
  if (is("leaky_relu") && inputs == 2) return with("leaky_relu", number(1), number(1));
  if (is("silu") && inputs == 1) return with("silu", 0, 0);
  if (is("hardswish") && inputs == 1) return with("hardswish", 0, 0);
  return {};
}

class Layouts {
 public:
  explicit Layouts(const std::set<std::string>& takes_any_layout)
      : takes_any_layout_(takes_any_layout) {}

  // Nodes must come in order.
  void visit(jit::Node& node) {
    const bool lists = node.kind() == c10::prim::ListConstruct;
    if (!lists && !is_convolution(node) && !takes_any_layout(node)) return;
    // An operator lays its result out like its first tensor, and an in-place one returns that.
    const auto inputs =
        writes(node) || is_convolution(node) ? node.inputs().slice(0, 1) : node.inputs();
    const auto is_ours = [&](jit::Value* value) { return models_.contains(value); };
    if (!is_convolution(node) && std::ranges::none_of(inputs, is_ours)) return;
    jit::Value* model = is_ours(inputs[0]) ? models_[inputs[0]] : inputs[0];
    if (!model->type()->cast<c10::TensorType>())
      model = models_[*std::ranges::find_if(inputs, is_ours)];

    jit::Value* out = node.output();
    if (lists || writes(node) || is_free(*out)) {
      models_[out] = model;
      return;
    }
    const jit::WithInsertPoint after(node.next());
    jit::Value* restored = node.owningGraph()->insert(
        c10::Symbol::fromQualString("ndtorch::lay_out_like"), {out, model});
    out->replaceAllUsesWith(restored);
    restored->node()->replaceInput(0, out);
  }

 private:
  static bool writes(const jit::Node& node) {
    return node.maybeSchema() && node.schema().is_mutable();
  }

  bool takes_any_layout(const jit::Node& node) const {
    if (!takes_any_layout_.contains(node.kind().toQualString()) || !node.maybeSchema() ||
        node.outputs().size() != 1)
      return false;
    const auto is_out = [](const c10::Argument& argument) { return argument.is_out(); };
    return node.output()->type()->cast<c10::TensorType>() &&
           std::ranges::none_of(node.schema().arguments(), is_out);
  }

  // Whether nothing depends on the layout of a value, or of the others that are the same tensor.
  bool is_free(const jit::Value& value) const {
    return std::ranges::all_of(value.uses(), [&](const jit::Use& use) {
      jit::Node& user = *use.user;
      if (user.kind() == c10::prim::ListConstruct) {
        return std::ranges::all_of(user.output()->uses(), [&](const jit::Use& list) {
          return list.user->kind() == c10::aten::cat && takes_any_layout(*list.user);
        });
      }
      if (reads_only_shape(use) || is_convolution(user)) return true;
      return takes_any_layout(user) && (!writes(user) || use.offset > 0 || is_free(*user.output()));
    });
  }

  const std::set<std::string>& takes_any_layout_;
  // For each value that may lie in our layout, the tensor whose layout PyTorch would have followed.
  std::map<jit::Value*, jit::Value*> models_;
};

}  // namespace

void fuse_activations(jit::Graph& graph) {
  auto layers = nodes_of(*graph.block());
  std::erase_if(layers, [](const jit::Node* node) { return !is_convolution(*node); });
  for (jit::Node* layer : layers) {
    auto uses = layer->output()->uses();
    std::erase_if(uses, reads_only_shape);
    if (uses.size() != 1 || uses[0].user->owningBlock() != layer->owningBlock()) continue;
    jit::Node& follower = *uses[0].user;
    const Stack activation = as_activation(follower);
    if (activation.empty()) continue;
    const jit::WithInsertPoint before(layer);
    size_t input = *layer->schema().argumentIndexWithName("activation");
    for (const c10::IValue& argument : activation)
      layer->replaceInput(input++, graph.insertConstant(argument));
    follower.output()->replaceAllUsesWith(layer->output());
    destroy(follower);
  }
}

void restore_layouts(jit::Graph& graph, const std::set<std::string>& takes_any_layout) {
  Layouts layouts(takes_any_layout);
  for (jit::Node* node : nodes_of(*graph.block())) layouts.visit(*node);
}

}  // namespace ndt
