// Compares each kernel of each variant with a scalar reference, over the sizes at which its loops
// change course.
//
//   tester         prints each check's name, and whether this CPU can run it
//   tester NAME    runs that check

#include "tester.h"

#include <bit>
#include <cstring>

#include "cgo/kernels/table.h"

using namespace ndt::kernel;

namespace {

constexpr Activation kActivations[] = {{Activation::kNone}, {Activation::kClamp, -0.5F, 1.5F},
                                       {Activation::kGelu}, {Activation::kGeluTanh},
                                       {Activation::kSilu}, {Activation::kHardSwish}};
constexpr float kNotFinite[] = {NAN, INFINITY, -INFINITY};

double activated(Activation a, double x) {
  switch (a.kind) {
    case Activation::kNone:
      return x;
    case Activation::kClamp:
      return std::clamp<double>(x, a.low, a.high);
    case Activation::kGelu:
      return x * std::erfc(-x / std::sqrt(2)) / 2;
    case Activation::kGeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kHardSwish:
      return x * std::clamp<double>(x + 3, 0, 6) / 6;
  }
  std::abort();
}

Sum finish(Sum sum, const float* residual, int64_t at, Activation activation) {
  if (residual) sum.add(residual[at]);
  return {activated(activation, sum.value), sum.size};
}

// One below, at and one above each whole number of vectors, up to eight.
std::vector<int64_t> edge_lengths(const Kernels& k) {
  std::vector<int64_t> lengths = {1, 2, 3};
  for (int64_t n = k.lanes; n <= 8 * k.lanes; n += k.lanes) {
    for (const int64_t length : {n - 1, n, n + 1}) lengths.push_back(length);
  }
  return lengths;
}

// Fills words with random values of a precision, and returns the values.
std::vector<double> fill_words(Array<float>& words, Precision precision, int low, int high) {
  std::vector<double> values(words.size() * values_per_word(precision));
  auto* bytes = reinterpret_cast<uint8_t*>(words.data());
  for (size_t i = 0; i < values.size(); ++i) {
    if (precision == Precision::kFloat32) {
      values[i] = words[i] = real();
    } else if (precision == Precision::kBFloat16) {
      const uint16_t half = std::bit_cast<uint32_t>(real()) >> 16;
      std::memcpy(bytes + 2 * i, &half, 2);
      values[i] = std::bit_cast<float>(uint32_t{half} << 16);
    } else {  // The extremes come often, since they are what overflows.
      const int level = std::clamp(pick(2 * low - high, 2 * high - low), low, high);
      values[i] = level;
      bytes[i] = static_cast<uint8_t>(level);
    }
  }
  return values;
}

void check_one_tile(const Kernels& k, Precision precision, int64_t height, int64_t columns,
                    Activation activation) {
  const int64_t vectors = (columns + k.lanes - 1) / k.lanes, width = vectors * k.lanes;
  const int64_t runs = pick(1, 3), length = pick(0, 1) ? pick(1, 2) : pick(3, 17);
  const int64_t stride = columns + pick(0, 2), per_word = values_per_word(precision);
  const bool resumes = pick(0, 1), adds = pick(0, 1), quantized = precision == Precision::kInt8;
  describe("%ld rows, %ld columns, %ld runs of %ld, activation %ld, resumes %ld, residual %ld",
           height, columns, runs, length, activation.kind, resumes, adds);

  const int64_t offsets[] = {0, length + 1, 2 * length + 3}, row_words = offsets[runs - 1] + length;
  const int largest = k.largest_uint8;
  Array<float> left(height * row_words), weights(runs * length * width);
  const auto a = fill_words(left, precision, 0, largest),
             b = fill_words(weights, precision, -127, 127);
  const Random bias(columns), scales(width, 0.01F), residual((height - 1) * stride + columns);
  Output out(residual.size());
  Array<int32_t> sums(width);
  for (size_t i = 0; quantized && i < b.size(); ++i) sums[i / per_word % width] += b[i];

  const Word* rows[kMostTileRows];
  std::vector<Quantization> levels;
  for (int64_t r = 0; r < height; ++r) {
    rows[r] = &left[r * row_words];
    levels.push_back({real(0.01F), pick(0, largest)});
    for (int64_t c = 0; c < columns; ++c) {
      Sum sum;
      for (int64_t d = 0; d < runs * length; ++d) {
        const double* x = &a[(r * row_words + offsets[d / length] + d % length) * per_word];
        const double* w = &b[(d * width + c) * per_word];
        for (int64_t i = 0; i < per_word; ++i) {
          sum.add(quantized ? (x[i] - levels[r].zero) * levels[r].scale * w[i] * scales[c]
                            : x[i] * w[i]);
        }
      }
      const int64_t at = r * stride + c;
      sum.add(resumes ? out[at] : bias[c]);
      out.want[at] = finish(sum, adds ? residual.data() : nullptr, at, activation);
    }
  }
  k.tile[static_cast<int>(precision)][height - 1][vectors - 1](
      {.rows = rows,
       .offsets = offsets,
       .runs = runs,
       .run_length = length,
       .weights = weights.data(),
       .columns = columns,
       .prefetch = nullptr,
       .prefetch_step = 0,
       .start = resumes ? out.data() : bias.data(),
       .start_stride = resumes ? stride : 0,
       .residual = adds ? residual.data() : nullptr,
       .activation = activation,
       .out = out.data(),
       .out_stride = stride,
       .row_quantization = levels.data(),
       .column_scales = scales.data(),
       .column_sums = sums.data()});
  out.check();
}

void check_tile(const Kernels& k, Precision precision) {
  for (int64_t height = 1; height <= k.tile_rows; ++height) {
    for (const int64_t columns : edge_lengths(k)) {
      if (columns > k.panel_width) break;
      for (const Activation a : kActivations) check_one_tile(k, precision, height, columns, a);
    }
  }
}

void check_to_bfloat16(const Kernels& k, Precision) {
  // Two ties, which round to even in opposite directions, and a number that rounds to infinity.
  constexpr float kSpecial[] = {0x1.01p0F, 0x1.03p0F, 0x1.fffffep127F, 0, NAN, -INFINITY};
  for (const int64_t n : edge_lengths(k)) {
    for (const float special : kSpecial) {
      describe("length %ld", n);
      Random in(n);
      in[pick(0, n - 1)] = special;
      Array<uint16_t> out(n);
      k.to_bfloat16(in.data(), n, out.data());
      for (int64_t i = 0; i < n; ++i) {
        const auto bits = std::bit_cast<uint32_t>(in[i]);
        expect("out", i, std::bit_cast<float>(uint32_t{out[i]} << 16),
               std::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000));
      }
    }
  }
}

