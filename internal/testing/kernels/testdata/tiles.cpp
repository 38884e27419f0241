// Checks the tiles of matrix products, in every shape and for every layout of weights.

#include <bit>

#include "activations.h"
#include "checks.h"
#include "weights.h"

namespace ndt::kernel {
namespace {

// A layout of weights, and how to make and read some.
struct Layout {
  const Tiles& tiles;
  Numbers numbers;
  int64_t unit, eighths;  // Depths are whole units of a row's words, each with eighths / 8 words.
  void (*fill)(std::span<float> panel);
  double (*weight)(const Kernels& k, const Word* panel, int64_t width, int64_t column, int64_t i);

  int64_t values_in_word() const { return 1 << static_cast<int>(numbers); }
};

uint16_t half_at(const Word* words, int64_t i) {
  return reinterpret_cast<const uint16_t*>(words)[i];
}

void fill_floats(std::span<float> words) {
  for (Word& word : words) word = real();
}

// They are of ordinary sizes, as either kind of 16-bit float.
void fill_halves(std::span<float> words) {
  const auto half = [] { return static_cast<uint32_t>(pick(0x3800, 0x4000) | pick(0, 1) << 15); };
  for (Word& word : words) word = std::bit_cast<float>(half() << 16 | half());
}

void fill_bytes(std::span<float> words) { fill_with_levels(words, -128, 127); }

template <auto Level>
double level_at(const Kernels& k, const Word* panel, int64_t width, int64_t column, int64_t i) {
  return Level(k, panel, width, column, i);
}

template <float (*Value)(uint32_t)>
double lone_half_at(const Kernels&, const Word* panel, int64_t width, int64_t column, int64_t i) {
  return Value(half_at(panel, i * width + column));
}

// Rows of random words.
struct Rows {
  Rows(const Kernels& k, Numbers numbers, int64_t count, int64_t length)
      : words(count * length),
        starts(count),
        steps(count),
        numbers_(numbers),
        signed_(k.lowest_level < 0) {
    if (numbers == Numbers::kFloat32) fill_floats(words);
    if (numbers == Numbers::kBFloat16) fill_halves(words);
    if (numbers == Numbers::kInt8) fill_with_levels(words, k.lowest_level, k.highest_level);
    for (int64_t r = 0; r < count; ++r) {
      starts[r] = &words[(count - 1 - r) * length];
      steps[r] = {0.003F + real(0.002F), static_cast<float>(pick(k.lowest_level, k.highest_level))};
    }
  }

  // Makes the first row NaN: its scale for int8, and otherwise one of its values.
  void spoil(int64_t word) {
    (numbers_ == Numbers::kInt8 ? steps[0].scale : const_cast<Word*>(starts[0])[word]) = NAN;
  }

  double value(int64_t r, int64_t i) const {
    if (numbers_ == Numbers::kFloat32) return starts[r][i];
    if (numbers_ == Numbers::kBFloat16) return bfloat16_value(half_at(starts[r], i));
    const uint8_t level = reinterpret_cast<const uint8_t*>(starts[r])[i];
    return signed_ ? static_cast<int8_t>(level) : level;
  }

  Array<float> words;
  Array<const float*> starts;
  Array<Quantization> steps;

