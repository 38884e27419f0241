// Checks the rounding of a convolution's pixels, and the tiles that multiply them.

#include "activations.h"
#include "checks.h"
#include "weights.h"

namespace ndt::kernel {
namespace {

// One size of levels.
struct Levels {
  int64_t bytes, lowest, highest;
  const Tiles& tiles;
  RoundPixels round;

  int64_t middle() const { return (lowest + highest + 1) / 2; }
  // How many steps from the middle one a level is.
  int steps_at(const Word* pixel, int64_t i) const {
    if (bytes == 2) return reinterpret_cast<const int16_t*>(pixel)[i];
    const uint8_t level = reinterpret_cast<const uint8_t*>(pixel)[i];
    return (lowest < 0 ? static_cast<int8_t>(level) : level) - middle();
  }
};

Levels bytes_of(const Kernels& k) {
  return {1, k.lowest_level, k.highest_level, k.pixels8, k.to_pixels8};
}
Levels shorts_of(const Kernels& k) {
  return {2, -kHighestShortLevel, kHighestShortLevel, k.pixels16, k.to_pixels16};
}

void fill_with_shorts(std::span<float> words, int most) {
  for (int16_t& level : std::span(reinterpret_cast<int16_t*>(words.data()), 2 * words.size())) {
    level = static_cast<int16_t>(std::clamp(pick(-2 * most, 2 * most), -most, most));
  }
}

// Returns what a pixel's levels stand for, in their order.
std::vector<double> arranged(const Levels& levels, std::vector<double> channels) {
  channels.resize(pieces(std::ssize(channels), kPixelUnit) * kPixelUnit);
  const size_t count = channels.size(), in_word = 4 / levels.bytes, span = in_word * kMixedChannels;
  std::vector<double> placed = channels, mixed(count);
  for (size_t i = 0; i < count / span * span; ++i) {
    placed[i] = channels[i / span * span + i % span / in_word + i % in_word * kMixedChannels];
  }
  if (levels.bytes == 2) return placed;
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = i & -kMixedChannels, end = j + kMixedChannels; j < std::min(end, count); ++j) {
      mixed[i] += (std::popcount(i & j & (kMixedChannels - 1)) % 2 ? -1 : 1) * placed[j];
    }
  }
  return mixed;
}

void check_pixel(const Levels& levels, const Word* pixel, const std::vector<double>& want) {
  const double scale = pixel[want.size() * levels.bytes / 4];
  if (std::ranges::any_of(want, [](double x) { return !std::isfinite(x); })) {
    return expect("scale", 0, scale, NAN);
  }
  double most = 0;
  for (const double value : want) most = std::max(most, std::abs(value));
  const double finest = most / (levels.highest - levels.middle());
  expect("scale", 0, scale, finest, 1e-5 * finest + 1e-30);
  for (size_t i = 0; i < want.size(); ++i) {
    expect("value", i, levels.steps_at(pixel, i) * scale, want[i], 0.5 * finest + 1e-6 * most);
  }
}

void check_rounding(const Kernels& k, const Levels& levels) {
  enum { kPlain, kScaled, kRectified };
  std::vector<int64_t> lengths = edge_lengths(k);
  lengths.insert(lengths.end(), {24, 56, 57, 64, 88, 121, 1500, 4097, kMostPixelChannels});
  for (const int64_t channels : lengths) {
    for (const int64_t count : {int64_t{1}, k.lanes - 1, k.lanes, 2 * k.lanes + 1}) {
      if (channels > 1500 && count >= k.lanes) continue;
      const int prelude = pick(kPlain, kRectified);
      describe("%ld pixels of %ld channels, prelude %ld", count, channels, prelude);
      Grid in({count, channels});
      // Pixels of very different sizes, and one of zeros.
      for (int64_t r = 1; r < count; ++r) {
        const float size = r == 1 ? 0 : std::pow(10.F, pick(-20, 30));
        for (int64_t c = 0; c < channels; ++c) in.set(r, c, in(r, c) * size);
      }
      if (pick(0, 1)) spoil(in, {count, channels});
      const Grid last(pieces(channels, kMixedChannels) * kMixedChannels), first(channels),
          shift(channels);
      const Gains gains[] = {{last.data()},
                             {last.data(), first.data(), nullptr, -INFINITY},
                             {last.data(), first.data(), shift.data(), 0}};
      const int64_t step = pieces(channels, kPixelUnit) * kPixelUnit * levels.bytes / 4 + 1;
      Array<float> out(count * step);
      levels.round(in.in(), {count, channels}, gains[prelude], {out.data(), step});
      for (int64_t r = 0; r < count; ++r) {
        std::vector<double> values(channels);
        for (int64_t c = 0; c < channels; ++c) {
          const double x = in(r, c) * (prelude == kPlain ? 1 : first[c]);
          values[c] = (prelude == kRectified ? std::max(x + shift[c], 0.0) : x) * last[c];
        }
        check_pixel(levels, &out[r * step], arranged(levels, values));
      }
    }
  }
}

