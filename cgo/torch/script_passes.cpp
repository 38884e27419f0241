// Rewrites of a frozen TorchScript module that has not run yet.

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/frozen_conv_folding.h>

#include <map>
#include <set>

#include "cgo/torch/script.h"

namespace ndt {
namespace {

// Returns the tensor of a dense float32 constant, and an undefined tensor for any other value.
at::Tensor constant_floats(const jit::Value* value) {
  const auto constant = jit::toIValue(value);
  if (!constant || !constant->isTensor() || !is_dense_float32(constant->toTensor())) return {};
  return constant->toTensor();
}

// Identifies a constant by its address, sizes and strides. Freezing gives each method its own
// tensor for the same weight, so the tensors themselves cannot be compared.
using Elements = std::tuple<const void*, std::vector<int64_t>, std::vector<int64_t>>;

Elements elements_of(const jit::Value* value) {
  const at::Tensor t = constant_floats(value);
  return t.defined() ? Elements{t.const_data_ptr(), t.sizes().vec(), t.strides().vec()}
                     : Elements{};
}

// Finds the linear layers whose weights are constants, and moves them to ndtorch::any_linear.
class LinearPacker {
 public:
  explicit LinearPacker(int64_t fewest_outputs) : fewest_outputs_(fewest_outputs) {}

  void survey(jit::Block& block) {
    for (jit::Node* node : block.nodes()) {
      const bool layer = packable(*node);
      if (layer)
        layers_[{elements_of(node->input(1)), elements_of(node->input(2))}].push_back(node);
      note_reads(layer ? node->inputs().slice(0, 1) : node->inputs());
      for (jit::Block* inner : node->blocks()) survey(*inner);
    }
    note_reads(block.outputs());
  }

  // Frees each weight as soon as it is packed. A graph's constant cannot be a capsule, so the
  // packed ones become attributes.
  void pack(jit::Module& module) const {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("ndtorch::pack_linear", "");
    for (const auto& [elements, nodes] : layers_) {
      const auto* storage = constant_floats(nodes[0]->input(1)).storage().unsafeGetStorageImpl();
      if (read_elsewhere_.contains(storage)) continue;
      Stack stack = {*jit::toIValue(nodes[0]->input(1)), *jit::toIValue(nodes[0]->input(2)), ""};
      op.callBoxed(stack);
      const auto name = "ndtorch packed " + std::to_string(module.type()->numAttributes());
      module.register_attribute(name, c10::CapsuleType::get(), stack[0]);
      for (jit::Node* node : nodes) replace(*node, name);
    }
  }

 private:
  bool packable(const jit::Node& node) const {
    if (node.kind() != c10::aten::linear || node.inputs().size() != 3) return false;
    const at::Tensor weight = constant_floats(node.input(1)), bias = constant_floats(node.input(2));
    if (!weight.defined() || weight.dim() != 2 || weight.numel() == 0) return false;
    return weight.size(0) >= fewest_outputs_ &&
           (bias.defined() ? bias.sizes().equals({weight.size(0)}) : node.input(2)->mustBeNone());
  }

  void note_reads(c10::ArrayRef<jit::Value*> values) {
    for (const jit::Value* value : values) {
      const at::Tensor tensor = constant_floats(value);
      if (tensor.defined()) read_elsewhere_.insert(tensor.storage().unsafeGetStorageImpl());
    }
  }

  static void replace(jit::Node& layer, const std::string& attribute) {
    jit::Graph& graph = *layer.owningGraph();
    jit::Node* weights = graph.createGetAttr(graph.inputs()[0], attribute)->insertBefore(&layer);
    jit::Node* packed = graph.create(c10::Symbol::fromQualString("ndtorch::any_linear"),
                                     {layer.input(0), weights->output()});
    packed->copyMetadata(&layer)->insertBefore(&layer);
    layer.output()->replaceAllUsesWith(packed->output());
    const std::array constants = {layer.input(1), layer.input(2)};
    layer.destroy();
    for (jit::Value* constant : constants) {
      if (!constant->hasUses() && constant->node()->kind() == c10::prim::Constant) {
        constant->node()->destroy();
      }
    }
  }

  const int64_t fewest_outputs_;
  // By weight and bias, so that a layer is packed once however many methods or steps run it.
  std::map<std::pair<Elements, Elements>, std::vector<jit::Node*>> layers_;
  std::set<const c10::StorageImpl*> read_elsewhere_;  // Packing these would keep them twice.
};

}  // namespace

// frozen module ->
NDT_ENTRY(script_fold_batch_norm) {
  for (const auto& method : read_module(in).get_methods()) {
    auto graph = method.graph();
    jit::FoldFrozenConvBatchnorm(graph);
  }
}

// frozen module, the fewest outputs of a layer to pack ->
NDT_ENTRY(script_pack_linears) {
  jit::Module module = read_module(in);
  LinearPacker packer(in.integer());
  for (const auto& method : module.get_methods()) packer.survey(*method.graph()->block());
  packer.pack(module);
}

}  // namespace ndt
