// Moves the layers of a frozen TorchScript module to our kernels, before it has run.

#include <ATen/core/dispatch/Dispatcher.h>

#include "cgo/torch/script.h"

namespace ndt {
namespace {

// Whether a node's inputs 1 and 2 are constant float32 weights, and a bias for their outputs or
// none.
bool has_weights(const jit::Node& node, int64_t outputs_axis = 0) {
  const at::Tensor weight = constant_floats(node.input(1)), bias = constant_floats(node.input(2));
  return weight.defined() && weight.dim() >= 2 && weight.numel() > 0 &&
         (bias.defined() ? bias.sizes().equals({weight.size(outputs_axis)})
                         : node.input(2)->mustBeNone());
}

// Returns a constant, or None for any other value. A script builds even a literal list as it runs.
c10::IValue constant_setting(const jit::Value& value) {
  if (value.node()->kind() != c10::prim::ListConstruct || value.uses().size() != 1) {
    return jit::toIValue(&value).value_or(c10::IValue());
  }
  std::vector<int64_t> list;
  for (const jit::Value* item : value.node()->inputs()) {
    const c10::IValue number = constant_setting(*item);
    if (!number.isInt()) return {};
    list.push_back(number.toInt());
  }
  return list;
}

// A convolution of one dimension is one over images that have a single line.
struct ScriptConvolution {
  jit::Node* node;
  std::vector<int64_t> shape, stride, padding, dilation, surplus;
  int64_t groups;
  bool transposed;
};

std::optional<ScriptConvolution> read_convolution(jit::Node& node) {
  static const std::map<std::string_view, int64_t> ranks = {
      {"aten::conv1d", 3}, {"aten::conv_transpose1d", 3}, {"aten::convolution", 0},
      {"aten::conv2d", 4}, {"aten::conv_transpose2d", 4}, {"aten::_convolution", 0}};
  const auto known = ranks.find(node.kind().toQualString());
  if (known == ranks.end() || !node.maybeSchema()) return {};
  const auto setting = [&](const char* name, const c10::IValue& absent = {}) {
    const auto index = node.schema().argumentIndexWithName(name);
    return index ? constant_setting(*node.input(*index)) : absent;
  };
  const c10::IValue groups = setting("groups");
  const c10::IValue transposed =
      setting("transposed", known->first.find("transpose") != std::string_view::npos);
  if (!groups.isInt() || !transposed.isBool() || !has_weights(node, transposed.toBool())) return {};
  const at::Tensor weight = constant_floats(node.input(1));
  const int64_t rank = weight.dim();
  // Weights that have their channels last would give that layout to the result.
  bool suits = (rank == 3 || rank == 4) && (known->second == 0 || known->second == rank) &&
               weight.suggest_memory_format() == at::MemoryFormat::Contiguous &&
               groups.toInt() > 0 && weight.size(0) % groups.toInt() == 0;
  const auto pair = [&](const c10::IValue& given, int64_t least) -> std::vector<int64_t> {
    const auto list = given.isIntList() ? given.toIntVector() : std::vector<int64_t>();
    suits = suits && !list.empty() && std::ssize(list) <= rank - 2 &&
            std::ranges::min(list) >= least && std::ranges::max(list) <= 1 << 14;
    if (!suits) return {};
    return {rank == 3 ? least : list.front(), list.back()};
  };
  const c10::IValue none = std::vector<int64_t>{0};
  ScriptConvolution c = {&node,
                         weight.sizes().vec(),
                         pair(setting("stride"), 1),
                         pair(setting("padding"), 0),
                         pair(setting("dilation"), 1),
                         pair(transposed.toBool() ? setting("output_padding") : none, 0),
                         groups.toInt(),
                         transposed.toBool()};
  if (!suits || c.surplus[0] >= c.stride[0] || c.surplus[1] >= c.stride[1]) return {};
  if (rank == 3) c.shape.insert(c.shape.begin() + 2, 1);
  return c;
}

std::vector<ScriptConvolution> convolutions_of(const Script& script) {
  std::vector<ScriptConvolution> found;
  for (const auto& [name, graph] : script.graphs) {
    for (jit::Node* node : nodes_of(*graph->block())) {
      if (auto c = read_convolution(*node)) found.push_back(std::move(*c));
    }
  }
  return found;
}

// Identifies a constant by its address, sizes and strides. Freezing gives each method its own
// tensor for the same weight, so the tensors themselves cannot be compared.
std::string identity_of(const jit::Value* value) {
  const at::Tensor t = constant_floats(value);
  return t.defined() ? c10::str(t.const_data_ptr(), t.sizes(), t.strides()) : "";
}

class Packer {
 public:
  // `packer` takes the node's weight and bias, and then the settings.
  void add(jit::Node& node, const char* op, const char* packer, const Stack& settings) {
    const auto key = c10::str(identity_of(node.input(1)), identity_of(node.input(2)),
                              c10::IValue(c10::ivalue::Tuple::create(settings)));
    layers_.try_emplace(key, op, packer, settings).first->second.nodes.push_back(&node);
    nodes_.insert(&node);
  }

