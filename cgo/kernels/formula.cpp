// Runs the steps of a formula over blocks that stay in the first-level cache.

#include "cgo/kernels/formula.h"

#include <utility>

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

constexpr int64_t kBlockFloats = 1024;

struct Axis {
  int64_t size = 1;
  int64_t steps[kMostInputs + 1] = {};  // of the output, and then of each input
};

// The dimensions in the order to walk them, innermost first, with as few as the layouts allow.
// A block is a rectangle in the first two.
struct Walk {
  Walk(std::span<const int64_t> sizes, std::span<const Strided> inputs, const Strided& out) {
    const size_t arrays = inputs.size() + 1;
    int order[kMostDimensions], rank = 0;
    for (int d = 0; d < std::ssize(sizes); ++d) {
      if (sizes[d] == 1) continue;
      int at = rank++;
      for (; at > 0 && out.steps[order[at - 1]] > out.steps[d]; --at) order[at] = order[at - 1];
      order[at] = d;
    }
    // A block's rows must be contiguous in the output.
    count = rank > 0 && out.steps[order[0]] != 1;
    for (const int d : std::span(order, rank)) {
      Axis axis = {sizes[d], {out.steps[d]}};
      for (size_t i = 1; i < arrays; ++i) axis.steps[i] = inputs[i - 1].steps[d];
      bool continues = count > 0;
      for (size_t i = 0; continues && i < arrays; ++i) {
        continues = axis.steps[i] == axes[count - 1].steps[i] * axes[count - 1].size;
      }
      if (continues) {
        axes[count - 1].size *= axis.size;
      } else {
        axes[count++] = axis;
      }
    }
    count = std::max(count, 2);

    // An input that lies the other way is transposed, so a block must be long in both ways.
    int64_t longest = kBlockFloats;
    for (size_t i = 1; i < arrays && longest == kBlockFloats; ++i) {
      Axis* along =
          std::find_if(axes + 1, axes + count, [&](const Axis& a) { return a.steps[i] == 1; });
      if (axes[0].steps[i] <= 1 || along == axes + count) continue;
      std::rotate(axes + 1, along, along + 1);
      longest = kBlockFloats / 16;
    }
    block.length = std::min(longest, axes[0].size);
    block.rows = std::min(kBlockFloats / block.length, axes[1].size);
    if (block.rows > 16 && block.rows < axes[1].size) block.rows -= block.rows % 16;
  }

  Axis axes[kMostDimensions + 1];
  int count;
  Extent block;
};

class Evaluator {
 public:
  Evaluator(const Walk& walk, std::span<const Strided> inputs, std::span<const Step> steps,
            float* out)
      : walk_(walk), inputs_(inputs), steps_(steps), out_(out) {}

  // Evaluates some blocks, which are numbered in the order of the walk.
  void run(int64_t begin, int64_t end) {
    const auto stride = [&](int d) {
      return d == 0 ? walk_.block.length : d == 1 ? walk_.block.rows : 1;
    };
    int64_t at[kMostDimensions + 1], rest = begin;
    for (int d = 0; d < walk_.count; ++d) {
      const int64_t blocks = divide_up(walk_.axes[d].size, stride(d));
      at[d] = rest % blocks * stride(d);
      rest /= blocks;
    }
    for (int64_t i = begin; i < end; ++i) {
      run_block(at);
      for (int d = 0; d < walk_.count && (at[d] += stride(d)) >= walk_.axes[d].size; ++d) at[d] = 0;
    }
  }

 private:
  void run_block(const int64_t* at) {
    const Axis &along = walk_.axes[0], &across = walk_.axes[1];
    const Extent extent = {std::min(walk_.block.rows, across.size - at[1]),
                           std::min(walk_.block.length, along.size - at[0])};
    const auto offset = [&](size_t array) {
      int64_t sum = 0;
      for (int d = 0; d < walk_.count; ++d) sum += at[d] * walk_.axes[d].steps[array];
      return sum;
    };
    const Out out = {out_ + offset(0), across.steps[0]};
    Operand values[kMostInputs + kMostSteps];
    size_t n = 0;
    for (; n < inputs_.size(); ++n) {
      const In rows = {inputs_[n].data + offset(n + 1), across.steps[n + 1]};
      const int64_t step = along.steps[n + 1];
      const Out to = steps_.empty() ? out : Out{spare_[n], extent.length};
      if (steps_.empty() || step > 1) gather(rows, step, extent, to);
      values[n] = step > 1 ? Operand{{to.first, to.step}} : Operand{rows, step == 0};
    }
    for (const Step& step : steps_) {
      const Out to = &step == &steps_.back() ? out : Out{spare_[n], extent.length};
      const auto operand = [&](int i) {
        return i == Step::kNumber ? Operand{{&step.activation.low}, true} : values[i];
      };
      if (Operand left = operand(step.left); step.arithmetic) {
        kernels_.combine(*step.arithmetic, left, operand(step.right), extent, to);
      } else {
        if (left.repeats) gather(std::exchange(left.rows, {to.first, to.step}), 0, extent, to);
        kernels_.activate(step.activation, left.rows, extent, to);
      }
      values[n++] = {{to.first, to.step}};
    }
  }

  // Copies rows whose elements lie `step` apart.
  void gather(In rows, int64_t step, Extent extent, Out to) const {
    if (step == 1) return kernels_.activate({}, rows, extent, to);
    if (rows.step == 1 && extent.length > 1)
      return kernels_.transpose({rows.first, step}, extent, to);
    for (int64_t r = 0; r < extent.rows; ++r) {
      for (int64_t i = 0; i < extent.length; ++i)
        to.first[r * to.step + i] = rows.first[r * rows.step + i * step];
    }
  }

  const Kernels& kernels_ = *kernels_for();
  const Walk& walk_;
  const std::span<const Strided> inputs_;
  const std::span<const Step> steps_;
  float* const out_;
  alignas(64) float spare_[kMostInputs + kMostSteps][kBlockFloats + 16];
};

}  // namespace

void evaluate(std::span<const int64_t> sizes, std::span<const Strided> inputs,
              std::span<const Step> steps, const Strided& out) {
  if (std::ranges::count(sizes, 0) > 0) return;
  const Walk walk(sizes, inputs, out);
  int64_t blocks = divide_up(walk.axes[0].size, walk.block.length) *
                   divide_up(walk.axes[1].size, walk.block.rows);
  for (int d = 2; d < walk.count; ++d) blocks *= walk.axes[d].size;
  const int64_t cycles = 50 + walk.block.rows * walk.block.length * (2 + std::ssize(steps)) / 8;
  parallel(blocks, cycles, [&](int64_t begin, int64_t end) {
    Evaluator(walk, inputs, steps, out.data).run(begin, end);
  });
}

}  // namespace ndt::kernel
