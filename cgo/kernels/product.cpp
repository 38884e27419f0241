// Cutting matrix products into parts that suit the threads, and tiles that suit the caches.

#include "cgo/kernels/product.h"

#include <cstdlib>

namespace ndt::kernel {
int64_t tune(const char* name, int64_t otherwise) { const char* v = getenv(name); return v ? atol(v) : otherwise; }
namespace {

// The words of depth that a tile sums at once. That much of a block of rows stays in the
// second-level cache, beside a panel and the next one, which is on its way from memory.
#define kDepthBlock tune("DB", 768)
// Weights this few fit in that cache whole. They take the rows in short blocks, which read and
// write memory in order.
#define kCachedWords tune("CW", 131072)
#define kShortBlockRows tune("SB", 24)
// More are fetched again for each block of rows, so they take long blocks.
#define kLongBlockRows tune("LB", 144)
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
      for (const Word* row = p.rows.at(image, y, x); length > 0; --length, row += p.rows.pixel_step) {
        *next++ = row;
      }
    });
    const bool adds = p.residual.data;
    along(p.out, p.out.is_one_line() && (!adds || p.residual.is_one_line()),
          [&](int64_t length, int64_t image, int64_t y, int64_t x) {
            stretches[stretch_count++] = {length, p.out.at(image, y, x), adds ? p.residual.at(image, y, x) : nullptr};
          });
  }

  int64_t count, stretch_count;
  const Word* rows[1024];
  Stretch stretches[1024];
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
    piece_ = round_up(divide_up(length_, divide_up(length_, kDepthBlock)), words_for(p.weights.precision, 1));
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
    return {{run.offset + k, run.depth + k}, nullptr, 1, std::min(piece_, length_ - k), opens, closes};
  }

  int64_t count = 1;

 private:
  std::span<const Run> runs_;
  int64_t length_, piece_;
};

// Multiplies a slice of a block by the panel that starts at `column`, and fetches `next` meanwhile.
void multiply_panel(const Product& p, const Block& block, const Slices::Slice& slice,
                    int64_t column, const Word* next) {
  const Panels& w = p.weights;
  const int64_t width = w.width(column), vectors = width >> __builtin_ctzll(w.kernels->lanes);
  const auto& kernels = w.kernels->tile[static_cast<int>(w.precision)];
  const auto most = static_cast<int32_t>(w.kernels->tile_rows[vectors - 1]);
  const auto tiles_for = [most](int64_t rows) { return (static_cast<int32_t>(rows) + most - 1) / most; };

  Tile t;
  t.rows = block.rows;
  t.runs = slice.runs ? slice.runs : &slice.piece;
  t.run_count = slice.run_count;
  t.run_length = slice.run_length;
  t.panel = w.panel(column);
  t.columns = std::min(width, w.columns - column);
  t.prefetch = reinterpret_cast<const char*>(next ? next : t.panel);
  t.prefetch_step = next ? std::min(kCacheLine, divide_up(width * sizeof(Word), tiles_for(block.count))) : 0;
  t.activation = slice.closes ? p.activation : Activation{};
  for (const auto& [count, out, residual] : std::span(block.stretches, block.stretch_count)) {
    t.out = {out + column, p.out.pixel_step};
    t.residual = {slice.opens && residual ? residual + column : nullptr, p.residual.pixel_step};
    const int32_t tiles = tiles_for(count), short_tile = static_cast<int32_t>(count) / tiles;
    for (int64_t i = 0, tall_tiles = count - short_tile * tiles; i < tiles; ++i) {
      const int64_t height = short_tile + (i < tall_tiles);
      t.start = slice.opens ? In{w.bias ? w.bias + column : nullptr} : In{t.out.first, t.out.step};
      kernels[height - 1][vectors - 1](t);
      t.prefetch += t.run_count * t.run_length * t.prefetch_step;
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
    return product->weights.panel(column) + depth * product->weights.width(column);
  }

  const Product* product;
  int64_t column, left;

 private:
  int64_t width_;
  bool backwards_;
};

// One thread's part.
void multiply_part(std::span<const Product> products, Range rows, Range panels, bool backwards) {
  const Product& any = products[0];
  const Slices slices(any);
  const Cursor start(products, panels, backwards);
  const int64_t words = panels.size() * any.weights.width(0) * std::ssize(any.runs) * any.run_length;
  const bool cached = words <= kCachedWords;
  // Blocks are cut between whole tiles, of any height.
  constexpr int64_t kUnit = 24;
  const int64_t units = divide_up(rows.size(), kUnit);
  const int64_t blocks = divide_up(units, (cached ? kShortBlockRows : kLongBlockRows) / kUnit);
  Block block;
  for (int64_t b = 0; b < blocks; ++b) {
    const Range some = Range{0, units}.part(b, blocks);
    const Product* found = nullptr;
    for (int64_t s = 0; s < slices.count; ++s) {
      const Slices::Slice slice = slices[s];
      for (Cursor at = start, next = start; at.left > 0; at = next) {
        if (at.product != found) {
          block.find(*(found = at.product), {rows.begin + some.begin * kUnit, std::min(rows.end, rows.begin + some.end * kUnit)});
        }
        next.advance();
        const Word* ahead = next.left > 0   ? next.weights(slice.piece.depth)
                            : !slice.closes ? start.weights(slices[s + 1].piece.depth)
                            : b + 1 < blocks ? start.weights(any.runs[0].depth)
                                             : nullptr;
        multiply_panel(*at.product, block, slice, at.column, cached && b > 0 ? nullptr : ahead);
      }
    }
  }
}

// Returns into how many parts the panels should be cut; the rows are cut among the other threads.
// Besides its sums, a thread pays for the weights and the rows that it must fetch.
int64_t choose_column_parts(int64_t rows, int64_t panels, int64_t columns, int64_t width, int64_t threads) {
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
  const int64_t threads = threads_for((rows + 4) * panels, (depth + 8) * width / (2 * any.weights.kernels->lanes));
  const int64_t column_parts = threads == 1 ? 1 : choose_column_parts(rows, panels, columns, width, threads);
  const int64_t row_parts = std::min(rows, threads / column_parts);
  on_threads(row_parts * column_parts, [&](int64_t thread) {
    flushing_if(has_denormals, [&] {
      multiply_part(products, Range{0, rows}.part(thread / column_parts, row_parts),
                    Range{0, panels}.part(thread % column_parts, column_parts), backwards);
    });
  });
}

ConvertedRows::ConvertedRows(Precision precision, const Images& line, const Quantization* given)
    : rows(line) {
  if (precision == Precision::kFloat32) return;
  const int64_t step = words_for(precision, line.channels);
  words_ = Buffer<float>(line.width * step);
  rows = Images::rows(words_.get(), line.width, step, step);
  parallel(line.width, line.channels / 2, [&](int64_t begin, int64_t end) {
    to_words(precision, {line.at(0, 0, begin), line.pixel_step}, {end - begin, line.channels}, given, rows.at(0, 0, begin));
  });
}

}  // namespace ndt::kernel
