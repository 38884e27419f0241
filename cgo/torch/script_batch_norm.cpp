// Folds batch norms into the convolutions before them, in a frozen TorchScript module.

#include "cgo/torch/script.h"

namespace ndt {
namespace {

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

}  // namespace

// frozen script ->
NDT_ENTRY(script_fold_batch_norm) {
  for (const auto& [name, graph] : in.object<Script>()->graphs) {
    auto norms = nodes_of(*graph->block());
    std::erase_if(norms, [](const jit::Node* n) { return n->kind() != c10::aten::batch_norm; });
    for (jit::Node* norm : norms) fold_batch_norm(*norm);
  }
}

}  // namespace ndt
