// Rounding and packing weights, in any format.

#include "cgo/kernels/weights/matrix.h"

#include <atomic>
#include <cstring>

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

int64_t column_bytes(const Format& format, const Unpacked& weights) {
  return format.bytes(weights.taps * format.row_words(weights.channels));
}

StoredColumns columns_from(const Unpacked& weights, int64_t first) {
  const int64_t step = column_bytes(*weights.format, weights);
  return {static_cast<const std::byte*>(weights.data) + first * step, step};
}

// The floats of scratch that rounding needs.
int64_t rounding_floats(const Format& format, const Unpacked& weights) {
  return weights.taps * format.row_words(weights.channels) * format.values_in_word();
}

void round_some(const Format& format, const Unpacked& weights, Range some, float* scratch,
                std::byte* stored, float* scales) {
  const Extent extent = {weights.taps, weights.channels};
  const int64_t bytes = column_bytes(format, weights);
  std::memset(stored, 0, some.size() * bytes);
  for (int64_t i = 0; i < some.size(); ++i, stored += bytes) {
    const std::byte* given = columns_from(weights, some.begin + i).first;
    In floats = {reinterpret_cast<const float*>(given), extent.length};
    if (weights.format != &kFloat32) {
      weights.format->restore(given, extent.rows * extent.length, 1, scratch);
      floats.first = scratch;
    }
    if (weights.factors) {
      multiply_each(floats.first, weights.factors, extent.length, scratch);
      floats.first = scratch;
    }
    if (weights.scales) {
      kernels_for()->to_levels(floats, extent, {1, 0},
                               {reinterpret_cast<Word*>(stored), format.row_words(extent.length)});
      continue;
    }
    const float scale = format.round(floats, extent, scratch, stored);
    if (scales) scales[i] = scale;
  }
}

// A column's total is its product with a row of ones, so no format needs code to find it.
void find_totals(const Panels& panel) {
  constexpr int64_t kPiece = 512, kWidest = 64;
  static const std::vector<uint32_t> ones(kPiece, 0x01010101);
  static const std::vector<float> unscaled(kWidest, 1);
  const Word* const row = reinterpret_cast<const Word*>(ones.data());
  const Quantization steps = {1, 0};
  const int64_t width = panel.width(0);
  std::fill_n(panel.totals, width, 0);
  for (Run run = {0, 0}; run.depth < panel.depth; run.depth += kPiece) {
    panel.tiles().run[0][width / panel.kernels->lanes - 1](
        {.rows = &row,
         .runs = &run,
         .run_count = 1,
         .run_length = std::min(kPiece, panel.depth - run.depth),
         .panel = panel.words,
         .columns = panel.columns,
         .steps = &steps,
         .scales = unscaled.data(),
         .totals = nullptr,
         .prefetch = reinterpret_cast<const char*>(row),
         .prefetch_step = 0,
         .bias = nullptr,
         .residual = {panel.totals},
         .activation = {},
         .out = {panel.totals}});
  }
}

}  // namespace

Panels Panels::some_columns(Range range) const {
  Panels some = *this;
  some.columns = std::min(columns, round_up(range.end, kernels->panel_width)) - range.begin;
  some.words = panel(range.begin);
  some.bias = nullptr;
  if (scales) some.scales += range.begin;
  if (totals) some.totals += range.begin;
  return some;
}

void Panels::fill_columns(StoredColumns stored) const {
  for (int64_t first = 0; first < columns; first += kernels->panel_width) {
    const Panels one = some_columns({first, first + 1});
    if (one.columns < one.width(0)) std::fill_n(one.words, one.size(), 0);
    format->pack({stored.first + first * stored.step, stored.step}, one);
    if (totals && !format->by_pixels) find_totals(one);
  }
}

void Panels::fill_depths(In from) const {
  for (int64_t first = 0; first < columns; first += kernels->panel_width) {
    const int64_t step = width(first), used = std::min(step, columns - first);
    if (used < step) std::fill_n(panel(first), step * depth, 0);
    kernels->activate({}, {from.first + first, from.step}, {depth, used}, {panel(first), step});
  }
}

void Panels::copy_column(int64_t column, int64_t count, float* scratch, float* to) const {
  const int64_t lane = column % kernels->panel_width;
  auto* const stored = reinterpret_cast<std::byte*>(scratch + scratch_floats() / 2);
  format->unpack(some_columns({column - lane, column + 1}), lane, stored);
  format->restore(stored, count, scales ? scales[column] : 1, scratch);
  if (balance) return multiply_each(scratch, balance, count, to);
  std::copy_n(scratch, count, to);
}

void round_columns(const Format& format, const Unpacked& weights, int64_t columns,
                   std::byte* stored, float* scales) {
  const int64_t floats = rounding_floats(format, weights);
  parallel(columns, floats, floats, [&](int64_t begin, int64_t end, float* scratch) {
    round_some(format, weights, {begin, end}, scratch,
               stored + begin * column_bytes(format, weights), scales ? scales + begin : nullptr);
  });
}

Matrix::Matrix(const Format& format, int64_t columns, int64_t depth, const float* given,
               Lifetime lifetime)
    : Panels{&format, columns, depth}, words_(size(), lifetime), bias_(given ? columns : 0) {
  words = words_.get();
  if (format.has_scales()) {
    const int64_t padded = round_up(columns, unit());
    scales_and_totals_ = Buffer<float>(2 * padded);
    scales = scales_and_totals_.get();
    totals = scales + padded;
    std::fill_n(scales, padded, 0);
  }
  if (!given) return;
  bias = bias_.get();
  has_denormals = any_denormal(given, columns);
  std::copy_n(given, columns, bias_.get());
}

void Matrix::set(Range some, const Unpacked& weights) {
  const int64_t width = kernels->panel_width, values = depth * format->values_in_word();
  const bool rounds = weights.format != format;
  const int64_t floats = rounds ? values + format->words(width * depth) : 0;
  if (weights.scales) std::copy_n(weights.scales, some.size(), scales + some.begin);
  std::atomic<bool> found = has_denormals;
  const auto set_panel = [&](int64_t first, float* scratch) {
    const Panels one = some_columns({some.begin + first, some.begin + first + 1});
    StoredColumns stored = columns_from(weights, first);
    if (rounds) {
      auto* const own = reinterpret_cast<std::byte*>(scratch + values);
      round_some(*format, weights, {first, first + one.columns}, scratch, own, one.scales);
      stored = {own, format->bytes(depth)};
    }
    if (format->has_denormals && format->has_denormals(stored.first, one.columns * values)) {
      found = true;
    }
    one.fill_columns(stored);
  };
  parallel(divide_up(some.size(), width), width * values, floats,
           [&](int64_t begin, int64_t end, float* scratch) {
             for (int64_t i = begin; i < end; ++i) set_panel(i * width, scratch);
           });
  has_denormals = found;
}

Matrix pack(const Format& format, const Unpacked& weights, int64_t columns, const float* bias,
            Lifetime lifetime) {
  Matrix m(format, columns, weights.taps * format.row_words(weights.channels), bias, lifetime);
  m.set({0, columns}, weights);
  return m;
}

}  // namespace ndt::kernel
