// Packing matrices, and cutting their products into tiles that suit the caches.

#include "cgo/kernels/product.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ndt::kernel {
namespace {

// The words of depth that a tile sums at once. With the next block, which is on its way from
// memory, that much of a panel stays in the second-level cache.
constexpr int64_t kDepthBlock = 512;
// A matrix this small fits in that cache whole. It takes the rows in short blocks, which read and
// write memory in order.
constexpr int64_t kCachedWords = 131072;
constexpr int64_t kShortBlockRows = 24;
// A larger matrix is fetched again for each block of rows, so it takes long blocks.
constexpr int64_t kLongBlockRows = 120;
constexpr int64_t kCacheLine = 64;
// Roughly what it costs to multiply one word of a row by a panel.
constexpr int64_t kCyclesPerWord = 4;

int64_t panel_count(const Product& p) {
  return divide_up(p.columns, p.matrix->kernels->panel_width);
}

// The last panel may be narrower than the rest, but is still made of whole vectors.
int64_t panel_width(const Matrix& m, int64_t first_column) {
  return std::min(m.kernels->panel_width, round_up(m.columns - first_column, m.kernels->lanes));
}

template <class T>
Buffer<T> zeros(int64_t count) {
  Buffer<T> buffer(count);
  std::fill_n(buffer.get(), count, 0);
  return buffer;
}

// Rounds one column's weights to [-127, 127], and returns their scale.
float quantize_column(const float* weights, int64_t count, int8_t* out) {
  float most = 0, poison = 0;  // The poison becomes NaN if a weight is not finite.
  for (int64_t i = 0; i < count; ++i) {
    most = std::max(most, std::abs(weights[i]));
    poison += weights[i] * 0;
  }
  const float scale = most / 127 + poison;
  for (int64_t i = 0; i < count; ++i) {
    const float level = std::isnormal(scale) ? weights[i] / scale : 0;
    out[i] = static_cast<int8_t>(level + std::copysign(0.5F, level));
  }
  return scale;
}

void transpose_four(const Word* from, int64_t from_step, Word* to, int64_t to_step) {
  using Four = float __attribute__((vector_size(16)));
  Four in[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) std::memcpy(&in[i], from + i * from_step, sizeof(Four));
  const auto low = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
  const Four a = low(in[0], in[2]), b = low(in[1], in[3]), c = high(in[0], in[2]),
             d = high(in[1], in[3]);
  const Four out[] = {low(a, b), high(a, b), low(c, d), high(c, d)};
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) std::memcpy(to + i * to_step, &out[i], sizeof(Four));
}

void find_rows(const Rows& rows, int64_t first, int64_t count, const Word** found) {
  int64_t x = first % rows.width, y = first / rows.width % rows.height;
  const Word* image = rows.first + first / rows.width / rows.height * rows.image_step;
  for (int64_t i = 0; i < count; ++i) {
    found[i] = image + y * rows.line_step + x * rows.step;
    if (++x < rows.width) continue;
    x = 0;
    if (++y < rows.height) continue;
    y = 0;
    image += rows.image_step;
  }
}

// Returns how many of `count` rows go through a panel at once.
int64_t choose_block_rows(const Matrix& m, int64_t count, int64_t panels) {
  const int64_t tile_rows = m.kernels->tile_rows;
  if (count <= 2 * tile_rows) return count;
  const bool stays_cached = m.depth * m.columns <= kCachedWords;
  const int64_t most = (stays_cached ? kShortBlockRows : kLongBlockRows) / tile_rows;
  const int64_t all_tiles = divide_up(count, tile_rows), threads = thread_count();
  // Shorter blocks are worth it while more than an eighth of the threads' time would be idle.
  int64_t tiles = divide_up(all_tiles, divide_up(all_tiles, most));
  for (; tiles > 2; --tiles) {
    const int64_t busiest = divide_up(divide_up(all_tiles, tiles) * panels, threads) * tiles;
    if (threads == 1 || 7 * busiest * threads <= 8 * all_tiles * panels) break;
  }
  return tiles * tile_rows;
}

