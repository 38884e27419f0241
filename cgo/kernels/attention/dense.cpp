// Attention over dense keys. A thread packs one head's, and then takes its queries in blocks.

#include "cgo/kernels/attention/dense.h"

#include <cstring>

#include "cgo/kernels/attention/driver.h"
#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// One head's keys and values, packed.
struct DenseKeys {
  static constexpr int64_t kBlock = 512;

  explicit DenseKeys(const DenseAttention& a)
      : keys{&kFloat32, a.keys, a.features}, values{&kFloat32, a.value_features, a.keys} {}

  int64_t floats() const { return keys.size() + values.size(); }

  void pack(In given_keys, In given_values, float* memory) {
    keys.words = memory;
    values.words = memory + keys.size();
    keys.fill_columns(given_keys);
    values.fill_depths(given_values);
  }

  void score(Range block, Out scores) const {
    const Product product = {keys.some_columns(block), queries, rows(scores, block.size())};
    multiply({&product, 1});
  }

  void mix(Range block, Out shares, Out mixed, bool adds) const {
    const Images out = rows(mixed, values.columns), start = adds ? out : Images{};
    const Run run = {0, block.begin};
    const Product product = {values,      rows(shares, block.size()), out, start, {}, {&run, 1},
                             block.size()};
    multiply({&product, 1});
  }

  Images rows(Out strip, int64_t length) const {
    return Images::rows(strip.first, queries.width, length, strip.step);
  }

  Panels keys, values;
  Images queries;
};

bool all_hidden(const float* mask, int64_t count) {
  return mask[0] == -INFINITY && std::memcmp(mask, mask + 1, (count - 1) * sizeof(float)) == 0;
}

// Leaves out the whole panels of keys, at either end, that the mask hides from all of some queries.
// One always stays.
Range unmasked(Range seen, const Queries& queries, int64_t width) {
  const In mask = queries.mask;
  if (!mask.first) return seen;
  const auto hidden = [&](int64_t first) {
    for (int64_t i = 0; i < (mask.step == 0 ? 1 : queries.places.size()); ++i) {
      if (!all_hidden(mask.first + i * mask.step + first, std::min(width, seen.end - first)))
        return false;
    }
    return true;
  };
  while (seen.size() > width && hidden(seen.begin)) seen.begin += width;
  while (seen.size() > width && hidden(round_up(seen.end, width) - width))
    seen.end = round_up(seen.end, width) - width;
  return seen;
}

void attend_block(const DenseAttention& a, DenseKeys& keys, int64_t batch, int64_t head,
                  Range places, float* scratch) {
  const Kernels& kernels = *keys.keys.kernels;
  const In mask = {a.mask.data ? a.mask.at(batch, head, places.begin) : nullptr, a.mask.token_step};
  const Queries queries = {places, {head, head + 1}, mask};
  keys.queries = Images::rows(a.query.at(batch, head, places.begin), places.size(), a.features,
                              a.query.token_step);
  const Out out = {a.out.at(batch, head, places.begin), a.out.token_step};
  const Range seen = a.scoring.seen(places, a.keys, kernels.panel_width);
  Driver<DenseKeys> driver(a.scoring, queries, scratch);
  float* const sums =
      driver.run(keys, unmasked(seen, queries, kernels.panel_width), out, a.value_features);
  for (int64_t i = 0; i < places.size(); ++i) sums[i] = 1 / sums[i];
  kernels.combine(Arithmetic::kMultiply, {{out.first, out.step}}, {{sums, 1}, true},
                  {places.size(), a.value_features}, out);
}

}  // namespace

void attend(const DenseAttention& a) {
  // A last block of a few queries would waste its tiles, so the blocks are made even.
  const int64_t blocks = divide_up(a.queries, kMostQueryRows);
  const int64_t block = std::min(kMostQueryRows, round_up(divide_up(a.queries, blocks), 6));
  const int64_t seen = std::min(a.keys, a.scoring.window.size() + block);
  const int64_t cycles = block * seen * (a.features + a.value_features + 32) / 32;
  const bool by_distance = a.scoring.by_distance.middle || a.scoring.window.size() < 2 * kFar;
  const int64_t packed = DenseKeys(a).floats();
  const int64_t floats =
      packed + Driver<DenseKeys>::scratch_floats(block, a.mask.data && by_distance);
  parallel(
      a.batch * a.heads * blocks, cycles, floats, [&](int64_t begin, int64_t end, float* scratch) {
        DenseKeys keys(a);
        for (int64_t task = begin; task < end; ++task) {
          const int64_t batch = task / blocks / a.heads, head = task / blocks % a.heads,
                        first = task % blocks * block;
          if (task == begin || (first == 0 && head % a.heads_per_key == 0)) {
            keys.pack({a.key.at(batch, head / a.heads_per_key), a.key.token_step},
                      {a.value.at(batch, head / a.heads_per_key), a.value.token_step}, scratch);
          }
          attend_block(a, keys, batch, head, {first, std::min(a.queries, first + block)},
                       scratch + packed);
        }
      });
}

}  // namespace ndt::kernel
