// Chains of elementwise operators.

#include <ATen/ExpandUtils.h>

#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

// Each step has a name, two operands and two numbers.
c10::SmallVector<Step, kMostSteps> read_steps(const IValue* args, int64_t inputs) {
  constexpr std::string_view kArithmetic[] = {"add", "sub", "mul", "div"};
  const auto names = args[0].toListRef(), operands = args[1].toListRef(),
             numbers = args[2].toListRef();
  TORCH_CHECK(!names.empty() && names.size() <= kMostSteps && operands.size() == 2 * names.size() &&
                  numbers.size() == operands.size(),
              "the formula's steps do not fit together");
  c10::SmallVector<Step, kMostSteps> steps;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto operand = [&](size_t at) {
      const int64_t number = operands[at].toInt();
      TORCH_CHECK(number >= Step::kNumber && number < inputs + std::ssize(steps),
                  "the formula has no operand ", number);
      return static_cast<int>(number);
    };
    const std::string_view name = names[i].toStringView();
    const auto* found = std::ranges::find(kArithmetic, name);
    const bool is_arithmetic = found != std::end(kArithmetic);
    steps.push_back(
        {is_arithmetic ? std::optional(static_cast<Arithmetic>(found - kArithmetic)) : std::nullopt,
         read_activation(is_arithmetic ? "" : name, numbers[2 * i].toDouble(),
                         numbers[2 * i + 1].toDouble()),
         operand(2 * i), operand(2 * i + 1)});
  }
  return steps;
}

// A result lies like the first input that has its shape.
Tensor new_result(at::ArrayRef<const Tensor*> inputs, at::IntArrayRef sizes, const IValue* place) {
  if (!place[0].toListRef().empty()) return new_images(sizes, place);
  for (const Tensor* input : inputs) {
    if (input->sizes() != sizes) continue;
    if (input->is_contiguous()) break;
    return at::detail::empty_strided_cpu(sizes, at::infer_dense_strides(sizes, input->strides()),
                                         at::kFloat);
  }
  return empty(sizes);
}

template <bool MayOverwriteSelf>
IValue formula(const IValue* args) {
  const Tensor& self = args[0].toTensor();
  c10::SmallVector<const Tensor*, kMostInputs> inputs = {&self};
  at::DimVector sizes(self.sizes());
  bool overwrites = MayOverwriteSelf && self.is_non_overlapping_and_dense();
  for (const IValue& other : args[1].toListRef()) {
    inputs.push_back(&other.toTensor());
    if (inputs.back()->sizes() != at::IntArrayRef(sizes))
      sizes = at::infer_size_dimvector(sizes, inputs.back()->sizes());
    overwrites = overwrites && !inputs.back()->is_alias_of(self);
  }
  TORCH_CHECK(inputs.size() <= kMostInputs, "the formula has too many inputs");
  const auto steps = read_steps(args + 2, std::ssize(inputs));
  Tensor out = overwrites && self.sizes() == at::IntArrayRef(sizes)
                   ? self
                   : new_result(inputs, sizes, args + 5);
  Strided arrays[kMostInputs];
  for (size_t i = 0; i < inputs.size(); ++i) arrays[i] = strided(*inputs[i], sizes.size());
  evaluate({sizes.data(), sizes.size()}, {arrays, inputs.size()}, {steps.data(), steps.size()},
           strided(out, sizes.size()));
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  const std::string rest =
      "Tensor[] others, str[] steps, int[] operands, float[] numbers, " + kPlace;
  define<formula<false>>(library, "formula", "(Tensor self, " + rest + ") -> Tensor");
  define<formula<true>>(library, "formula_", "(Tensor(a!) self, " + rest + ") -> Tensor(a!)");
}

}  // namespace ndt::layers