// Multiplies `count` rows, from row `first` on, by the panel that starts at `column`.
void multiply_panel(const Product& p, const Word* const* rows, int64_t first, int64_t count,
                    int64_t column) {
  const Matrix& m = *p.matrix;
  const int64_t width = panel_width(m, column), vectors = width / m.kernels->lanes;
  const auto& kernels = m.kernels->tile[static_cast<int>(m.precision)];
  const int64_t tiles = divide_up(count, m.kernels->tile_rows);
  const int64_t short_tile = count / tiles, tall_tiles = count % tiles;

  // A block of depth is some whole runs, or a piece of one. Integer sums must not be split.
  const int64_t runs = std::ssize(p.rows.runs), run_length = p.depth / runs;
  const int64_t block = m.precision == Precision::kInt8 ? m.depth : kDepthBlock;
  const int64_t runs_at_once = std::max<int64_t>(1, block / run_length);
  const int64_t piece = divide_up(run_length, divide_up(run_length, block));

  Tile t;
  t.weights = m.panels.get() + column * m.depth;
  t.columns = std::min(width, m.columns - column);
  t.out_stride = p.out_stride;
  t.prefetch_step = std::min(kCacheLine, divide_up(width * sizeof(Word), tiles));
  if (m.precision == Precision::kInt8) {
    t.column_scales = m.scales.get() + column;
    t.column_sums = m.sums.get() + column;
  }
  for (int64_t run = 0; run < runs; run += runs_at_once) {
    for (int64_t k = 0; k < run_length; k += piece) {
      const int64_t offset = p.rows.runs[run] + k;
      t.offsets = k == 0 ? &p.rows.runs[run] : &offset;
      t.runs = std::min(runs_at_once, runs - run);
      t.run_length = std::min(piece, run_length - k);
      const bool opens = run == 0 && k == 0;
      const bool closes = run + t.runs == runs && k + t.run_length == run_length;
      t.start_stride = opens ? 0 : p.out_stride;
      t.activation = closes ? p.activation : Activation{};

      const int64_t words = t.runs * t.run_length;
      const Word* next = t.weights + words * width;
      const bool wraps = closes && column + width >= m.columns;
      t.prefetch = reinterpret_cast<const char*>(
          wraps && first + count < p.rows.count ? m.panels.get() : next);
      for (int64_t i = 0, row = 0; i < tiles; ++i) {
        const int64_t height = short_tile + (i < tall_tiles);
        const int64_t at = (first + row) * p.out_stride + column;
        t.rows = rows + row;
        t.out = p.out + at;
        t.start = opens ? m.bias.get() + column : t.out;
        t.residual = opens && p.residual ? p.residual + at : nullptr;
        if (p.rows.quantization) t.row_quantization = p.rows.quantization + first + row;
        kernels[height - 1][vectors - 1](t);
        t.prefetch += words * t.prefetch_step;
        row += height;
      }
      t.weights = next;
    }
  }
}

}  // namespace

Matrix::Matrix(Precision precision, int64_t columns, int64_t depth)
    : precision(precision), kernels(kernels_for(precision)), columns(columns), depth(depth) {
  const int64_t padded = round_up(columns, kernels->lanes);
  panels = Buffer<float>(padded * depth);
  bias = zeros<float>(padded);
  if (precision == Precision::kInt8) {
    scales = zeros<float>(padded);
    sums = zeros<int32_t>(padded);
  }
}

void Matrix::fill(const Word* from, int64_t column_step, int64_t step) {
  constexpr int64_t kLineWords = kCacheLine / sizeof(Word);
  for (int64_t first = 0; first < columns; first += kernels->panel_width) {
    const int64_t width = panel_width(*this, first), used = std::min(width, columns - first);
    Word* panel = panels.get() + first * depth;
    if (used < width) std::fill_n(panel, width * depth, 0);
    if (column_step == 1) {
      for (int64_t k = 0; k < depth; ++k) {
        std::memcpy(panel + k * width, from + first + k * step, used * sizeof(Word));
      }
      continue;
    }
    const Word* source = from + first * column_step;
    const int64_t quick_columns = step == 1 ? used / 4 * 4 : 0, quick_depth = depth / 4 * 4;
    for (int64_t line = 0; line < quick_depth; line += kLineWords) {
      for (int64_t c = 0; c < quick_columns; c += 4) {
        for (int64_t k = line; k < std::min(quick_depth, line + kLineWords); k += 4) {
          transpose_four(source + c * column_step + k, column_step, panel + k * width + c, width);
        }
      }
    }
    for (int64_t c = 0; c < used; ++c) {
      for (int64_t k = c < quick_columns ? quick_depth : 0; k < depth; ++k) {
        panel[k * width + c] = source[c * column_step + k * step];
      }
    }
  }
}

void Matrix::copy_column(int64_t column, Word* to) const {
  const int64_t first = column - column % kernels->panel_width, width = panel_width(*this, first);
  const Word* from = panels.get() + first * depth + column - first;
  for (int64_t k = 0; k < depth; ++k) to[k] = from[k * width];
}

void to_words(Precision precision, const float* values, int64_t count, Quantization quantization,
              Word* out) {
  if (precision == Precision::kFloat32) {
    std::memcpy(out, values, count * sizeof(float));
    return;
  }
  const Kernels& kernels = *kernels_for(precision);
  out[divide_up(count, values_per_word(precision)) - 1] = 0;
  if (precision == Precision::kBFloat16) {
    kernels.to_bfloat16(values, count, reinterpret_cast<uint16_t*>(out));
  } else {
    kernels.to_uint8(values, count, quantization, reinterpret_cast<uint8_t*>(out));
  }
}