void check_one_tile(const Kernels& k, const Levels& levels, Extent extent, Activation activation) {
  const auto [height, columns] = extent;
  const int64_t vectors = pieces(columns, k.lanes), width = vectors * k.lanes;
  const int64_t side = levels.tiles.side, words = 2 * pick(1, 6), length = words + side;
  const int64_t run_count = pick(1, 4), row_words = run_count * (length + 1);
  const bool has_bias = pick(0, 1), adds = pick(0, 1);
  describe("%ld rows, %ld columns, %ld runs of %ld words, activation %ld, bias %ld, residual %ld",
           height, columns, run_count, words, activation.kind, has_bias, adds);

  // The runs skip some of the rows, and meet the panel from its end.
  Array<Run> runs(run_count);
  for (int64_t i = 0; i < run_count; ++i)
    runs[i] = {1 + i * (length + 1), (run_count - 1 - i) * length};
  Array<float> pixels(height * row_words), panel(run_count * length * width);
  if (levels.bytes == 1) {
    fill_with_levels(pixels, levels.lowest, levels.highest);
    fill_with_levels(panel, -127, 127);
  } else {
    fill_with_shorts(pixels, levels.highest);
    fill_with_shorts(panel, std::min<int>(INT16_MAX, INT32_MAX / levels.highest / (2 * words)));
  }
  Array<const float*> rows(height);
  for (int64_t r = 0; r < height; ++r) {
    float* const row = &pixels[(height - 1 - r) * row_words];
    for (const Run& run : runs) row[run.offset + words] = pick(0, 30) ? real(1e-4F) : NAN;
    rows[r] = row;
  }
  const Grid scales(width), bias(columns), residual(extent);
  Grid out(extent);
  for (int64_t c = 0; c < columns; ++c) {
    std::vector<Sum> sums(height);
    for (const Run& run : runs) {
      int32_t total = 0;
      std::vector<double> whole(height);
      for (int64_t i = 0; i < 4 / levels.bytes * words; ++i) {
        const int weight =
            levels.bytes == 1
                ? int8_level(k, panel.data(), width, c, 4 * run.depth + i)
                : reinterpret_cast<int16_t*>(&panel[(run.depth + i / 2) * width + c])[i % 2];
        total += weight;
        for (int64_t r = 0; r < height; ++r)
          whole[r] += weight * levels.steps_at(rows[r] + run.offset, i);
      }
      panel[(run.depth + words) * width + c] = std::bit_cast<float>(-total);
      for (int64_t r = 0; r < height; ++r) {
        sums[r].add(whole[r] * rows[r][run.offset + words] * scales[c]);
      }
    }
    for (int64_t r = 0; r < height; ++r) {
      if (has_bias) sums[r].add(bias[c]);
      if (adds) sums[r].add(residual(r, c));
      out.want(r, c, activated(activation, sums[r]));
    }
  }
  levels.tiles.run[height - 1][vectors - 1]({.rows = rows.data(),
                                             .runs = runs.data(),
                                             .run_count = run_count,
                                             .run_length = length,
                                             .panel = panel.data(),
                                             .columns = columns,
                                             .steps = nullptr,
                                             .scales = scales.data(),
                                             .totals = nullptr,
                                             .prefetch = reinterpret_cast<const char*>(bias.data()),
                                             .prefetch_step = pick(0, 64),
                                             .bias = has_bias ? bias.data() : nullptr,
                                             .residual = adds ? residual.in() : In{},
                                             .activation = activation,
                                             .out = out.out()});
  out.check();
}

void check_tiles(const Kernels& k, const Levels& levels) {
  for (const int64_t columns : edge_lengths(k)) {
    if (columns > k.panel_width) break;
    for (int64_t height = 1; height <= levels.tiles.rows[pieces(columns, k.lanes) - 1]; ++height) {
      for (const Activation activation : kActivations) {
        for (int round = 0; round < 3; ++round)
          check_one_tile(k, levels, {height, columns}, activation);
      }
    }
  }
}

}  // namespace

void check_to_pixels8(const Kernels& k) { check_rounding(k, bytes_of(k)); }
void check_to_pixels16(const Kernels& k) { check_rounding(k, shorts_of(k)); }
void check_pixel8_tiles(const Kernels& k) { check_tiles(k, bytes_of(k)); }
void check_pixel16_tiles(const Kernels& k) { check_tiles(k, shorts_of(k)); }

}  // namespace ndt::kernel