void check_choose_quantization(const Kernels& k, Precision) {
  for (const int64_t n : edge_lengths(k)) {
    for (const int shift : {0, 3, -3}) {  // both signs, positive only, negative only
      describe("length %ld, around %ld", n, shift);
      Random in(n);
      double low = 0, high = 0;
      for (float& x : in) {
        x += shift;
        low = std::min<double>(low, x);
        high = std::max<double>(high, x);
      }
      const Quantization q = k.choose_quantization(in.data(), n);
      const double scale = (high - low) / k.largest_uint8;
      expect("scale", 0, q.scale, scale, 1e-6 * scale);
      expect("zero", 0, q.zero, -low / scale, 0.501);

      std::ranges::fill(in, 0);
      expect("scale of zeros is normal", 0,
             std::isnormal(k.choose_quantization(in.data(), n).scale), true);
      const Quantization zeros = k.choose_quantization(in.data(), n);
      Array<uint8_t> out(n);
      k.to_uint8(in.data(), n, zeros, out.data());
      for (int64_t i = 0; i < n; ++i) expect("zeros", i, (out[i] - zeros.zero) * zeros.scale, 0);
      for (const float bad : kNotFinite) {
        in[n - 1] = bad;
        expect("scale of a row that is not finite", 0, k.choose_quantization(in.data(), n).scale,
               NAN);
      }
    }
  }
}

