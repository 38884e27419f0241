// Rotary position embeddings. They need no kernels.

#include <ATen/core/Tensor.h>

#include "cgo/kernels/threads.h"
#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

// The rows of a tensor, broadcast to three dimensions before the last.
class Rows {
 public:
  static constexpr int64_t kRank = 4;

  explicit Rows(const Tensor& given)
      : tensor_(given.stride(-1) == 1 ? given : given.contiguous()), first_(floats(tensor_)) {
    for (int64_t back = 2; back <= tensor_.dim(); ++back) {
      sizes[kRank - back] = tensor_.size(-back);
      steps_[kRank - back] = tensor_.size(-back) == 1 ? 0 : tensor_.stride(-back);
    }
  }

  bool spreads_over(const Rows& other) const {
    return std::ranges::equal(sizes, other.sizes,
                              [](int64_t own, int64_t its) { return own == 1 || own == its; });
  }
  // A line is a place in the first two dimensions.
  In line(int64_t outer, int64_t inner) const {
    return {first_ + outer * steps_[0] + inner * steps_[1], steps_[2]};
  }

  std::array<int64_t, kRank - 1> sizes = {1, 1, 1};

 private:
  const Tensor tensor_;
  const float* const first_;
  std::array<int64_t, kRank - 1> steps_ = {};
};

struct Turn {
  int64_t width, features, pairs;
  int64_t second;  // where the angles of the pairs' second features start

  void apply(const float* from, const float* cos, const float* sin, float* to) const {
    for (const float* end = from + width; from < end; from += features, to += features) {
#pragma omp simd
      for (int64_t i = 0; i < pairs; ++i) {
        const float a = from[i], b = from[pairs + i];
        to[i] = a * cos[i] - b * sin[i];
        to[pairs + i] = b * cos[second + i] + a * sin[second + i];
      }
      std::copy(from + 2 * pairs, from + features, to + 2 * pairs);
    }
  }
};

IValue rotate(const IValue* args) {
  const Tensor &self = args[0].toTensor(), &cos = args[1].toTensor(), &sin = args[2].toTensor();
  const int64_t features = args[3].toInt(), pairs = args[4].toInt();
  const auto check = [&](bool fits) {
    TORCH_CHECK(fits, "the angles ", cos.sizes(), " cannot turn the heads of ", self.sizes());
  };
  check(cos.sizes() == sin.sizes() && cos.dim() > 0 && cos.dim() <= self.dim() &&
        self.dim() <= Rows::kRank && pairs > 0 && pairs <= features / 2 &&
        self.size(-1) % features == 0 && (cos.size(-1) == pairs || cos.size(-1) == 2 * pairs));
  const Rows x(self), c(cos), s(sin);
  check(c.spreads_over(x));
  Tensor out = empty(self.sizes());
  if (out.numel() == 0) return out;

  const Turn turn = {self.size(-1), features, pairs, cos.size(-1) - pairs};
  const int64_t lines = x.sizes[1], length = x.sizes[2];
  float* const to = floats(out);
  parallel(out.numel() / turn.width, turn.width, [&](int64_t row, int64_t end) {
    for (int64_t line = row / length, i = row % length; row < end; ++line, i = 0) {
      const int64_t outer = line / lines, inner = line % lines;
      const In xs = x.line(outer, inner), cs = c.line(outer, inner), ss = s.line(outer, inner);
      for (; i < length && row < end; ++i, ++row) {
        turn.apply(xs.first + i * xs.step, cs.first + i * cs.step, ss.first + i * ss.step,
                   to + row * turn.width);
      }
    }
  });
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // The last dimension of `self` has one or more heads of so many features. In each, feature i
  // turns with feature i + pairs, and any features after those stay. `cos` and `sin` are broadcast
  // over the other dimensions, and have a number for each pair, or for each feature that turns.
  define<rotate, Needs::kNothing>(
      library, "rotate",
      "(Tensor self, Tensor cos, Tensor sin, int features, int pairs) -> Tensor");
}

}  // namespace ndt::layers
