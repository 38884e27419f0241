// Checks the tiles of matrix products, in every shape and precision.

#include <bit>

#include "activations.h"
#include "checks.h"
#include "narrow.h"

namespace ndt::kernel {
namespace {

// A tile's depth is made of units: a group for int8, and otherwise a word.
int64_t unit_words(Precision precision) {
  return arithmetic_of(precision) == Precision::kInt8 ? kGroupWords : 1;
}

// The extremes come often, since they are what overflows. Some groups hold nothing else.
std::vector<int> random_levels(int low, int high) {
  std::vector<int> levels(kGroupValues, pick(0, 1) ? low : high);
  if (pick(0, 3) == 0) return levels;
  for (int& level : levels) level = std::clamp(pick(2 * low - high, 2 * high - low), low, high);
  return levels;
}

// Fills a unit whose words lie `step` apart, and returns the values that it stands for.
std::vector<Sum> fill_unit(const Kernels& k, Precision precision, bool is_row, Word* words,
                           int64_t step) {
  std::vector<Sum> values;
  const auto append = [&](double term, double offset) {
    values.push_back({term + offset, std::abs(term) + std::abs(offset)});
  };
  if (precision == Precision::kFloat32) {
    append(words[0] = real(), 0);
  } else if (precision == Precision::kBFloat16) {
    uint16_t halves[2];
    for (uint16_t& half : halves) {
      half = std::bit_cast<uint32_t>(real()) >> 16;
      append(std::bit_cast<float>(uint32_t{half} << 16), 0);
    }
    std::memcpy(words, halves, sizeof halves);
  } else {
    const auto levels = is_row ? random_levels(0, k.largest_uint8) : random_levels(-128, 127);
    const float scale = 0.003F + real(0.002F), offset = is_row ? real(0.5F) : 0;
    double total = 0;
    for (int i = 0; i < kGroupValues; ++i) {
      reinterpret_cast<uint8_t*>(words + i / 4 * step)[i % 4] = levels[i];
      append(levels[i] * double{scale}, offset);
      total += values.back().value;
    }
    words[kGroupLevelWords * step] = scale;
    words[(kGroupLevelWords + 1) * step] = is_row ? offset : total;
  }
  return values;
}

// The same for a column of a panel whose precision is narrow.
std::vector<Sum> fill_narrow_unit(Precision precision, Word* unit, int64_t column, int64_t step) {
  if (arithmetic_of(precision) == Precision::kFloat32) {
    const uint16_t half = pick(0x3000, 0x4000) | pick(0, 1) << 15;
    reinterpret_cast<uint16_t*>(unit)[column] = half;
    return {{half_value(precision, half), std::abs(half_value(precision, half))}};
  }
  Word* const block = unit + column;
  const int last = weight_words(precision, kGroupWords) - 1;
  const auto bytes = random_levels(-127, 127);
  for (int i = 0; i < 4 * last; ++i)
    reinterpret_cast<int8_t*>(block + i / 4 * step)[i % 4] = bytes[i];
  int sum = kBlockSumBias;
  for (int i = 0; i < kGroupValues; ++i) sum += block_level(precision, block, step, i);
  block[last * step] =
      std::bit_cast<float>((std::bit_cast<int32_t>(real(0.005F)) & ~kBlockSumMask) + sum);
  std::vector<Sum> values(kGroupValues);
  for (int i = 0; i < kGroupValues; ++i)
    values[i].add(block_level(precision, block, step, i) * double{block[last * step]});
  return values;
}

// Rows or columns of random units, with the values that those stand for.
struct Factor {
  // A row's words lie together, and a panel's columns are interleaved.
  Factor(const Kernels& k, Precision precision, bool is_row, int64_t count, int64_t units)
      : words(weight_words(precision, count * units * unit_words(precision))), values(count) {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t u = 0; u < units; ++u) {
        const int64_t size = unit_words(precision);
        if (is_narrow(precision)) {
          values[i].push_back(fill_narrow_unit(
              precision, &words[weight_words(precision, u * size * count)], i, count));
          continue;
        }
        Word* first = &words[is_row ? (i * units + u) * size : u * size * count + i];
        values[i].push_back(fill_unit(k, precision, is_row, first, is_row ? 1 : count));
      }
    }
  }
  Array<float> words;
  std::vector<std::vector<std::vector<Sum>>> values;  // by row or column, and unit
};

// Makes one of the last row's units NaN: its scale for int8, and otherwise its last value.
void spoil_last_row(Factor& rows, Precision precision, int64_t unit) {
  auto& units = rows.values.back();
  const int64_t end = rows.words.size() - (units.size() - 1 - unit) * unit_words(precision);
  rows.words[end - (precision == Precision::kInt8 ? 2 : 1)] = NAN;
  units[unit].back().value = NAN;
}

