// Checks the loops that write attention's pages and multiply by them.

#include "checks.h"
#include "tester.h"

namespace ndt::kernel {
namespace {

// The numbers of a page, by how many lie in a word.
struct PageNumbers {
  PageNumbers(const Kernels& k, int in_word)
      : loops(in_word == 1   ? k.float32_pages
              : in_word == 2 ? k.int16_pages
                             : k.int8_pages),
        in_word(in_word),
        depth(kPageTokens / in_word),
        highest_share(in_word == 2 ? 8191 : k.highest_level),
        highest_value(in_word == 2 ? 4095 : 127) {}

  const PageKernels& loops;
  const int in_word, depth, highest_share, highest_value;
};

double number_in(const Word* word, int in_word, int part, bool is_share = false) {
  if (in_word == 1) return *word;
  int16_t shorts[2];
  int8_t bytes[4];
  std::memcpy(shorts, word, sizeof shorts);
  std::memcpy(bytes, word, sizeof bytes);
  if (in_word == 2) return shorts[part];
  return is_share ? static_cast<uint8_t>(bytes[part]) : bytes[part];
}

// Fills words with levels from `low` to `high`, or with floats.
void fill_words(std::span<float> words, int in_word, int low, int high) {
  for (float& word : words) {
    uint32_t bits = 0;
    for (int part = 0, size = 32 / in_word; in_word > 1 && part < in_word; ++part) {
      bits |= (pick(low, high) & ((1U << size) - 1)) << part * size;
    }
    std::memcpy(&word, &bits, sizeof bits);
    if (in_word == 1) word = real();
  }
}

// Where a word of a column lies among some panels.
int64_t place_in_panels(const Kernels& k, int64_t columns, int64_t depth, int64_t column,
                        int64_t word) {
  const int64_t first = column - column % k.panel_width;
  return first * depth + word * std::min(k.panel_width, columns - first) + column - first;
}

enum Ending { kPlain, kScaled, kJoined };

struct Levels {
  int in_word, lowest_row, highest_row, lowest_panel, highest_panel;
};

void check_product(const Kernels& k, void (*multiply)(const PageProduct&), Levels levels,
                   Extent extent, int64_t columns, int64_t depth, Ending ending) {
  const int64_t rows = extent.rows, padded = pieces(extent.length, k.lanes) * k.lanes;
  describe("%ld rows of %ld, in %ld columns, depth %ld, ending %ld", rows, extent.length, columns,
           depth, ending);
  const int in_word = levels.in_word;
  const int64_t panel_depth = depth + pick(0, 2), step = depth + pick(0, 2);
  Array<float> left(rows * step - step + depth), panels(columns * panel_depth);
  fill_words(left, in_word, levels.lowest_row, levels.highest_row);
  fill_words(panels, in_word, levels.lowest_panel, levels.highest_panel);
  Grid out({rows, padded}), row_scales(rows), fades(rows), column_scales(padded);
  for (int64_t i = 0; i < rows * padded; ++i) {
    const int64_t r = i / padded, c = i % padded;
    Sum sum;
    for (int64_t j = 0; j < depth * in_word; ++j) {
      const Word* word = &panels[place_in_panels(k, columns, panel_depth, c, j / in_word)];
      sum.add(
          number_in(&left[r * step + j / in_word], in_word, j % in_word, levels.lowest_row >= 0) *
          number_in(word, in_word, j % in_word));
    }
    if (in_word > 1) sum = {static_cast<float>(sum.value), 0};  // Integers are exact.
    const float product = sum.value, row_scale = row_scales[r];
    if (ending == kScaled) sum.value = product * (static_cast<float>(column_scales[c]) * row_scale);
    if (ending == kJoined) {
      sum = {std::fmaf(product, row_scale, out(r, c) * fades[r]),
             in_word > 1 ? 0 : 2 * sum.size + 4};
    }
    out.want(r, c, sum);
  }
  multiply({{left.data(), step},
            extent,
            depth,
            panels.data(),
            columns,
            panel_depth,
            pick(0, 1) ? panels.data() : nullptr,
            out.out(),
            ending == kPlain ? nullptr : row_scales.data(),
            ending == kJoined ? fades.data() : nullptr,
            ending == kScaled ? column_scales.data() : nullptr});
  out.check();
}

// Gives each row of a grid another size. One may be zeros, and one may get a number that is not
// finite.
void vary_rows(Grid& grid, Extent extent) {
  for (int64_t r = 0; r < extent.rows; ++r) {
    const double factor = pick(0, 5) ? std::ldexp(1, pick(-70, 120)) : 0;
    for (int64_t c = 0; c < extent.length; ++c) grid.set(r, c, grid(r, c) * factor);
  }
  if (pick(0, 1)) spoil(grid, extent);
}

}  // namespace

void check_to_shorts(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    const int64_t rows = pick(1, 10), words = pieces(n, 2), step = pieces(words, k.lanes) * k.lanes;
    describe("%ld rows of %ld", rows, n);
    Grid in({rows, n});
    vary_rows(in, {rows, n});
    Array<float> out(rows * step), scales(rows);
    k.to_shorts(in.in(), {rows, n}, {out.data(), step}, scales.data());
    for (int64_t r = 0; r < rows; ++r) {
      double squares = 0;
      for (int64_t c = 0; c < n; ++c) squares += in(r, c) * in(r, c);
      const double scale = std::isfinite(squares) ? std::sqrt(squares) / kShortsLength : NAN;
      expect("scale", r, scales[r], scale, 1e-6 * scale);
      for (int64_t c = 0; !std::isnan(scale) && c < 2 * words; ++c) {
        expect("level", r * n + c, number_in(&out[r * step + c % words], 2, c / words),
               c < n && scale > 0 ? in(r, c) / scale : 0, 0.5 + 1e-6 * kShortsLength);
      }
    }
  }
}

