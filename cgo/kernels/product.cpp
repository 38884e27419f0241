// Cutting matrix products into parts that suit the threads, and tiles that suit the caches.

#include "cgo/kernels/product.h"

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// The words of depth that a tile sums at once. That much of a block of rows stays in the
// second-level cache, beside a panel and the next one, which is on its way from memory.
constexpr int64_t kDepthBlock = 768;
// Weights this few fit in that cache whole. They take the rows in short blocks, which read and
// write about a first-level cache of memory, in order.
constexpr int64_t kCachedWords = 131072, kShortBlockWords = 8192;
// More are fetched again for each block of rows, so they take long blocks.
constexpr int64_t kLongBlockRows = 144;
// Blocks are cut between whole tiles, of any height.
constexpr int64_t kBlockUnit = 24;
static_assert(kLongBlockRows % kBlockUnit == 0);
constexpr int64_t kCacheLine = 64;

int64_t panel_count(const Product& p) {
  return divide_up(p.weights.columns, p.weights.kernels->panel_width);
}

// Some rows of a product: where each is read, and the stretches in which they are written.
struct Block {
  struct Stretch {
    int64_t count;
    float* out;
    const float* residual;
  };

  void find(const Product& p, Range range) {
    count = range.size();
    stretch_count = 0;
    const auto along = [&](const Images& images, bool is_one_line, auto visit) {
      if (is_one_line) return visit(count, 0, 0, range.begin);
      int64_t x = range.begin % images.width, line = range.begin / images.width;
      for (int64_t left = count, length; left > 0; left -= length, x = 0, ++line) {
        length = std::min(left, images.width - x);
        visit(length, line / images.height, line % images.height, x);
      }
    };
    const Word** next = rows;
    along(p.rows, p.rows.is_one_line(), [&](int64_t length, int64_t image, int64_t y, int64_t x) {
      for (const Word* row = p.rows.at(image, y, x); length > 0;
           --length, row += p.rows.pixel_step) {
        *next++ = row;
      }
    });
    const bool adds = p.residual.data;
    along(p.out, p.out.is_one_line() && (!adds || p.residual.is_one_line()),
          [&](int64_t length, int64_t image, int64_t y, int64_t x) {
            stretches[stretch_count++] = {length, p.out.at(image, y, x),
                                          adds ? p.residual.at(image, y, x) : nullptr};
          });
  }

  int64_t count, stretch_count;
  const Word* rows[kLongBlockRows];
  Stretch stretches[kLongBlockRows];
};

// The part of the depth that a tile sums at once: some whole runs, or a piece of one.
class Slices {
 public:
  struct Slice {
    Run piece;
    const Run* runs;  // null for the piece
    int64_t run_count, run_length;
    bool opens, closes;
  };

  explicit Slices(const Product& p) : runs_(p.runs), length_(p.run_length), piece_(length_) {
    if (std::ssize(runs_) * length_ <= kDepthBlock) return;
    if (length_ <= kDepthBlock) {
      count = divide_up(std::ssize(runs_), kDepthBlock / length_);
      return;
    }
    piece_ = round_up(divide_up(length_, divide_up(length_, kDepthBlock)),
                      words_for(p.weights.precision, 1));
    count = std::ssize(runs_) * divide_up(length_, piece_);
  }

  Slice operator[](int64_t i) const {
    const bool opens = i == 0, closes = i == count - 1;
    if (piece_ == length_) {
      const Range some = Range{0, std::ssize(runs_)}.part(i, count);
      return {runs_[some.begin], &runs_[some.begin], some.size(), length_, opens, closes};
    }
    const int64_t pieces = count / std::ssize(runs_), k = i % pieces * piece_;
    const Run run = runs_[i / pieces];
    return {{run.offset + k, run.depth + k}, nullptr, 1,
            std::min(piece_, length_ - k),   opens,   closes};
  }

  int64_t count = 1;

 private:
  std::span<const Run> runs_;
  int64_t length_, piece_;
};

// Memory that is needed next.
struct Ahead {
  const Word* first = nullptr;
  int64_t words = 0;
};

