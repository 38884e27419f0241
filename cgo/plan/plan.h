// A plan: operator calls over numbered slots, and how one is read from the wire.
// internal/compile/plan writes it, and has checked it.

#pragma once

#include <ATen/core/jit_type.h>

#include <unordered_set>

#include "cgo/plan/scalar.h"
#include "cgo/torch/values.h"
#include "cgo/torch/workspace.h"

namespace ndt::plan {

using Indices = std::vector<uint32_t>;

struct Operand {
  enum Kind { kLiteral, kSlot, kConstant, kList } kind;
  uint32_t index = 0;
  c10::IValue literal;
  std::vector<Operand> items;
  c10::TypePtr type;  // what the operator expects, less any Optional; null if it takes anything
};

struct Instruction;

struct Block {
  Indices inputs;
  std::vector<Instruction> instructions;
  std::vector<Operand> outputs;
  Indices frees;  // the slots that are still full at the end
};

struct Instruction {
  enum Kind { kCall, kScalar, kUnpack, kIf, kWhile, kScan, kAutocast } kind;
  c10::intrusive_ptr<Callable> target;
  scalar::Function function = nullptr;
  std::vector<Operand> arguments;
  Indices written;  // of the arguments
  Indices outputs;
  Indices frees;
  std::vector<Block> blocks;
  uint32_t number = 0;  // in a timed call's list
  std::string label;
  std::unique_ptr<Site> site = std::make_unique<Site>();
};

struct Plan final : Object {
  ~Plan() override { drop_idle_workspaces(); }

  // Takes the caller's inputs and then the state.
  Block body;
  size_t body_slots = 0, instruction_count = 0;
  bool has_crew = false;  // see with_crew

  Stack constants;
  Stack initial_state;
  std::unordered_set<const c10::StorageImpl*> constant_memory;
};

// indices = list of integers
inline Indices read_indices(Reader& in) {
  Indices indices(in.header(NDT_LIST));
  for (auto& index : indices) index = static_cast<uint32_t>(in.integer());
  return indices;
}

// operand = kind, then: a value | an index | a list of operands
inline Operand read_operand(Reader& in, const c10::Argument* parameter, c10::TypePtr type) {
  Operand operand;
  operand.kind = static_cast<Operand::Kind>(in.integer());
  if (type && type->kind() == c10::TypeKind::OptionalType) type = type->containedType(0);
  if (operand.kind == Operand::kLiteral) {
    operand.literal = parameter ? read_argument(in, *parameter) : read_value(in, type.get());
  } else if (operand.kind == Operand::kList) {
    const bool typed = type && type->kind() == c10::TypeKind::ListType;
    operand.type = typed ? type->containedType(0) : c10::TypePtr(c10::AnyType::get());
    operand.items.resize(in.header(NDT_LIST));
    for (auto& item : operand.items) item = read_operand(in, nullptr, operand.type);
  } else {
    operand.index = static_cast<uint32_t>(in.integer());
    operand.type = std::move(type);
  }
  return operand;
}

inline std::vector<Operand> read_operands(Reader& in, c10::ArrayRef<c10::Argument> parameters) {
  std::vector<Operand> operands(in.header(NDT_LIST));
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = i < parameters.size() ? read_operand(in, &parameters[i], parameters[i].type())
                                        : read_operand(in, nullptr, nullptr);
  }
  return operands;
}

// block = inputs, list of instructions, list of operands, frees
// instruction = label, kind, [operator | name], operands, written, outputs, frees, list of blocks
inline Block read_block(Reader& in, size_t& instruction_count) {
  Block block;
  block.inputs = read_indices(in);
  block.instructions.resize(in.header(NDT_LIST));
  for (auto& step : block.instructions) {
    step.number = static_cast<uint32_t>(instruction_count++);
    step.label = in.string();
    step.kind = static_cast<Instruction::Kind>(in.integer());
    c10::ArrayRef<c10::Argument> parameters;
    if (step.kind == Instruction::kCall) {
      step.target = in.object<Callable>();
      parameters = step.target->parameters();
    } else if (step.kind == Instruction::kScalar) {
      step.function = scalar::find(in.string());
    }
    step.arguments = read_operands(in, parameters);
    step.written = read_indices(in);
    step.outputs = read_indices(in);
    step.frees = read_indices(in);
    step.blocks.resize(in.header(NDT_LIST));
    for (auto& inner : step.blocks) inner = read_block(in, instruction_count);
  }
  block.outputs = read_operands(in, {});
  block.frees = read_indices(in);
  return block;
}

}  // namespace ndt::plan