template <int InWord>
void PageChecks<InWord>::multiply_keys(const Kernels& k) {
  const auto multiply = PageNumbers(k, InWord).loops.multiply_keys;
  const Levels levels = {std::min(InWord, 2), -3000, 3000, -3000, 3000};
  for (int64_t rows = 1; rows <= 14; ++rows) {
    for (const int64_t n : edge_lengths(k, kPageTokens / k.lanes)) {
      check_product(k, multiply, levels, {rows, std::min(n, kPageTokens)}, kPageTokens, pick(1, 20),
                    InWord > 1 ? kScaled : kPlain);
    }
  }
}

template <int InWord>
void PageChecks<InWord>::multiply_values(const Kernels& k) {
  const PageNumbers numbers(k, InWord);
  const auto multiply = numbers.loops.multiply_values;
  const int share = numbers.highest_share, value = numbers.highest_value;
  for (int64_t rows = 1; rows <= 14; ++rows) {
    for (int64_t n = k.lanes; n <= 2 * k.panel_width; n += k.lanes) {
      for (const Ending ending : {kPlain, kJoined}) {
        check_product(k, multiply, {InWord, 0, share, -value, value}, {rows, n}, n,
                      pick(1, numbers.depth), ending);
      }
    }
  }
  for (const int extreme : {value, -value}) {
    check_product(k, multiply, {InWord, share, share, extreme, extreme}, {1, k.lanes}, k.lanes,
                  numbers.depth, kPlain);
  }
}