void check_to_uint8(const Kernels& k, Precision) {
  for (const int64_t n : edge_lengths(k)) {
    describe("length %ld", n);
    const Random in(n);
    const Quantization q = {0.01F, pick(0, k.largest_uint8)};
    Array<uint8_t> out(n);
    k.to_uint8(in.data(), n, q, out.data());
    for (int64_t i = 0; i < n; ++i) {
      expect("out", i, out[i], std::clamp<double>(in[i] / q.scale + q.zero, 0, k.largest_uint8),
             0.501);
    }
  }
}

void check_softmax(const Kernels& k, Precision) {
  enum { kUnmasked, kFarBelowZero, kSomeHidden, kAllHidden, kWithNaN, kCases };
  for (const int64_t n : edge_lengths(k)) {
    for (int which = 0; which < kCases; ++which) {
      describe("length %ld, case %ld", n, which);
      Output row(n);
      Random mask(n);
      for (float& m : mask) {
        if (which == kUnmasked) m = 0;
        if (which == kFarBelowZero) m -= 200;
        if (which == kAllHidden || (which == kSomeHidden && pick(0, 1))) m = -INFINITY;
      }
      if (which == kWithNaN) row[n - 1] = NAN;
      // Doubling is exact, so a score is rounded just once, as here.
      const auto power = [&](int64_t i) { return std::exp(double{row[i] * 2 + mask[i]}); };
      double total = 0;
      for (int64_t i = 0; i < n; ++i) total += power(i);
      for (int64_t i = 0; i < n; ++i) {
        const double share = total == 0 ? 0 : power(i) / total;
        row.want[i] = {share, 2 * share};
      }
      k.softmax(row.data(), n, 2, which == kUnmasked ? nullptr : mask.data());
      row.check();
    }
  }
}

// A window of up to 3 x 3 pixels, which may be empty or dilated, at the end of an image.
struct Patch {
  explicit Patch(int64_t channels)
      : window{nullptr, pick(0, 3), pick(0, 3), 7 * channels, pick(1, 2) * channels},
        pixels(at(std::max<int64_t>(window.height - 1, 0), std::max<int64_t>(window.width - 1, 0)) +
               channels) {
    window.first = pixels.data();
  }
  int64_t at(int64_t y, int64_t x) const { return y * window.line_step + x * window.pixel_step; }
  Window window;
  Random pixels;
};

void check_max_pool(const Kernels& k, Precision) {
  for (const int64_t n : edge_lengths(k)) {
    for (int round = 0; round < 6; ++round) {
      Patch p(n);
      describe("%ld channels, window %ld x %ld", n, p.window.height, p.window.width);
      p.pixels[pick(0, n - 1)] = p.pixels.back() = kNotFinite[round % 3];
      Output out(n);
      for (int64_t c = 0; c < n; ++c) {
        double most = -INFINITY;
        for (int64_t y = 0; y < p.window.height; ++y) {
          for (int64_t x = 0; x < p.window.width; ++x) {
            const float value = p.pixels[p.at(y, x) + c];
            if (value > most || std::isnan(value)) most = value;
          }
        }
        out.want[c] = {most, 0};
      }
      k.max_pool(p.window, n, out.data());
      out.check();
    }
  }
}

void check_depthwise(const Kernels& k, Precision) {
  for (const int64_t n : edge_lengths(k)) {
    for (const Activation activation : kActivations) {
      const Patch p(n);
      describe("%ld channels, window %ld x %ld, activation %ld", n, p.window.height, p.window.width,
               activation.kind);
      const Random weights(9 * n), bias(n), added(n);
      const float* residual = pick(0, 1) ? added.data() : nullptr;
      Output out(n);
      for (int64_t c = 0; c < n; ++c) {
        Sum sum;
        sum.add(bias[c]);
        for (int64_t y = 0; y < p.window.height; ++y) {
          for (int64_t x = 0; x < p.window.width; ++x) {
            sum.add(double{p.pixels[p.at(y, x) + c]} * weights[(3 * y + x) * n + c]);
          }
        }
        out.want[c] = finish(sum, residual, c, activation);
      }
      k.depthwise(p.window, n, weights.data(), 3 * n, bias.data(), residual, activation,
                  out.data());
      out.check();
    }
  }
}