// Multiplies a slice of a block by the panel that starts at `column`, and fetches ahead meanwhile.
void multiply_panel(const Product& p, const Block& block, const Slices::Slice& slice,
                    int64_t column, Ahead ahead) {
  const Panels& w = p.weights;
  const int64_t width = w.width(column), vectors = width >> __builtin_ctzll(w.kernels->lanes);
  const auto& kernels = w.kernels->tile[static_cast<int>(w.precision)];
  const auto most = static_cast<int32_t>(w.kernels->tile_rows[vectors - 1]);
  const auto tiles_for = [most](int64_t rows) {
    return (static_cast<int32_t>(rows) + most - 1) / most;
  };

  Tile t;
  t.rows = block.rows;
  t.runs = slice.runs ? slice.runs : &slice.piece;
  t.run_count = slice.run_count;
  t.run_length = slice.run_length;
  t.panel = w.panel(column);
  t.columns = std::min(width, w.columns - column);
  t.prefetch = reinterpret_cast<const char*>(ahead.first ? ahead.first : t.panel);
  const int64_t words = t.run_count * t.run_length;
  const int64_t steps =
      arithmetic_of(w.precision) == Precision::kInt8 ? weight_words(w.precision, words) : words;
  const int64_t reach =
      block.count <= kFewRows * tiles_for(block.count) ? width * sizeof(Word) : kCacheLine;
  t.prefetch_step = std::min(
      std::max(reach, kCacheLine),
      divide_up(ahead.first ? ahead.words * sizeof(Word) : 0, tiles_for(block.count) * steps));
  t.activation = slice.closes ? p.activation : Activation{};
  for (const auto& [count, out, residual] : std::span(block.stretches, block.stretch_count)) {
    t.out = {out + column, p.out.pixel_step};
    t.residual = {slice.opens && residual ? residual + column : nullptr, p.residual.pixel_step};
    const int32_t tiles = tiles_for(count), short_tile = static_cast<int32_t>(count) / tiles;
    for (int64_t i = 0, tall_tiles = count - short_tile * tiles; i < tiles; ++i) {
      const int64_t height = short_tile + (i < tall_tiles);
      t.start = slice.opens ? In{w.bias ? w.bias + column : nullptr} : In{t.out.first, t.out.step};
      kernels[height - 1][vectors - 1](t);
      t.prefetch += steps * t.prefetch_step;
      t.rows += height;
      t.out.first += height * t.out.step;
      if (t.residual.first) t.residual.first += height * t.residual.step;
    }
  }
}

// Walks over a range of the panels of some products, which are numbered end to end.
class Cursor {
 public:
  Cursor(std::span<const Product> products, Range panels, bool backwards)
      : product(products.data()),
        left(panels.size()),
        width_(product->weights.kernels->panel_width),
        backwards_(backwards) {
    int64_t panel = backwards ? panels.end - 1 : panels.begin;
    for (; panel > 0 && panel >= panel_count(*product); ++product) panel -= panel_count(*product);
    column = panel * width_;
  }

  void advance() {
    if (--left == 0) return;
    column += backwards_ ? -width_ : width_;
    if (column < 0) {
      column = (panel_count(*--product) - 1) * width_;
    } else if (column >= product->weights.columns) {
      ++product;
      column = 0;
    }
  }

  const Word* weights(int64_t depth) const {
    const Panels& w = product->weights;
    return w.panel(column) + weight_words(w.precision, depth * w.width(column));
  }

  const Product* product;
  int64_t column, left;

 private:
  int64_t width_;
  bool backwards_;
};

// A rectangle of the result that one thread starts on. Its tasks are each block of rows by each
// panel.
class Part {
 public:
  Part(std::span<const Product> products, Range rows, int64_t blocks, Range panels, bool cached,
       bool backwards)
      : products_(products),
        slices_(products[0]),
        rows_(rows),
        panels_(panels),
        blocks_(blocks),
        cached_(cached),
        backwards_(backwards) {}

  // Multiplies a block by some panels, which are numbered in the order of work.
  void multiply(int64_t b, Range some) const {
    const Range rows = rows_of(b);
    some.end = std::min(some.end, panels_.size());
    if (rows.size() <= 0 || some.size() <= 0) return;
    const Cursor start = cursor(some);
    Block block;
    const Product* found = nullptr;
    for (int64_t s = 0; s < slices_.count; ++s) {
      const Slices::Slice slice = slices_[s];
      for (Cursor at = start, next = start; at.left > 0; at = next) {
        if (at.product != found) block.find(*(found = at.product), rows);
        next.advance();
        const Panels& w = at.product->weights;
        Ahead ahead = {nullptr, weight_words(w.precision, slice.run_count * slice.run_length *
                                                              w.width(at.column))};
        if (cached_ && b > 0) {
          ahead = next_rows(*at.product, b, some.end - at.left);
        } else if (next.left > 0) {
          ahead.first = next.weights(slice.piece.depth);
        } else if (!slice.closes) {
          ahead.first = start.weights(slices_[s + 1].piece.depth);
        } else if (const int64_t panel = some.end % panels_.size(); panel > 0 || b + 1 < blocks_) {
          ahead.first = cursor({panel, panel + 1}).weights(slices_[0].piece.depth);
        }
        multiply_panel(*at.product, block, slice, at.column, ahead);
      }
    }
  }

 private:
  Range rows_of(int64_t block) const {
    const Range units = Range{0, divide_up(rows_.size(), kBlockUnit)}.part(block, blocks_);
    return {rows_.begin + units.begin * kBlockUnit,
            std::min(rows_.end, rows_.begin + units.end * kBlockUnit)};
  }

  Cursor cursor(Range some) const {
    const int64_t first = backwards_ ? panels_.end - some.end : panels_.begin + some.begin;
    return {products_, {first, first + some.size()}, backwards_};
  }

