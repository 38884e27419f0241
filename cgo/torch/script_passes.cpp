// Rewrites of a frozen TorchScript module that has not run yet.

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/ir/constants.h>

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

// Destroys a node, and then the constants that only it used.
void destroy(jit::Node& node) {
  const std::set<jit::Value*> inputs(node.inputs().begin(), node.inputs().end());
  node.destroy();
  for (jit::Value* input : inputs) {
    if (!input->hasUses() && input->node()->kind() == c10::prim::Constant) input->node()->destroy();
  }
}

// Whether a use is `if x.dim() != rank: raise`, as in nn.BatchNorm2d, which `before` must pass.
bool insists_on_rank(jit::Node& use, int64_t rank, jit::Node& before) {
  return std::ranges::any_of(use.output()->uses(), [&](const jit::Use& compared) {
    jit::Node* test = compared.user;
    if (test->kind() != c10::aten::ne || jit::toIValue(test->input(1)) != c10::IValue(rank))
      return false;
    return std::ranges::any_of(test->output()->uses(), [&](const jit::Use& tested) {
      const auto raises = [](const jit::Node* n) { return n->kind() == c10::prim::RaiseException; };
      const auto taken = [&] { return tested.user->blocks()[0]->nodes(); };
      return tested.user->kind() == c10::prim::If &&
             tested.user->owningBlock() == before.owningBlock() &&
             std::any_of(taken().begin(), taken().end(), raises);
    });
  });
}

// Whether only `norm` reads the values of a convolution, and its dimension 1 surely holds the
// channels. conv1d, conv2d and conv3d also take an input with no batch dimension.
bool feeds_channels(jit::Node& convolution, int64_t rank, jit::Node& norm) {
  const auto kind = convolution.kind();
  bool batched = (kind == c10::aten::_convolution || kind == c10::aten::convolution) &&
                 jit::toIValue(convolution.input(6)) == c10::IValue(false);  // not transposed
  if (!batched && kind != c10::aten::conv1d && kind != c10::aten::conv2d &&
      kind != c10::aten::conv3d)
    return false;
  for (const auto& [user, position] : convolution.output()->uses()) {
    if (user->kind() == c10::aten::dim) {
      batched = batched || insists_on_rank(*user, rank, norm);
    } else if (user != &norm) {
      return false;
    }
  }
  return batched;
}

// batch_norm(input, weight, bias, mean, variance, training, momentum, eps, cudnn)
void fold_batch_norm(jit::Node& norm) {
  jit::Node& convolution = *norm.input(0)->node();
  if (convolution.inputs().size() < 3 || jit::toIValue(norm.input(5)) != c10::IValue(false)) return;
  const at::Tensor weight = constant_floats(convolution.input(1));
  const auto eps = jit::toIValue(norm.input(7));
  if (!weight.defined() || weight.dim() < 3 || !eps ||
      !feeds_channels(convolution, weight.dim(), norm))
    return;
  bool known = true;
  const auto per_channel = [&](const jit::Value* value, double absent) {
    const at::Tensor given = constant_floats(value);
    if (given.defined() && given.sizes().equals({weight.size(0)})) return given.to(at::kDouble);
    known = known && value->mustBeNone();
    return weight.new_full({weight.size(0)}, absent, at::kDouble);
  };
  const at::Tensor scale = per_channel(norm.input(1), 1)
                               .div(per_channel(norm.input(4), NAN).add(eps->toDouble()).sqrt());
  const at::Tensor bias = per_channel(convolution.input(2), 0)
                              .sub(per_channel(norm.input(3), NAN))
                              .mul(scale)
                              .add(per_channel(norm.input(2), 0));
  if (!known || !scale.add(bias).to(at::kFloat).isfinite().all().is_nonzero()) return;

  at::DimVector sizes(weight.dim(), 1);
  sizes[0] = -1;
  jit::Graph& graph = *norm.owningGraph();
  const jit::WithInsertPoint before(&convolution);
  std::vector<jit::Value*> inputs = convolution.inputs().vec();
  inputs[1] = graph.insertConstant(weight.mul(scale.to(at::kFloat).view(sizes)));
  inputs[2] = graph.insertConstant(bias.to(at::kFloat));
  jit::Node* folded =
      graph.insertNode(graph.create(convolution.kind(), inputs))->copyMetadata(&convolution);
  norm.output()->replaceAllUsesWith(folded->output());
  convolution.output()->replaceAllUsesWith(folded->output());
  destroy(norm);
  destroy(convolution);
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
      Stack stack = {
          *jit::toIValue(nodes[0]->input(1)), *jit::toIValue(nodes[0]->input(2)), "", {}};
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
    destroy(layer);
  }

  const int64_t fewest_outputs_;
  // By weight and bias, so that a layer is packed once however many methods or steps run it.
  std::map<std::pair<Elements, Elements>, std::vector<jit::Node*>> layers_;
  std::set<const c10::StorageImpl*> read_elsewhere_;  // Packing these would keep them twice.
};

}  // namespace

// frozen script ->
NDT_ENTRY(script_fold_batch_norm) {
  for (const auto& [name, graph] : in.object<Script>()->graphs) {
    auto norms = nodes_of(*graph->block());
    std::erase_if(norms, [](const jit::Node* n) { return n->kind() != c10::aten::batch_norm; });
    for (jit::Node* norm : norms) fold_batch_norm(*norm);
  }
}

// frozen script, the fewest outputs of a layer to pack ->
NDT_ENTRY(script_pack_linears) {
  const auto script = in.object<Script>();
  LinearPacker packer(in.integer());
  for (const auto& [name, graph] : script->graphs) packer.survey(*graph->block());
  packer.pack(script->module);
}

}  // namespace ndt
