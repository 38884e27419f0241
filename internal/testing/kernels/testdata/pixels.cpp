// Checks the rounding of a convolution's pixels, and the tiles that multiply them.

#include "activations.h"
#include "checks.h"
#include "weights.h"

namespace ndt::kernel {
namespace {

int middle_level(const Kernels& k) { return (k.lowest_level + k.highest_level + 1) / 2; }

// How many steps from the middle one a level is.
int steps_at(const Kernels& k, const Word* pixel, int64_t i) {
  const uint8_t level = reinterpret_cast<const uint8_t*>(pixel)[i];
  return (k.lowest_level < 0 ? static_cast<int8_t>(level) : level) - middle_level(k);
}

std::vector<double> mixed(const Grid& in, int64_t row, int64_t channels, const Grid& gains) {
  std::vector<double> out(pieces(channels, kMixedChannels) * kMixedChannels);
  for (uint64_t i = 0; i < out.size(); ++i) {
    for (int64_t j = i & -kMixedChannels, end = j + kMixedChannels; j < std::min(end, channels);
         ++j) {
      const bool negates = std::popcount(i & j & (kMixedChannels - 1)) % 2;
      out[i] += (negates ? -1 : 1) * in(row, j) * gains[j];
    }
  }
  return out;
}

void check_pixel(const Kernels& k, const Word* pixel, const std::vector<double>& want) {
  const double scale = pixel[want.size() / 4];
  if (std::ranges::any_of(want, [](double x) { return !std::isfinite(x); })) {
    return expect("scale", 0, scale, NAN);
  }
  double most = 0;
  for (const double value : want) most = std::max(most, std::abs(value));
  const double finest = most / (k.highest_level - middle_level(k));
  expect("scale", 0, scale, finest, 1e-5 * finest + 1e-30);
  for (size_t i = 0; i < want.size(); ++i) {
    expect("value", i, steps_at(k, pixel, i) * scale, want[i], 0.501 * finest);
  }
}

void check_one_tile(const Kernels& k, Extent extent, Activation activation) {
  const auto [height, columns] = extent;
  const int64_t vectors = pieces(columns, k.lanes), width = vectors * k.lanes;
  const int64_t side = k.by_pixels.side, words = 4 * pick(1, 3), length = words + side;
  const int64_t run_count = pick(1, 4), row_words = run_count * (length + 1);
  describe("%ld rows, %ld columns, %ld runs of %ld words, activation %ld", height, columns,
           run_count, words, activation.kind);

  // The runs skip some of the rows, and meet the panel from its end.
  Array<Run> runs(run_count);
  for (int64_t i = 0; i < run_count; ++i)
    runs[i] = {1 + i * (length + 1), (run_count - 1 - i) * length};
  Array<float> pixels(height * row_words), panel(run_count * length * width);
  fill_with_levels(pixels, k.lowest_level, k.highest_level);
  fill_with_levels(panel, -127, 127);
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
      for (int64_t i = 0; i < 4 * words; ++i) {
        const int weight = int8_level(k, panel.data(), width, c, 4 * run.depth + i);
        total += weight;
        for (int64_t r = 0; r < height; ++r)
          whole[r] += weight * steps_at(k, rows[r] + run.offset, i);
      }
      panel[(run.depth + words) * width + c] = std::bit_cast<float>(-total);
      for (int64_t r = 0; r < height; ++r) {
        sums[r].add(whole[r] * rows[r][run.offset + words] * scales[c]);
      }
    }
    for (int64_t r = 0; r < height; ++r) {
      sums[r].add(bias[c]);
      sums[r].add(residual(r, c));
      out.want(r, c, activated(activation, sums[r]));
    }
  }
  k.by_pixels.run[height - 1][vectors - 1]({.rows = rows.data(),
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
                                            .start = {bias.data(), 0},
                                            .residual = residual.in(),
                                            .activation = activation,
                                            .out = out.out()});
  out.check();
}

}  // namespace

void check_round_pixels(const Kernels& k) {
  std::vector<int64_t> lengths = edge_lengths(k);
  lengths.insert(lengths.end(), {1500, 4097, kMostPixelChannels});
  for (const int64_t channels : lengths) {
    for (const int64_t count : {int64_t{1}, k.lanes - 1, k.lanes, 2 * k.lanes + 1}) {
      if (channels > 1500 && count >= k.lanes) continue;
      describe("%ld pixels of %ld channels", count, channels);
      Grid in({count, channels});
      // Pixels of very different sizes, and one of zeros.
      for (int64_t r = 1; r < count; ++r) {
        const float size = r == 1 ? 0 : std::pow(10.F, pick(-20, 30));
        for (int64_t c = 0; c < channels; ++c) in.set(r, c, in(r, c) * size);
      }
      if (pick(0, 1)) spoil(in, {count, channels});
      const int64_t padded = pieces(channels, kMixedChannels) * kMixedChannels,
                    step = padded / 4 + 1;
      const Grid gains(padded);
      Array<float> out(count * step);
      k.round_pixels(in.in(), {count, channels}, gains.data(), {out.data(), step});
      for (int64_t r = 0; r < count; ++r)
        check_pixel(k, &out[r * step], mixed(in, r, channels, gains));
    }
  }
}

void check_pixel_tiles(const Kernels& k) {
  for (const int64_t columns : edge_lengths(k)) {
    if (columns > k.panel_width) break;
    for (int64_t height = 1; height <= k.by_pixels.rows[pieces(columns, k.lanes) - 1]; ++height) {
      for (const Activation activation : kActivations)
        check_one_tile(k, {height, columns}, activation);
    }
  }
}

}  // namespace ndt::kernel
