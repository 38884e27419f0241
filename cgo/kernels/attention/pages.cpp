// Attention over pages. The heads that share keys go through them together, so a step of decoding
// reads each page once.

#include "cgo/kernels/attention/pages.h"

#include <cmath>
#include <cstring>

#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

constexpr int64_t kMostRows = 96;  // of queries, in one task
// Keys come in blocks at fixed places, so that a query's rounding depends on nothing but its text.
constexpr int64_t kBlockKeys = 4 * kPageTokens;
// The rows of scores lie an odd number of cache lines apart.
constexpr int64_t kScoreRow = kBlockKeys + 16;

// One head's part of a layer's pages.
class HeadPages {
 public:
  HeadPages(const PageLayout& layout, const TextSlice& slice, int64_t head)
      : keys_(layout.keys()),
        values_(layout.values()),
        pages_(slice.pages),
        keys_at_(head * layout.head_words()),
        values_at_(keys_at_ + keys_.size()) {}

  Panels keys(int64_t token) const { return at(keys_, token, keys_at_); }
  Panels values(int64_t token) const { return at(values_, token, values_at_); }

  // `scratch` has room for the features, in whole panels.
  void store(int64_t token, const float* key, const float* value, float* scratch) const {
    if (is_narrow(keys_.precision)) return store<uint16_t>(token, key, value, scratch);
    store<float>(token, key, value, scratch);
  }

 private:
  Panels at(Panels panels, int64_t token, int64_t offset) const {
    panels.words = pages_[token / kPageTokens] + offset;
    return panels;
  }

  template <class Element>
  void store(int64_t token, const float* key, const float* value, float* scratch) const {
    const Panels k = keys(token), v = values(token);
    const int64_t place = token % kPageTokens, width = k.kernels->panel_width, features = v.columns;
    const auto elements = [&](const float* from) {
      if constexpr (sizeof(Element) < sizeof(float)) {
        std::fill(std::copy_n(from, features, scratch), scratch + round_up(features, width), 0);
        k.narrow(scratch, round_up(features, width), scratch);
        from = scratch;
      }
      return reinterpret_cast<const char*>(from);
    };
    const auto put = [](Word* panel, int64_t index, const char* from, int64_t count) {
      std::memcpy(reinterpret_cast<Element*>(panel) + index, from, count * sizeof(Element));
    };
    const char* from = elements(key);
    Word* const panel = k.panel(place - place % width);
    for (int64_t i = 0, lane = place % width; i < features; ++i)
      put(panel, i * width + lane, from + i * sizeof(Element), 1);
    from = elements(value);
    for (int64_t i = 0; i < features; i += width) {
      put(v.panel(i), place * v.width(i), from + i * sizeof(Element),
          std::min(width, features - i));
    }
  }

  const Panels keys_, values_;
  Word* const* const pages_;
  const int64_t keys_at_, values_at_;
};

// Some tokens of a slice, for some of the heads that share keys. Its rows go head by head.
class Task {
 public:
  Task(const PagedAttention& a, const TextSlice& slice, Range tokens, Range heads, float* scratch)
      : a_(a),
        pages_(a.layout, slice, heads.begin / (a.heads / a.layout.key_heads)),
        places_{slice.start + tokens.begin, slice.start + tokens.end},
        rows_(tokens.size() * heads.size()),
        features_(a.layout.features),
        scores_(scratch),
        mixed_(scores_ + rows_ * kScoreRow),
        mask_(mixed_ + rows_ * features_) {
    for (int64_t r = 0; r < rows_; ++r) {
      const int64_t row = slice.first_row + tokens.begin + r % tokens.size();
      const int64_t column = (heads.begin + r / tokens.size()) * features_;
      queries_[r] = a.query.first + row * a.query.step + column;
      outs_[r] = a.out.first + row * a.out.step + column;
      most_[r] = -INFINITY;
      sum_[r] = 0;
    }
  }