Matrix pack_float32(const float* weights, const float* bias, int64_t columns, int64_t depth,
                    int64_t column_step, int64_t step) {
  Matrix m(Precision::kFloat32, columns, depth);
  if (bias) std::copy_n(bias, columns, m.bias.get());
  m.fill(weights, column_step, step);
  return m;
}

Matrix pack_int8(const int8_t* weights, const float* scales, const float* bias, int64_t columns,
                 int64_t taps, int64_t channels) {
  const int64_t tap_words = divide_up(channels, values_per_word(Precision::kInt8));
  Matrix m(Precision::kInt8, columns, taps * tap_words);
  if (bias) std::copy_n(bias, columns, m.bias.get());
  std::copy_n(scales, columns, m.scales.get());
  const Buffer<float> words = zeros<float>(columns * m.depth);
  for (int64_t i = 0; i < columns * taps; ++i, weights += channels) {
    std::memcpy(words.get() + i * tap_words, weights, channels);
    m.sums.get()[i / taps] += std::accumulate(weights, weights + channels, 0);
  }
  m.fill(words.get(), m.depth, 1);
  return m;
}

Matrix pack(Precision precision, const float* weights, const float* bias, int64_t columns,
            int64_t taps, int64_t channels) {
  const int64_t depth = taps * channels;
  if (precision == Precision::kFloat32)
    return pack_float32(weights, bias, columns, depth, depth, 1);
  if (precision == Precision::kInt8) {
    const Buffer<int8_t> levels(columns * depth);
    const Buffer<float> scales(columns);
    for (int64_t c = 0; c < columns; ++c) {
      scales.get()[c] = quantize_column(weights + c * depth, depth, levels.get() + c * depth);
    }
    return pack_int8(levels.get(), scales.get(), bias, columns, taps, channels);
  }
  const int64_t tap_words = divide_up(channels, values_per_word(precision));
  Matrix m(precision, columns, taps * tap_words);
  if (bias) std::copy_n(bias, columns, m.bias.get());
  const Buffer<float> words(columns * m.depth);
  for (int64_t i = 0; i < columns * taps; ++i) {
    to_words(precision, weights + i * channels, channels, {}, words.get() + i * tap_words);
  }
  m.fill(words.get(), m.depth, 1);
  return m;
}

void multiply(std::span<const Product> products) {
  const Matrix& shape = *products[0].matrix;
  const int64_t count = products[0].rows.count;
  if (count == 0) return;

  // A task is one block of rows by one panel.
  int64_t all_panels = 0;
  for (const Product& p : products) all_panels += panel_count(p);
  const int64_t block_rows = choose_block_rows(shape, count, all_panels);
  const int64_t blocks = divide_up(count, block_rows);
  const int64_t cycles =
      std::min(count, block_rows) * shape.depth * kCyclesPerWord / values_per_word(shape.precision);
  parallel(blocks * all_panels, cycles, [&](int64_t begin, int64_t end) {
    const Word* rows[kLongBlockRows];
    for (const Product& p : products) {
      const int64_t panels = panel_count(p), own = blocks * panels;
      for (int64_t task = std::max<int64_t>(begin, 0); task < std::min(end, own); ++task) {
        const int64_t first = task / panels * block_rows, panel = task % panels;
        const int64_t height = std::min(block_rows, count - first);
        if (panel == 0 || task == begin) find_rows(p.rows, first, height, rows);
        multiply_panel(p, rows, first, height, panel * p.matrix->kernels->panel_width);
      }
      begin -= own;
      end -= own;
    }
  });
}

ConvertedRows::ConvertedRows(Precision precision, const float* values, int64_t count,
                             int64_t length, std::optional<Quantization> given)
    : rows{values, count, divide_up(length, values_per_word(precision))} {
  if (precision == Precision::kFloat32) return;
  const Kernels& kernels = *kernels_for(precision);
  words_ = Buffer<float>(count * rows.step);
  if (precision == Precision::kInt8) quantization_ = Buffer<Quantization>(count);
  rows.first = words_.get();
  rows.quantization = quantization_.get();
  parallel(count, length / 4, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const float* row = values + i * length;
      Quantization steps = {};
      if (precision == Precision::kInt8) {
        steps = quantization_.get()[i] = given ? *given : kernels.choose_quantization(row, length);
      }
      to_words(precision, row, length, steps, words_.get() + i * rows.step);
    }
  });
}

}  // namespace ndt::kernel