// Element (y, x) of M D M', where D is 4 x 4 values that lie `step` apart.
Sum transform(const int m[][4], int y, int x, const float* d, int64_t step) {
  Sum sum;
  for (int i = 0; i < 16; ++i) sum.add(m[y][i / 4] * m[x][i % 4] * d[i * step]);
  return sum;
}

void check_winograd_input(const Kernels& k, Precision) {
  constexpr int kMatrix[][4] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
  for (const int64_t n : edge_lengths(k)) {
    describe("%ld channels", n);
    const int64_t step = n + 2;
    const Random image(16 * n);
    Output terms(15 * step + n);
    const float* pixels[16];
    for (int t = 0; t < 16; ++t) {
      pixels[t] = &image[t * n];
      for (int64_t c = 0; c < n; ++c)
        terms.want[t * step + c] = transform(kMatrix, t / 4, t % 4, &image[c], n);
    }
    k.winograd_input(pixels, n, terms.data(), step);
    terms.check();
  }
}

void check_winograd_output(const Kernels& k, Precision) {
  constexpr int kMatrix[][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};
  for (const int64_t n : edge_lengths(k)) {
    for (const Activation activation : kActivations) {
      describe("%ld channels, activation %ld", n, activation.kind);
      const int64_t step = n + 2;
      Random terms(15 * step + n), bias(n), added(3 * step + n);
      const float* residual = pick(0, 1) ? added.data() : nullptr;
      Output out(added.size());
      int64_t offsets[4];
      for (int p = 0; p < 4; ++p) {
        offsets[p] = p == 0 || pick(0, 3) ? p * step : -1;
        for (int64_t c = 0; c < n && offsets[p] >= 0; ++c) {
          Sum sum = transform(kMatrix, p / 2, p % 2, &terms[c], step);
          sum.add(bias[c]);
          out.want[offsets[p] + c] = finish(sum, residual, offsets[p] + c, activation);
        }
      }
      const auto run = [&] {
        return k.winograd_output(terms.data(), step, n, bias.data(), residual, activation,
                                 out.data(), offsets);
      };
      expect("finite", 0, run(), true);
      out.check();
      terms[n - 1] = kNotFinite[pick(0, 2)];
      expect("finite", 1, run(), false);
    }
  }
}

struct Check {
  const char* name;
  Precision precision;
  void (*run)(const Kernels&, Precision);
};

constexpr Check kChecks[] = {
    {"float32/tile", Precision::kFloat32, check_tile},
    {"bf16/tile", Precision::kBFloat16, check_tile},
    {"int8/tile", Precision::kInt8, check_tile},
    {"bf16/to_bfloat16", Precision::kBFloat16, check_to_bfloat16},
    {"int8/choose_quantization", Precision::kInt8, check_choose_quantization},
    {"int8/to_uint8", Precision::kInt8, check_to_uint8},
    {"float32/softmax", Precision::kFloat32, check_softmax},
    {"float32/max_pool", Precision::kFloat32, check_max_pool},
    {"float32/depthwise", Precision::kFloat32, check_depthwise},
    {"float32/winograd_input", Precision::kFloat32, check_winograd_input},
    {"float32/winograd_output", Precision::kFloat32, check_winograd_output},
};

// The tiles come first in the table. Each precision has a check of them, and each pointer after
// them has one check.
static_assert(std::size(kChecks) == kPrecisions + (sizeof(Kernels) - offsetof(Kernels, tile) -
                                                   sizeof(Kernels::tile)) /
                                                      sizeof(void*),
              "every kernel in the table needs a check");

}  // namespace

int main(int argc, char** argv) {
  for (const Variant& variant : variants("")) {
    for (const Check& check : kChecks) {
      if (check.precision != variant.precision) continue;
      const std::string name = std::string(variant.kernels->name) + "/" + check.name;
      if (argc == 1) {
        std::printf("%s %s\n", name.c_str(), variant.usable ? "usable" : "unusable");
      } else if (name == argv[1]) {
        check.run(*variant.kernels, variant.precision);
        std::printf("%ld comparisons\n", static_cast<long>(comparisons));
      }
    }
  }
  return argc > 1 && comparisons == 0;
}