template <int InWord>
void PageChecks<InWord>::put_values(const Kernels& k) {
  const PageNumbers numbers(k, InWord);
  for (const int64_t n : edge_lengths(k)) {
    describe("values of %ld", n);
    const int64_t columns = pieces(n, k.lanes) * k.lanes;
    Grid in({kPageTokens, n});
    vary_rows(in, {kPageTokens, n});
    Array<float> panels(columns * numbers.depth), scales(kPageTokens);
    fill_words(panels, 4, 0, 255);
    for (int64_t place = 0, count; place < kPageTokens; place += count) {
      count = std::min<int64_t>(pick(1, 11), kPageTokens - place);
      numbers.loops.put_values({in.data() + place * in.step, in.step}, {count, n}, place,
                               panels.data(), scales.data());
    }
    for (int64_t r = 0; r < kPageTokens; ++r) {
      double peak = 0, poison = 0;
      for (int64_t c = 0; c < n; ++c) {
        peak = std::max(peak, std::abs(in(r, c)));
        poison += in(r, c) * 0;
      }
      if (InWord > 1) expect("scale", r, scales[r] + scales[r] * 0, peak + poison);
      const double factor = InWord > 1 && peak > 0 ? numbers.highest_value / peak : 1;
      for (int64_t c = 0; (InWord == 1 || poison == 0) && c < columns; ++c) {
        const Word* word =
            &panels[place_in_panels(k, columns, numbers.depth, c, r % numbers.depth)];
        expect("value", r * columns + c, number_in(word, InWord, r / numbers.depth),
               c < n ? in(r, c) * factor : 0, InWord > 1 ? 0.501 : 0);
      }
    }
  }
}

template <int InWord>
void PageChecks<InWord>::share(const Kernels& k) {
  const PageNumbers numbers(k, InWord);
  // Rounding the exponent costs up to 80 times a float's precision.
  const double error = InWord == 1 ? 1e-5 : 0.0018;
  for (int64_t n = 1; n <= kPageTokens; ++n) {
    const int64_t rows = pick(1, 10), padded = pieces(n, k.lanes) * k.lanes;
    describe("%ld rows of %ld", rows, n);
    Array<float> scores(rows * kPageTokens), scales(n), most(rows), sum(rows), step(rows);
    for (float& scale : scales) scale = pick(0, 9) ? std::ldexp(3 + real(), pick(-3, 3)) : 0;
    std::fill(scores.begin(), scores.end(), NAN);
    std::vector<double> powers;
    for (int64_t r = 0; r < rows; ++r) {
      float* const row = &scores[r * kPageTokens];
      const int hides = pick(0, 4);  // out of 4
      const float spread = pick(0, 1) ? 2 : 50;
      for (int64_t c = 0; c < padded; ++c)
        row[c] = c >= n || pick(1, 4) <= hides ? -INFINITY : real(spread);
      most[r] = std::max(kLowestScore, *std::max_element(row, row + n));
      if (pick(0, 9) == 0) row[pick(0, n - 1)] = NAN;
      for (int64_t c = 0; c < kPageTokens; ++c)
        powers.push_back(c < n ? std::exp(0.0 + row[c] - most[r]) : 0);
    }
    numbers.loops.share({scores.data(), kPageTokens}, {rows, n}, scales.data(),
                        {most.data(), sum.data(), step.data()});
    for (int64_t r = 0; r < rows; ++r) {
      const double* const power = &powers[r * kPageTokens];
      double total = 0, peak = 0;
      for (int64_t c = 0; c < n; ++c) {
        total += power[c];
        peak = std::max(peak, power[c] * scales[c]);
      }
      expect("sum", r, sum[r], total, error * total);
      if (std::isnan(total)) continue;
      constexpr double kVanishes = 1e-17;
      const double unit = InWord == 1 ? 1 : step[r] * numbers.highest_value;
      if (InWord == 1) expect("step", r, step[r], 1);
      if (InWord > 1)
        expect("peak", r, unit * numbers.highest_share, peak, error * peak + kVanishes);
      for (int64_t c = 0; c < kPageTokens; ++c) {
        if (c % numbers.depth >= n) continue;  // No product reads this word.
        const Word* word = &scores[r * kPageTokens + c % numbers.depth];
        const double want = InWord == 1 || c >= n ? power[c] : power[c] * scales[c];
        const double slack = error * want + (InWord == 1 ? 0 : 0.501 * unit) + kVanishes;
        expect("share", r * kPageTokens + c,
               number_in(word, InWord, c / numbers.depth, true) * unit, want,
               want == 0 ? 0 : slack);
      }
    }
  }
}

template struct PageChecks<1>;
template struct PageChecks<2>;
template struct PageChecks<4>;

}  // namespace ndt::kernel