  static int64_t scratch_floats(int64_t rows, int64_t features) {
    return rows * (kScoreRow + features + 1) + kBlockKeys;
  }

  void run() {
    const Kernels& kernels = *pages_.keys(0).kernels;
    const Extent extent = {rows_, features_};
    const Out mixed = {mixed_, features_};
    std::fill_n(mixed_, rows_ * features_, 0);
    const int64_t oldest = std::max<int64_t>(0, places_.begin + 1 - a_.window);
    for (Range block = {0, oldest - oldest % kPageTokens}; block.end < places_.end;) {
      block = {block.end, std::min(places_.end, round_up(block.end + 1, kBlockKeys))};
      score(block);
      exponentiate(kernels, block);
      kernels.combine(Arithmetic::kMultiply, {{mixed_, features_}}, {{fade_, 1}, true}, extent,
                      mixed);
      mix(block);
    }
    for (int64_t r = 0; r < rows_; ++r) {
      kernels.combine(Arithmetic::kDivide, {{mixed_ + r * features_}}, {{sum_ + r}, true},
                      {1, features_}, {outs_[r]});
    }
  }

 private:
  // out = start + rows x the first depths and columns of some weights, while `next` is fetched.
  void multiply(const Panels& w, const Word* const* rows, int64_t depth, int64_t columns, bool adds,
                Out out, const Word* next) const {
    const int64_t width = w.kernels->panel_width;
    Tile t = {};
    t.runs = kOneRun;
    t.run_count = 1;
    t.run_length = depth;
    for (int64_t column = 0; column < columns; column += width) {
      const int64_t vectors = w.width(column) >> __builtin_ctzll(w.kernels->lanes);
      const int32_t tiles = (static_cast<int32_t>(rows_) - 1) /
                                static_cast<int32_t>(w.kernels->tile_rows[vectors - 1]) +
                            1;
      t.panel = w.panel(column);
      t.columns = std::min(width, columns - column);
      t.prefetch = reinterpret_cast<const char*>(next + (t.panel - w.words));
      t.prefetch_step =
          static_cast<int32_t>(weight_words(w.precision, w.width(column)) * sizeof(Word)) / tiles;
      const int32_t height = (static_cast<int32_t>(rows_) - 1) / tiles + 1;
      for (int64_t r = 0; r < rows_; r += height, t.prefetch += depth * t.prefetch_step) {
        t.rows = rows + r;
        t.out = {out.first + r * out.step + column, out.step};
        t.start = {adds ? t.out.first : nullptr, out.step};
        w.kernels->tile[static_cast<int>(w.precision)][std::min<int64_t>(height, rows_ - r) - 1]
                       [vectors - 1](t);
      }
    }
  }

  void score(Range block) const {
    for (int64_t first = block.begin; first < block.end; first += kPageTokens) {
      multiply(pages_.keys(first), queries_, features_, kPageTokens, false,
               {scores_ + first - block.begin, kScoreRow}, pages_.values(first).words);
    }
  }

  void mix(Range block) const {
    const Word* shares[kMostRows];
    for (int64_t first = block.begin; first < block.end; first += kPageTokens) {
      for (int64_t r = 0; r < rows_; ++r) shares[r] = scores_ + r * kScoreRow + first - block.begin;
      const int64_t later = first + round_up(block.size(), kPageTokens);
      multiply(pages_.values(first), shares, std::min(kPageTokens, block.end - first), features_,
               true, {mixed_, features_}, pages_.keys(later < places_.end ? later : first).words);
    }
  }

