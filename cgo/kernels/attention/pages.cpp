// Attention over pages. The heads that share keys go through them together, so a step of decoding
// reads each page once.

#include "cgo/kernels/attention/pages.h"

#include "cgo/kernels/attention/driver.h"
#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// One head's pages, up to some token.
class PagedKeys {
 public:
  static constexpr int64_t kBlock = 4 * kPageTokens;

  PagedKeys(const HeadPages& pages, int64_t end, std::span<const float* const> queries)
      : pages_(pages), end_(end), queries_(queries.data()), rows_(std::ssize(queries)) {}

  void score(Range block, Out scores) const {
    for (int64_t first = block.begin; first < block.end; first += kPageTokens) {
      const Stored keys = pages_.keys(first);
      multiply(keys.panels, queries_, keys.panels.depth, kPageTokens, false, scores,
               pages_.values(first).panels.words);
      keys.rescale(scores, {rows_, std::min(kPageTokens, block.end - first)});
      scores.first += kPageTokens;
    }
  }

  void mix(Range block, Out shares, Out mixed, bool adds) const {
    const Word* rows[kMostQueryRows];
    for (int64_t first = block.begin; first < block.end; first += kPageTokens) {
      const Stored values = pages_.values(first);
      const int64_t tokens = std::min(kPageTokens, block.end - first);
      const int64_t later = first + round_up(block.size(), kPageTokens);
      values.rescale(shares, {rows_, tokens});
      for (int64_t r = 0; r < rows_; ++r) rows[r] = shares.first + r * shares.step;
      multiply(values.panels, rows, tokens, values.panels.columns, adds || first > block.begin,
               mixed, pages_.keys(later < end_ ? later : first).panels.words);
      shares.first += kPageTokens;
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
      const int32_t tiles =
          (static_cast<int32_t>(rows_) - 1) / static_cast<int32_t>(w.tiles().rows[vectors - 1]) + 1;
      t.panel = w.panel(column);
      t.columns = std::min(width, columns - column);
      t.prefetch = reinterpret_cast<const char*>(next + (t.panel - w.words));
      t.prefetch_step =
          static_cast<int32_t>(w.format->words(w.width(column)) * sizeof(Word)) / tiles;
      const int32_t height = (static_cast<int32_t>(rows_) - 1) / tiles + 1;
      for (int64_t r = 0; r < rows_; r += height, t.prefetch += depth * t.prefetch_step) {
        t.rows = rows + r;
        t.out = {out.first + r * out.step + column, out.step};
        t.start = {adds ? t.out.first : nullptr, out.step};
        w.tiles().run[std::min<int64_t>(height, rows_ - r) - 1][vectors - 1](t);
      }
    }
  }

  const HeadPages& pages_;
  const int64_t end_;
  const float* const* const queries_;
  const int64_t rows_;
};

// A task's scratch has the driver's, and then its rows of mixed values.
int64_t driver_floats(int64_t rows) { return Driver<PagedKeys>::scratch_floats(rows, false); }

// Attends for some tokens of a slice, and some of the heads that share keys.
void attend_piece(const PagedAttention& a, const TextSlice& slice, Range tokens, Range heads,
                  float* scratch) {
  const int64_t features = a.layout.features;
  const Queries queries = {{slice.start + tokens.begin, slice.start + tokens.end}, heads};
  const float* rows[kMostQueryRows];
  float* outs[kMostQueryRows];
  size_t count = 0;
  for (int64_t head = heads.begin; head < heads.end; ++head) {
    for (int64_t token = tokens.begin; token < tokens.end; ++token, ++count) {
      rows[count] = a.query.first + (slice.first_row + token) * a.query.step + head * features;
      outs[count] = a.out.first + (slice.first_row + token) * a.out.step + head * features;
    }
  }
  const HeadPages pages(a.layout, slice, heads.begin / (a.heads / a.layout.key_heads));
  const Range seen = a.scoring.seen(queries.places, queries.places.end, kPageTokens);
  float* const mixed = scratch + driver_floats(queries.rows());
  Driver<PagedKeys> driver(a.scoring, queries, scratch);
  const float* const sums =
      driver.run(PagedKeys(pages, seen.end, {rows, count}), seen, {mixed, features}, features);
  const auto combine = kernels_for()->combine;
  for (size_t r = 0; r < count; ++r) {
    combine(Arithmetic::kDivide, {{mixed + r * features}}, {{sums + r}, true}, {1, features},
            {outs[r]});
  }
}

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
                                   divide_up(group, kMostQueryRows), group);
  const int64_t most_tokens = kMostQueryRows / divide_up(group, parts);

  struct Piece {
    const TextSlice* slice;
    Range tokens;
  };
  int64_t count = 0, tokens = 0, longest = 1, pairs = 0;
  for (const TextSlice& s : a.slices) {
    count += divide_up(s.count, most_tokens);
    tokens += s.count;
    longest = std::max(longest, std::min(s.count, most_tokens));
    // Reading a key is like two more queries.
    pairs += (s.count + 2) * std::min(1 - a.scoring.window.begin, s.start + s.count);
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
  const int64_t rows = longest * divide_up(group, parts);
  const int64_t floats = driver_floats(rows) + rows * features;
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
               const Range heads = {head * group, (head + 1) * group};
               attend_piece(a, *piece.slice, piece.tokens, heads.part(i / count % parts, parts),
                            scratch);
             }
           });
}

}  // namespace ndt::kernel
