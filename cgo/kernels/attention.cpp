// Scaled dot-product attention, one head and one block of queries at a time.

#include "cgo/kernels/attention.h"

#include <algorithm>

#include "cgo/kernels/product.h"

namespace ndt::kernel {

void attend(const Attention& a) {
  constexpr int64_t kQueryBlock = 48;
  const int64_t blocks = divide_up(a.queries, kQueryBlock);
  const int64_t block = std::min(a.queries, kQueryBlock);
  const int64_t cycles = block * a.keys * (a.features + a.value_features) / 8;
  parallel(a.batch * a.heads * blocks, cycles, [&](int64_t begin, int64_t end) {
    Matrix keys(Precision::kFloat32, a.keys, a.features);
    Matrix values(Precision::kFloat32, a.value_features, a.keys);
    const Buffer<float> scores(block * a.keys);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t batch = task / blocks / a.heads, head = task / blocks % a.heads;
      const int64_t first = task % blocks * kQueryBlock;
      const int64_t count = std::min(kQueryBlock, a.queries - first);
      if (first == 0 || task == begin) {
        keys.fill(a.key.at(batch, head), a.key.token_step, 1);
        values.fill(a.value.at(batch, head), 1, a.value.token_step);
      }

      const int64_t seen = a.causal ? std::min(a.keys, first + count) : a.keys;
      const Product score = {.matrix = &keys,
                             .rows = {a.query.at(batch, head, first), count, a.query.token_step},
                             .out = scores.get(),
                             .columns = seen};
      multiply({&score, 1});
      for (int64_t i = 0; i < count; ++i) {
        float* row = scores.get() + i * a.keys;
        const int64_t length = a.causal ? std::min(seen, first + i + 1) : seen;
        keys.kernels->softmax(row, length, a.scale,
                              a.mask.data ? a.mask.at(batch, head, first + i) : nullptr);
        std::fill(row + length, row + seen, 0);
      }
      const Product mix = {.matrix = &values,
                           .rows = {scores.get(), count, a.keys},
                           .out = a.out.at(batch, head, first),
                           .out_stride = a.out.token_step,
                           .depth = seen};
      multiply({&mix, 1});
    }
  });
}

}  // namespace ndt::kernel