 private:
  const Numbers numbers_;
  const bool signed_;
};

void check_one_tile(const Kernels& k, const Layout& layout, Extent extent, int64_t vectors,
                    Activation activation) {
  enum { kNothing, kResidual, kResumed };
  const auto [height, columns] = extent;
  const int64_t width = vectors * k.lanes, unit = layout.unit;
  const int64_t run_count = pick(1, 3), length = unit * (pick(0, 1) ? 1 : pick(2, 17 / unit + 1));
  const int adds = pick(kNothing, kResumed);
  const bool has_bias = pick(0, 1), has_totals = pick(0, 1);
  describe("%ld rows, %ld columns, %ld runs of %ld words, activation %ld, bias %ld, residual %ld",
           height, columns, run_count, length, activation.kind, has_bias, adds);

  // The runs skip some of the rows and of the panel, and meet the panel from its end.
  Array<Run> runs(run_count);
  for (int64_t i = 0; i < run_count; ++i) {
    runs[i] = {1 + i * (length + 1), (run_count - 1 - i) * (length + 2 * unit)};
  }
  Rows rows(k, layout.numbers, height, runs.back().offset + length);
  if (pick(0, 7) == 0) rows.spoil(runs[0].offset);
  Array<float> panel((runs[0].depth + length) * width * layout.eighths / 8), totals(width);
  layout.fill(panel);
  for (float& total : totals) total = pick(-9999, 9999);
  const Grid scales(width), bias(columns), residual(extent);
  Grid out(extent);

  const int64_t each = layout.values_in_word();
  for (int64_t c = 0; c < columns; ++c) {
    std::vector<Sum> sums(height);
    for (const Run& run : runs) {
      for (int64_t i = 0; i < length * each; ++i) {
        const double weight = layout.weight(k, panel.data(), width, c, run.depth * each + i);
        for (int64_t r = 0; r < height; ++r)
          sums[r].add(weight * rows.value(r, run.offset * each + i));
      }
    }
    for (int64_t r = 0; r < height; ++r) {
      Sum sum = sums[r];
      if (layout.numbers == Numbers::kInt8) {
        sum.size = std::abs(sum.value);  // Sums of integers are exact.
        if (has_totals) sum.add(-rows.steps[r].zero * totals[c]);
        const double scale = rows.steps[r].scale * scales[c];
        sum = {sum.value * scale, sum.size * std::abs(scale)};
      }
      if (has_bias) sum.add(bias[c]);
      if (adds != kNothing) sum.add(adds == kResumed ? out(r, c) : residual(r, c));
      out.want(r, c, activated(activation, sum));
    }
  }
  const In residuals[] = {{}, residual.in(), out.in()};
  layout.tiles.run[height - 1][vectors - 1]({.rows = rows.starts.data(),
                                             .runs = runs.data(),
                                             .run_count = run_count,
                                             .run_length = length,
                                             .panel = panel.data(),
                                             .columns = columns,
                                             .steps = rows.steps.data(),
                                             .scales = scales.data(),
                                             .totals = has_totals ? totals.data() : nullptr,
                                             // A prefetch may run past the end of an array.
                                             .prefetch = reinterpret_cast<const char*>(bias.data()),
                                             .prefetch_step = pick(0, 64),
                                             .bias = has_bias ? bias.data() : nullptr,
                                             .residual = residuals[adds],
                                             .activation = activation,
                                             .out = out.out()});
  out.check();
}

// There must be the tiles that the sizes promise, and no others.
void check_shapes(const Kernels& k, const Layout& layout) {
  for (int v = 0; v < kMostTileVectors; ++v) {
    describe("%ld vectors", v + 1);
    const int64_t width = (v + 1) * k.lanes;
    expect("has rows", 0, layout.tiles.rows[v] > 0,
           layout.eighths < 8 ? width == k.panel_width : width <= k.panel_width);
    for (int r = 0; r < kMostTileRows; ++r) {
      expect("has tile", r, layout.tiles.run[r][v] != nullptr, r < layout.tiles.rows[v]);
    }
  }
}

void check_tiles(const Kernels& k, const Layout& layout) {
  check_shapes(k, layout);
  for (const int64_t columns : edge_lengths(k)) {
    if (columns > k.panel_width) break;
    const auto check_with = [&](int64_t vectors) {
      for (int64_t height = 1; height <= layout.tiles.rows[vectors - 1]; ++height) {
        for (const Activation a : kActivations)
          check_one_tile(k, layout, {height, columns}, vectors, a);
      }
    };
    // Weights that are widened, by their own tiles or for those of int8, have only the widest
    // panels.
    if (layout.eighths < 8 || &layout.tiles == &k.int8) check_with(k.panel_width / k.lanes);
    if (layout.eighths == 8) check_with(pieces(columns, k.lanes));
  }
}

}  // namespace

void check_float32_tiles(const Kernels& k) {
  const auto weight = [](const Kernels&, const Word* panel, int64_t width, int64_t column,
                         int64_t i) -> double { return panel[i * width + column]; };
  check_tiles(k, {k.float32, Numbers::kFloat32, 1, 8, fill_floats, weight});
}

void check_bfloat16_tiles(const Kernels& k) {
  const auto weight = [](const Kernels&, const Word* panel, int64_t width, int64_t column,
                         int64_t i) -> double {
    return bfloat16_value(half_at(panel + i / 2 * width + column, i % 2));
  };
  check_tiles(k, {k.bfloat16, Numbers::kBFloat16, 1, 8, fill_halves, weight});
}

void check_int8_tiles(const Kernels& k) {
  check_tiles(k, {k.int8, Numbers::kInt8, k.int8.side, 8, fill_bytes, level_at<int8_level>});
}

void check_bfloat16_halves_tiles(const Kernels& k) {
  check_tiles(
      k, {k.bfloat16_halves, Numbers::kFloat32, 1, 4, fill_halves, lone_half_at<bfloat16_value>});
}

void check_float16_halves_tiles(const Kernels& k) {
  check_tiles(
      k, {k.float16_halves, Numbers::kFloat32, 1, 4, fill_halves, lone_half_at<float16_value>});
}

void check_five_bit_tiles(const Kernels& k) {
  check_tiles(
      k, {k.five_bits, Numbers::kInt8, kBlockValues / 4, 5, fill_bytes, level_at<five_bit_level>});
}

}  // namespace ndt::kernel
