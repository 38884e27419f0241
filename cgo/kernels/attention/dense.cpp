// Scaled dot-product attention, for one head and one block of queries at a time. Those meet the
// keys in blocks too, so that the scores stay in the cache however long the input is.

#include "cgo/kernels/attention/dense.h"

#include <cmath>
#include <cstring>

#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

constexpr int64_t kQueryBlock = 96;
constexpr int64_t kKeyBlock = 512;
// The rows of scores lie an odd number of cache lines apart.
constexpr int64_t kScoreStep = kKeyBlock + 16;

bool all_hidden(const float* mask, int64_t count) {
  return mask[0] == -INFINITY && std::memcmp(mask, mask + 1, (count - 1) * sizeof(float)) == 0;
}

// One head's keys and values, packed.
class Head {
 public:
  explicit Head(const Attention& a)
      : a_(a),
        keys_{Precision::kFloat32, a.keys, a.features},
        values_{Precision::kFloat32, a.value_features, a.keys} {}

  int64_t scratch_floats() const {
    return keys_.size() + values_.size() + std::min(a_.queries, kQueryBlock) * kScoreStep;
  }

  void pack(int64_t batch, int64_t head, float* scratch) {
    keys_.words = scratch;
    values_.words = keys_.words + keys_.size();
    scores_ = values_.words + values_.size();
    keys_.fill_columns({a_.key.at(batch, head), a_.key.token_step});
    values_.fill_depths({a_.value.at(batch, head), a_.value.token_step});
  }

  void attend(int64_t batch, int64_t head, Range queries) const {
    const int64_t count = queries.size();
    const In mask = {a_.mask.data ? a_.mask.at(batch, head, queries.begin) : nullptr,
                     a_.mask.token_step};
    const Images rows = Images::rows(a_.query.at(batch, head, queries.begin), count, a_.features,
                                     a_.query.token_step);
    const Images out = Images::rows(a_.out.at(batch, head, queries.begin), count, a_.value_features,
                                    a_.out.token_step);
    const auto scale_out = [&](const float* factors) {
      keys_.kernels->combine(Arithmetic::kMultiply, {{out.data, out.pixel_step}},
                             {{factors, 1}, true}, {count, out.channels},
                             {out.data, out.pixel_step});
    };
    float most[kQueryBlock], sum[kQueryBlock], fade[kQueryBlock];
    std::fill_n(most, count, -INFINITY);
    std::fill_n(sum, count, 0);

    const Range seen = visible(queries, mask);
    for (Range block = {0, seen.begin}; block.end < seen.end;) {
      // Blocks end at fixed places, so that a query's rounding does not depend on its neighbours.
      block = {block.end, std::min(seen.end, round_up(block.end + 1, kKeyBlock))};
      const Images scores = Images::rows(scores_, count, block.size(), kScoreStep);
      const Product score = {keys_.some_columns(block), rows, scores};
      multiply({&score, 1});
      keys_.kernels->exponentiate({{scores_, kScoreStep},
                                   {count, block.size()},
                                   a_.scale,
                                   {mask.first ? mask.first + block.begin : nullptr, mask.step},
                                   a_.causal ? queries.begin + 1 - block.begin : block.size(),
                                   most,
                                   sum,
                                   fade});
      const bool resumes = block.begin > seen.begin;
      if (resumes) scale_out(fade);
      const Run run = {0, block.begin};
      const Product mix = {values_, scores,    out,         resumes ? out : Images{},
                           {},      {&run, 1}, block.size()};
      multiply({&mix, 1});
    }
    for (int64_t i = 0; i < count; ++i) sum[i] = sum[i] == 0 && !a_.blind_is_nan ? 0 : 1 / sum[i];
    scale_out(sum);
  }

 private:
  // Leaves out the whole panels of keys, at either end, that none of some queries sees. That is
  // most of them under a sliding window. One always stays.
  Range visible(Range queries, In mask) const {
    const int64_t width = keys_.kernels->panel_width;
    Range seen = {0, a_.causal ? std::min(a_.keys, queries.end) : a_.keys};
    const auto hidden = [&](int64_t first) {
      for (int64_t i = 0; i < (mask.step == 0 ? 1 : queries.size()); ++i) {
        if (!all_hidden(mask.first + i * mask.step + first, std::min(width, seen.end - first)))
          return false;
      }
      return true;
    };
    while (mask.first && seen.size() > width && hidden(seen.begin)) seen.begin += width;
    while (mask.first && seen.size() > width && hidden(round_up(seen.end, width) - width)) {
      seen.end = round_up(seen.end, width) - width;
    }
    return seen;
  }

  const Attention& a_;
  Panels keys_, values_;
  float* scores_ = nullptr;
};

}  // namespace

void attend(const Attention& a) {
  // A last block of a few queries would waste its tiles, so the blocks are made even.
  const int64_t blocks = divide_up(a.queries, kQueryBlock);
  const int64_t block = std::min(kQueryBlock, round_up(divide_up(a.queries, blocks), 6));
  const int64_t cycles = block * a.keys * (a.features + a.value_features + 32) / 32;
  parallel(a.batch * a.heads * blocks, cycles, Head(a).scratch_floats(),
           [&](int64_t begin, int64_t end, float* scratch) {
             Head packed(a);
             for (int64_t task = begin; task < end; ++task) {
               const int64_t batch = task / blocks / a.heads, head = task / blocks % a.heads,
                             first = task % blocks * block;
               if (task == begin || (first == 0 && head % a.heads_per_key == 0)) {
                 packed.pack(batch, head / a.heads_per_key, scratch);
               }
               packed.attend(batch, head, {first, std::min(a.queries, first + block)});
             }
           });
}

}  // namespace ndt::kernel