int64_t vectors_for(const Kernels& k, Precision precision, int64_t columns) {
  return pieces(is_narrow(precision) ? k.panel_width : columns, k.lanes);
}

void check_one_tile(const Kernels& k, Precision precision, Extent extent, Activation activation) {
  enum { kFromZero, kFromBias, kResumed };
  const auto [height, columns] = extent;
  const int64_t vectors = vectors_for(k, precision, columns), size = unit_words(precision);
  const int64_t run_count = pick(1, 3), units = pick(0, 1) ? 1 : pick(2, size == 1 ? 17 : 3);
  const int start = pick(kFromZero, kResumed);
  const bool adds = pick(0, 1);
  describe("%ld rows, %ld columns, %ld runs of %ld words, activation %ld, start %ld, residual %ld",
           height, columns, run_count, units * size, activation.kind, start, adds);

  // The runs skip some of the rows and of the panel, and meet the panel from its end.
  Array<Run> runs(run_count);
  for (int64_t i = 0; i < run_count; ++i) {
    runs[i] = {(1 + i * (units + 1)) * size, (run_count - 1 - i) * (units + 2) * size};
  }
  Factor left(k, arithmetic_of(precision), true, height, runs.back().offset / size + units);
  const Factor panel(k, precision, false, vectors * k.lanes, runs[0].depth / size + units);
  if (pick(0, 7) == 0) spoil_last_row(left, arithmetic_of(precision), runs[0].offset / size);
  const Grid bias(columns), residual(extent);
  Grid out(extent);

  Array<const float*> rows(height);
  for (int64_t r = 0; r < height; ++r) {
    const int64_t source = height - 1 - r;
    rows[r] = &left.words[source * left.words.size() / height];
    for (int64_t c = 0; c < columns; ++c) {
      Sum sum;
      for (const Run& run : runs) {
        for (int64_t u = 0; u < units; ++u) {
          const auto& xs = left.values[source][run.offset / size + u];
          const Sum* w = panel.values[c][run.depth / size + u].data();
          for (const Sum *x = xs.data(), *end = x + xs.size(); x < end; ++x, ++w) {
            sum = {sum.value + x->value * w->value, sum.size + x->size * w->size};
          }
        }
      }
      if (start != kFromZero) sum.add(start == kResumed ? out(r, c) : bias[c]);
      if (adds) sum.add(residual(r, c));
      out.want(r, c, activated(activation, sum));
    }
  }
  const In starts[] = {{}, {bias.data(), 0}, out.in()};
  k.tile[static_cast<int>(precision)][height - 1][vectors - 1](
      {.rows = rows.data(),
       .runs = runs.data(),
       .run_count = run_count,
       .run_length = units * size,
       .panel = panel.words.data(),
       .columns = columns,
       // A prefetch may run past the end of an array.
       .prefetch = reinterpret_cast<const char*>(bias.data()),
       .prefetch_step = pick(0, 64),
       .start = starts[start],
       .residual = adds ? residual.in() : In{},
       .activation = activation,
       .out = out.out()});
  out.check();
}

// The table must have the tiles that its sizes promise, and no others.
void check_shapes(const Kernels& k, Precision precision) {
  for (int v = 0; v < kMostTileVectors; ++v) {
    describe("%ld vectors", v + 1);
    expect("has rows", 0, k.tile_rows[v] > 0, v * k.lanes < k.panel_width);
    for (int r = 0; r < kMostTileRows; ++r) {
      expect("has tile", r, k.tile[static_cast<int>(precision)][r][v] != nullptr,
             r < k.tile_rows[v] && (!is_narrow(precision) || (v + 1) * k.lanes == k.panel_width));
    }
  }
}

void check_tiles(const Kernels& k, Precision precision) {
  check_shapes(k, precision);
  for (const int64_t columns : edge_lengths(k)) {
    if (columns > k.panel_width) break;
    for (int64_t height = 1; height <= k.tile_rows[vectors_for(k, precision, columns) - 1];
         ++height) {
      for (const Activation a : kActivations) check_one_tile(k, precision, {height, columns}, a);
    }
  }
}

}  // namespace

void check_float32_tiles(const Kernels& k) { check_tiles(k, Precision::kFloat32); }
void check_bfloat16_tiles(const Kernels& k) { check_tiles(k, Precision::kBFloat16); }
void check_int8_tiles(const Kernels& k) { check_tiles(k, Precision::kInt8); }
void check_halves_bfloat16_tiles(const Kernels& k) { check_tiles(k, Precision::kHalvesBFloat16); }
void check_halves_float16_tiles(const Kernels& k) { check_tiles(k, Precision::kHalvesFloat16); }
void check_blocks8_tiles(const Kernels& k) { check_tiles(k, Precision::kBlocks8); }
void check_blocks4_tiles(const Kernels& k) { check_tiles(k, Precision::kBlocks4); }

}  // namespace ndt::kernel