  // Finds the weights that something else reads too. Packing those would keep them twice.
  void survey(jit::Block& block) {
    for (jit::Node* node : block.nodes()) {
      note_reads(nodes_.contains(node) ? node->inputs().slice(0, 1) : node->inputs());
      for (jit::Block* inner : node->blocks()) survey(*inner);
    }
    note_reads(block.outputs());
  }

  // Frees each weight as soon as it is packed. A graph's constant cannot be a capsule, so the
  // packed ones become attributes.
  void pack(jit::Module& module) const {
    for (const auto& [key, layer] : layers_) {
      const jit::Node& any = *layer.nodes[0];
      if (read_elsewhere_.contains(constant_floats(any.input(1)).storage().unsafeGetStorageImpl()))
        continue;
      Stack stack = {*jit::toIValue(any.input(1)), *jit::toIValue(any.input(2))};
      std::ranges::copy(layer.settings, back_inserter(stack));
      c10::Dispatcher::singleton().findSchemaOrThrow(layer.packer, "").callBoxed(stack);
      const auto name = "ndtorch packed " + std::to_string(module.type()->numAttributes());
      module.register_attribute(name, c10::CapsuleType::get(), stack[0]);
      for (jit::Node* node : layer.nodes) replace(*node, layer.op, name);
    }
  }

 private:
  struct Layer {
    Layer(const char* op, const char* packer, Stack settings)
        : op(op), packer(packer), settings(std::move(settings)) {}
    const char *op, *packer;
    Stack settings;
    std::vector<jit::Node*> nodes;
  };

  void note_reads(c10::ArrayRef<jit::Value*> values) {
    for (const jit::Value* value : values) {
      const at::Tensor tensor = constant_floats(value);
      if (tensor.defined()) read_elsewhere_.insert(tensor.storage().unsafeGetStorageImpl());
    }
  }

  static void replace(jit::Node& layer, const char* op, const std::string& attribute) {
    jit::Graph& graph = *layer.owningGraph();
    const jit::WithInsertPoint before(&layer);
    jit::Value* weights = graph.insertGetAttr(graph.inputs()[0], attribute);
    jit::Value* out = graph.insert(c10::Symbol::fromQualString(op), {layer.input(0), weights});
    out->node()->copyMetadata(&layer);
    layer.output()->replaceAllUsesWith(out);
    destroy(layer);
  }

  // By weights and settings, so that a layer is packed once however many methods or steps run it.
  std::map<std::string, Layer> layers_;
  std::set<const jit::Node*> nodes_;
  std::set<const c10::StorageImpl*> read_elsewhere_;
};

}  // namespace

// frozen script -> for each convolution: the four sizes of its weights, two strides, two dilations,
// its groups, and whether it is transposed
NDT_ENTRY(script_convolutions) {
  for (const ScriptConvolution& c : convolutions_of(*in.object<Script>())) {
    for (const auto* numbers : {&c.shape, &c.stride, &c.dilation}) {
      for (const int64_t number : *numbers) out.integer(number);
    }
    out.integer(c.groups);
    out.boolean(c.transposed);
  }
}

// frozen script, a method for each convolution, the operators that take any layout, the fewest
// outputs of a linear layer to pack ->
NDT_ENTRY(script_pack_layers) {
  const auto script = in.object<Script>();
  Packer packer;
  for (const ScriptConvolution& c : convolutions_of(*script)) {
    if (const std::string method = in.string(); !method.empty()) {
      packer.add(*c.node, "ndtorch::convolution", "ndtorch::pack_convolution",
                 {c.stride, c.padding, c.dilation, method, "float32", {}, c.groups, c.surplus});
    }
  }
  std::set<std::string> takes_any_layout;
  while (in.peek() == NDT_STRING) takes_any_layout.insert(in.string());
  const int64_t fewest_outputs = in.integer();
  for (const auto& [name, graph] : script->graphs) {
    for (jit::Node* node : nodes_of(*graph->block())) {
      if (node->kind() != c10::aten::linear || node->inputs().size() != 3 || !has_weights(*node))
        continue;
      if (const at::Tensor weight = constant_floats(node->input(1));
          weight.dim() == 2 && weight.size(0) >= fewest_outputs) {
        packer.add(*node, "ndtorch::any_linear", "ndtorch::pack_linear",
                   {"float32", {}, {}, {}, false, {}});
      }
    }
    packer.survey(*graph->block());
  }
  packer.pack(script->module);
  for (const auto& [name, graph] : script->graphs) {
    fuse_activations(*graph);
    restore_layouts(*graph, takes_any_layout);
  }
}

}  // namespace ndt