  // A panel's share of the next block's rows, if those lie close together.
  Ahead next_rows(const Product& p, int64_t block, int64_t panel) const {
    if (block + 1 == blocks_ || products_.size() > 1 || !p.rows.is_one_line() ||
        p.rows.pixel_step > 2 * p.run_length)
      return {};
    const Range rows = rows_of(block + 1);
    const Range words = Range{rows.begin * p.rows.pixel_step, rows.end * p.rows.pixel_step}.part(
        panel, panels_.size());
    return {p.rows.data + words.begin, words.size()};
  }

  const std::span<const Product> products_;
  const Slices slices_;
  const Range rows_, panels_;
  const int64_t blocks_;
  const bool cached_, backwards_;
};

// Returns into how many parts the panels should be cut; the rows are cut among the other threads.
// Besides its sums, a thread pays for the weights and the rows that it must fetch.
int64_t choose_column_parts(int64_t rows, int64_t panels, int64_t columns, int64_t width,
                            int64_t threads) {
  constexpr int64_t kWeightCost = 10, kRowCost = 20;  // in multiplications
  int64_t best = 1, least = INT64_MAX;
  for (int64_t parts = 1; parts <= std::min(threads, panels); ++parts) {
    const int64_t own_rows = divide_up(rows, threads / parts);
    const int64_t own_columns = std::min(columns, divide_up(panels, parts) * width);
    const int64_t cost = (own_rows + kWeightCost) * (own_columns + kRowCost);
    if (cost < least) std::tie(best, least) = std::pair(parts, cost);
  }
  return best;
}

}  // namespace

void multiply(std::span<const Product> products, bool backwards) {
  const Product& any = products[0];
  const int64_t rows = any.out.pixels();
  if (rows == 0) return;
  int64_t panels = 0, columns = 0;
  bool has_denormals = false;
  for (const Product& p : products) {
    panels += panel_count(p);
    columns += p.weights.columns;
    has_denormals |= p.weights.has_denormals;
  }
  // A core does two vectors of multiplications in a cycle. Reading weights is like four more rows.
  const int64_t width = any.weights.width(0), depth = std::ssize(any.runs) * any.run_length;
  const int64_t row_cycles = (depth + 8) * width / (2 * any.weights.kernels->lanes);
  const int64_t threads = threads_for((rows + 4) * panels, row_cycles);
  const int64_t column_parts =
      threads == 1 ? 1 : choose_column_parts(rows, panels, columns, width, threads);
  const int64_t row_parts = std::min(rows, threads / column_parts);
  const int64_t part_rows = divide_up(rows, row_parts),
                part_panels = divide_up(panels, column_parts);
  const bool cached =
      weight_words(any.weights.precision, part_panels * width * depth) <= kCachedWords;
  const int64_t short_rows =
      kBlockUnit *
      std::clamp<int64_t>(kShortBlockWords / (depth + part_panels * width) / kBlockUnit, 1,
                          kLongBlockRows / kBlockUnit);
  const int64_t blocks = divide_up(part_rows, cached ? short_rows : kLongBlockRows);
  const int64_t parts = row_parts * column_parts,
                task_cycles = (part_rows / blocks + 4) * row_cycles;
  for (int64_t i = 0; parts > 1 && i < parts; ++i) {
    const Cursor start(products, Range{0, panels}.part(i % column_parts, column_parts), backwards);
    const Panels& w = start.product->weights;
    will_read(i, start.weights(0),
              weight_words(w.precision, start.left * width * depth) * sizeof(Word));
  }
  on_threads(parts, parts * blocks * part_panels, task_cycles, [&](int64_t, Range tasks) {
    flushing_if(has_denormals, [&] {
      for (int64_t line = tasks.begin / part_panels; line * part_panels < tasks.end;) {
        const int64_t index = line / blocks;
        const Part part(products, Range{0, rows}.part(index / column_parts, row_parts), blocks,
                        Range{0, panels}.part(index % column_parts, column_parts), cached,
                        backwards);
        for (int64_t b = line % blocks, first;
             b < blocks && (first = line * part_panels) < tasks.end; ++b, ++line) {
          part.multiply(b, {std::max<int64_t>(0, tasks.begin - first), tasks.end - first});
        }
      }
    });
  });
}

ConvertedRows::ConvertedRows(Precision precision, const Images& line, const Quantization* given)
    : rows(line) {
  if (arithmetic_of(precision) == Precision::kFloat32) return;
  const int64_t step = words_for(precision, line.channels);
  words_ = Buffer<float>(line.width * step);
  rows = Images::rows(words_.get(), line.width, step, step);
  parallel(line.width, line.channels / 2, [&](int64_t begin, int64_t end) {
    to_words(precision, {line.at(0, 0, begin), line.pixel_step}, {end - begin, line.channels},
             given, rows.at(0, 0, begin));
  });
}

}  // namespace ndt::kernel
