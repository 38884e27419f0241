// Multiplying one piece of a matrix product, tile by tile.

#include "cgo/kernels/blocks.h"

namespace ndt::kernel {

void Block::find(const Product& p, Range range) {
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
  if (p.steps.data) {
    Quantization* own = steps;
    along(p.steps, p.steps.is_one_line(), [&](int64_t length, int64_t image, int64_t y, int64_t x) {
      for (const float* at = p.steps.at(image, y, x); length > 0;
           --length, at += p.steps.pixel_step) {
        *own++ = {at[0], at[1]};
      }
    });
  }
  const bool adds = p.residual.data;
  along(p.out, p.out.is_one_line() && (!adds || p.residual.is_one_line()),
        [&](int64_t length, int64_t image, int64_t y, int64_t x) {
          stretches[stretch_count++] = {length, p.out.at(image, y, x),
                                        adds ? p.residual.at(image, y, x) : nullptr};
        });
}

Slices::Slices(const Product& p, int64_t wanted)
    : runs_(p.runs), length_(p.run_length), piece_(length_) {
  if (wanted == 1) return;
  if (p.weights.format->by_pixels) {  // A run ends with its scale, so it stays whole.
    count = std::min(wanted, std::ssize(runs_));
    return;
  }
  if (std::ssize(runs_) > 1) {
    if (length_ <= kDepthBlock) {
      count = divide_up(std::ssize(runs_), kDepthBlock / length_);
      return;
    }
    wanted = divide_up(length_, kDepthBlock);
  }
  piece_ = round_up(divide_up(length_, wanted), p.weights.format->row_words(1));
  count = std::ssize(runs_) * divide_up(length_, piece_);
}

void multiply_panel(const Product& p, const Block& block, const Slices::Slice& slice,
                    int64_t column, Ahead ahead, Word* widened) {
  constexpr int64_t kCacheLine = 64;
  const Panels& w = p.weights;
  const int64_t width = w.width(column), vectors = width >> __builtin_ctzll(w.kernels->lanes);
  const bool widens = w.format->widen && block.count > kMostRowsUnwidened;
  const Tiles& kernels = widens ? w.kernels->int8 : w.tiles();
  const auto most = static_cast<int32_t>(kernels.rows[vectors - 1]);
  const auto tiles_for = [most](int64_t rows) {
    return (static_cast<int32_t>(rows) + most - 1) / most;
  };

  if (p.ahead.first) {
    const int64_t each = p.ahead.words / w.columns;
    ahead = {p.ahead.first + column * each, width * each};
  }

  Tile t;
  t.rows = block.rows;
  t.runs = slice.runs ? slice.runs : &slice.piece;
  t.run_count = slice.run_count;
  t.run_length = slice.run_length;
  t.panel = w.panel(column);
  t.columns = std::min(width, w.columns - column);
  t.steps = block.steps;
  t.scales = w.scales ? w.scales + column : nullptr;
  t.totals = w.totals && slice.opens ? w.totals + column : nullptr;
  const Run from_start = {slice.piece.offset, 0};
  if (widens) {
    (w.kernels->*w.format->widen)(t.panel + w.format->words(slice.piece.depth * width),
                                  slice.run_length, widened);
    t.panel = widened;
    t.runs = &from_start;
  }
  t.prefetch = reinterpret_cast<const char*>(ahead.first ? ahead.first : t.panel);
  const int64_t words = t.run_count * t.run_length;
  const int64_t reach =
      block.count <= kFewRows * tiles_for(block.count) ? width * sizeof(Word) : kCacheLine;
  t.prefetch_step = std::min(
      std::max(reach, kCacheLine),
      divide_up(ahead.first ? ahead.words * sizeof(Word) : 0, tiles_for(block.count) * words));
  t.bias = slice.opens && w.bias ? w.bias + column : nullptr;
  t.activation = slice.closes ? p.activation : Activation{};
  for (const auto& [count, out, residual] : std::span(block.stretches, block.stretch_count)) {
    t.out = {out + column, p.out.pixel_step};
    t.residual = {slice.opens && residual ? residual + column : nullptr, p.residual.pixel_step};
    if (slice.resumes) t.residual = {t.out.first, t.out.step};
    const int32_t tiles = tiles_for(count), short_tile = static_cast<int32_t>(count) / tiles;
    for (int64_t i = 0, tall_tiles = count - short_tile * tiles; i < tiles; ++i) {
      const int64_t height = short_tile + (i < tall_tiles);
      kernels.run[height - 1][vectors - 1](t);
      t.prefetch += words * t.prefetch_step;
      t.rows += height;
      t.steps += height;
      t.out.first += height * t.out.step;
      if (t.residual.first) t.residual.first += height * t.residual.step;
    }
  }
}

}  // namespace ndt::kernel