  void exponentiate(const Kernels& kernels, Range block) {
    const int64_t tokens = places_.size(),
                  hidden = places_.end - a_.window - block.begin;  // from the last token
    if (hidden > 0) {
      for (int64_t i = 0; i < block.size() + tokens - 1; ++i) mask_[i] = i < hidden ? -INFINITY : 0;
    }
    const In mask = {hidden > 0 ? mask_ + tokens - 1 : nullptr, tokens == 1 ? 0 : -1};
    const int64_t together = tokens == 1 ? rows_ : tokens;
    for (int64_t r = 0; r < rows_; r += together) {
      kernels.exponentiate({{scores_ + r * kScoreRow, kScoreRow},
                            {together, block.size()},
                            1 / std::sqrt(static_cast<float>(features_)),
                            mask,
                            places_.begin + 1 - block.begin,
                            most_ + r,
                            sum_ + r,
                            fade_ + r});
    }
  }

  const PagedAttention& a_;
  const HeadPages pages_;
  const Range places_;
  const int64_t rows_, features_;
  float *const scores_, *const mixed_, *const mask_;
  const float* queries_[kMostRows];
  float* outs_[kMostRows];
  float most_[kMostRows], sum_[kMostRows], fade_[kMostRows];
};

void store(const PagedAttention& a, const TextSlice& slice, int64_t head, float* scratch) {
  const HeadPages pages(a.layout, slice, head);
  const auto at = [&](In in, int64_t i) {
    return in.first + (slice.first_row + i) * in.step + head * a.layout.features;
  };
  for (int64_t i = 0; i < slice.count; ++i)
    pages.store(slice.start + i, at(a.key, i), at(a.value, i), scratch);
}

}  // namespace

void attend(const PagedAttention& a) {
  const int64_t key_heads = a.layout.key_heads, group = a.heads / key_heads,
                features = a.layout.features;
  const int64_t streams = std::ssize(a.slices) * key_heads;
  // A group's heads are parted only if that is the one way to give each thread a task.
  const int64_t parts = std::clamp(thread_count() / std::max<int64_t>(1, streams),
                                   divide_up(group, kMostRows), group);
  const int64_t most_tokens = kMostRows / divide_up(group, parts);

  struct Piece {
    const TextSlice* slice;
    Range tokens;
  };
  int64_t count = 0, tokens = 0, longest = 1, pairs = 0;
  for (const TextSlice& s : a.slices) {
    count += divide_up(s.count, most_tokens);
    tokens += s.count;
    longest = std::max(longest, std::min(s.count, most_tokens));
    pairs += (s.count + 2) *
             std::min(a.window, s.start + s.count);  // Reading a key is like two more queries.
  }
  if (count == 0) return;
  const Buffer<Piece> pieces(count);
  Piece* next = pieces.get();
  for (const TextSlice& s : a.slices) {
    for (int64_t first = 0; first < s.count; first += most_tokens)
      *next++ = {&s, {first, std::min(s.count, first + most_tokens)}};
  }

  // A task that has a slice and a head to itself stores them, which saves waking the threads twice.
  const bool stores_first = count * key_heads * parts > streams;
  const int64_t floats = Task::scratch_floats(longest * divide_up(group, parts), features);
  if (stores_first) {
    parallel(streams, 4 * features * tokens / std::ssize(a.slices), floats,
             [&](int64_t begin, int64_t end, float* scratch) {
               for (int64_t i = begin; i < end; ++i)
                 store(a, a.slices[i / key_heads], i % key_heads, scratch);
             });
  }
  const int64_t cycles = 2000 + pairs / count * divide_up(group, parts) * (features + 16) / 16;
  parallel(key_heads * parts * count, cycles, floats,
           [&](int64_t begin, int64_t end, float* scratch) {
             for (int64_t i = begin; i < end; ++i) {
               const Piece& piece = pieces.get()[i % count];
               const int64_t head = i / count / parts;
               if (!stores_first) store(a, *piece.slice, head, scratch);
               Task(a, *piece.slice, piece.tokens,
                    Range{head * group, (head + 1) * group}.part(i / count % parts, parts), scratch)
                   .run();
             }
           });
}

}  // namespace ndt::kernel
