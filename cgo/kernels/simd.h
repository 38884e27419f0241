// The loops of table.h, written once for any instruction set. The file that includes this one
// first defines:
//
//   Floats, Ints, kLanes        its vectors, and how many numbers they hold
//   kTileRows, kPanelVectors    the largest tile that fits in its registers
//   kLargestUint8               the largest 8-bit input that multiply_add can take
//   load_part, store_part       to move the first lanes of a vector
//   store_uint8                 to store them as bytes
//   larger, smaller             which give the second operand if either is NaN
//   multiply_add<Precision>     which adds the products of two vectors of words to a sum
//   prevent_fusion              which keeps a product from being fused with a later addition
//
// Nothing here may have external linkage or call the standard library's templates: the linker
// could keep the copy for an instruction set that the CPU lacks.

#pragma once

#include "cgo/kernels/table.h"

#define NDT_UNROLL _Pragma("GCC unroll 16")
#define NDT_INLINE [[gnu::always_inline]] inline

namespace ndt::kernel {
namespace {

constexpr float kInfinity = __builtin_inff();

NDT_INLINE Floats splat(float value) { return value - Floats{}; }

// These two stop after `count` lanes.
NDT_INLINE Floats load(const void* from, int64_t count = kLanes) {
  if (count < kLanes) return load_part(static_cast<const float*>(from), count);
  Floats v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

NDT_INLINE void store(float* to, Floats v, int64_t count = kLanes) {
  if (count < kLanes) return store_part(to, v, count);
  __builtin_memcpy(to, &v, sizeof v);
}

// Calls body(first, count) for each vector of a row. The count is constant for all but the last.
template <class Body>
NDT_INLINE void each_vector(int64_t length, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) body(i, kLanes);
  if (i < length) body(i, length - i);
}

NDT_INLINE Floats keep_first(Floats v, int64_t count, float rest) {
  if (count == kLanes) return v;
  Ints lane;
  NDT_UNROLL for (int i = 0; i < kLanes; ++i) lane[i] = i;
  return lane < static_cast<int32_t>(count) ? v : splat(rest);
}

// Combines all the lanes of a vector, by halves.
template <class Combine>
NDT_INLINE float reduce(Floats v, Combine combine) {
  NDT_UNROLL for (int half = kLanes / 2; half > 0; half /= 2) {
    Floats other;
    NDT_UNROLL for (int i = 0; i < kLanes; ++i) other[i] = v[i ^ half];
    v = combine(v, other);
  }
  return v[0];
}

NDT_INLINE float total(Floats v) {
  return reduce(v, [](Floats a, Floats b) { return a + b; });
}

NDT_INLINE Floats clamp(Floats x, float low, float high) {
  return smaller(splat(high), larger(splat(low), x));
}

NDT_INLINE Floats absolute(Floats x) {
  return reinterpret_cast<Floats>(reinterpret_cast<Ints>(x) & 0x7fffffff);
}

// Adding this rounds a small number to a whole one, which the sum's low bits then hold.
constexpr float kRounder = 0x1.8p23F;

// e^x for x <= 0, to about one unit in the last place; 0 where that is not a normal number.
NDT_INLINE Floats exp_negative(Floats x) {
  const Floats rounded = x * 1.44269504F + kRounder;
  const Floats n = rounded - kRounder;
  const Floats r = x - n * 0.693359375F + n * 2.12194440e-4F;  // ln 2, in two parts
  Floats series = splat(1.F / 5040);
  constexpr float kTaylor[] = {1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1, 1};
  NDT_UNROLL for (const float term : kTaylor) series = series * r + term;
  const Ints power = ((reinterpret_cast<Ints>(rounded) + 127) & 0xff) << 23;
  return x < -87.F ? Floats{} : series * reinterpret_cast<Floats>(power);
}

NDT_INLINE Floats sigmoid(Floats x) {
  const Floats e = exp_negative(-absolute(x));
  return (x < 0 ? e : splat(1)) / (1 + e);
}

// The normal distribution function, from formula 7.1.26 of Abramowitz and Stegun, which ATen's
// vector erf also uses.
NDT_INLINE Floats normal_cdf(Floats x) {
  const Floats t = 1 / (1 + absolute(x) * (0.3275911F * 0.70710678F));
  Floats series = splat(1.061405429F / 2);
  constexpr float kTerms[] = {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F};
  NDT_UNROLL for (const float term : kTerms) series = series * t + term / 2;
  const Floats tail = series * t * exp_negative(x * x * -0.5F);
  return x < 0 ? tail : 1 - tail;
}

// Applies an activation to rows in place.
[[gnu::noinline]] void activate(Activation activation, float* rows, int64_t count, int64_t stride,
                                int64_t columns) {
  const auto apply = [&](auto f) {
    for (float* row = rows; count > 0; --count, row += stride) {
      for (int64_t i = 0; i < columns; i += kLanes) {
        store(row + i, f(load(row + i, columns - i)), columns - i);
      }
    }
  };
  switch (activation.kind) {
    case Activation::kNone:
      return;
    case Activation::kClamp:
      return apply([&](Floats x) { return clamp(x, activation.low, activation.high); });
    case Activation::kGelu:
      return apply([](Floats x) { return x * normal_cdf(x); });
    case Activation::kGeluTanh:  // (1 + tanh(u)) / 2 is sigmoid(2u).
      return apply([](Floats x) { return x * sigmoid(1.59576912F * (x + 0.044715F * x * x * x)); });
    case Activation::kSilu:
      return apply([](Floats x) { return x * sigmoid(x); });
    case Activation::kHardSwish:
      return apply([](Floats x) { return x * clamp(x + 3, 0, 6) / 6; });
  }
}

template <Precision P, int Rows, int Vectors>
void tile(const Tile& t) {
  Floats sums[Rows][Vectors];
#define NDT_EACH_SUM \
  NDT_UNROLL for (int r = 0; r < Rows; ++r) NDT_UNROLL for (int v = 0; v < Vectors; ++v)
  NDT_EACH_SUM sums[r][v] = Floats{};

  float* const out = t.out;
  const int64_t stride = t.out_stride;
  const float* const residual = t.residual;
  NDT_EACH_SUM __builtin_prefetch(out + r * stride + v * kLanes);
  if (residual) NDT_EACH_SUM __builtin_prefetch(residual + r * stride + v * kLanes);

  const Word* weights = t.weights;
  const char* prefetch = t.prefetch;
  const int64_t prefetch_step = t.prefetch_step, length = t.run_length;
  int64_t run = 0;
  do {
    const Word* rows[Rows];
    NDT_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = t.rows[r] + t.offsets[run];
    int64_t k = 0;
    do {
      Floats panel[Vectors];
      NDT_UNROLL for (int v = 0; v < Vectors; ++v) panel[v] = load(weights + v * kLanes);
      __builtin_prefetch(prefetch, 0, 2);
      NDT_EACH_SUM sums[r][v] = multiply_add<P>(sums[r][v], splat(rows[r][k]), panel[v]);
      weights += Vectors * kLanes;
      prefetch += prefetch_step;
    } while (++k < length);
  } while (++run < t.runs);

  if constexpr (P == Precision::kInt8) {
    NDT_EACH_SUM {
      const Quantization row = t.row_quantization[r];
      const Ints sum = reinterpret_cast<Ints>(sums[r][v]) -
                       row.zero * reinterpret_cast<Ints>(load(t.column_sums + v * kLanes));
      sums[r][v] =
          __builtin_convertvector(sum, Floats) * (row.scale * load(t.column_scales + v * kLanes));
      // The compiler would fuse this product with the addition below in tiles of some heights only,
      // and a row's rounding would then depend on its batch.
      prevent_fusion(sums[r][v]);
    }
  }

  const int64_t last = t.columns - (Vectors - 1) * kLanes;
  const auto lanes = [last](int v) { return v == Vectors - 1 ? last : kLanes; };
  NDT_EACH_SUM sums[r][v] += load(t.start + r * t.start_stride + v * kLanes, lanes(v));
  if (residual) NDT_EACH_SUM sums[r][v] += load(residual + r * stride + v * kLanes, lanes(v));
  const Activation activation = t.activation;
  if (activation.kind == Activation::kClamp) {
    NDT_EACH_SUM sums[r][v] = clamp(sums[r][v], activation.low, activation.high);
  }
  NDT_EACH_SUM store(out + r * stride + v * kLanes, sums[r][v], lanes(v));
  if (activation.kind > Activation::kClamp) activate(activation, out, Rows, stride, t.columns);
#undef NDT_EACH_SUM
}

Quantization choose_quantization(const float* in, int64_t count) {
  Floats low{}, high{}, poison{};  // The poison becomes NaN if an input is not finite.
  each_vector(count, [&](int64_t i, int64_t lanes) {
    const Floats x = load(in + i, lanes);
    low = smaller(x, low);
    high = larger(x, high);
    poison += x * 0;
  });
  const float least = reduce(low, smaller), most = reduce(high, larger);
  const float step = most / kLargestUint8 - least / kLargestUint8;
  const float scale = (step < 0x1p-126F ? 0x1p-126F : step) + total(poison);
  const float zero = kRounder - least / scale - kRounder;
  return {scale, zero > 0 ? static_cast<int32_t>(zero) : 0};
}

void to_uint8(const float* in, int64_t count, Quantization quantization, uint8_t* out) {
  const float inverse = 1 / quantization.scale, zero = static_cast<float>(quantization.zero);
  each_vector(count, [&](int64_t i, int64_t lanes) {
    const Floats level = clamp(load(in + i, lanes) * inverse + zero, 0, kLargestUint8);
    store_uint8(out + i, reinterpret_cast<Ints>(level + kRounder) & 0xff, lanes);
  });
}

void softmax(float* row, int64_t count, float scale, const float* mask) {
  Floats high = splat(-kInfinity);
  each_vector(count, [&](int64_t i, int64_t lanes) {
    const Floats x = load(row + i, lanes) * scale + (mask ? load(mask + i, lanes) : Floats{});
    store(row + i, x, lanes);
    high = larger(keep_first(x, lanes, -kInfinity), high);
  });
  const float most = reduce(high, larger), shift = most == -kInfinity ? 0 : most;
  Floats sums{};
  each_vector(count, [&](int64_t i, int64_t lanes) {
    const Floats e = exp_negative(load(row + i, lanes) - shift);
    store(row + i, e, lanes);
    sums += keep_first(e, lanes, 0);
  });
  const float sum = total(sums), inverse = sum == 0 ? 0 : 1 / sum;
  each_vector(count, [&](int64_t i, int64_t lanes) {
    store(row + i, load(row + i, lanes) * inverse, lanes);
  });
}

void max_pool(const Window& w, int64_t channels, float* out) {
  each_vector(channels, [&](int64_t c, int64_t lanes) {
    Floats most = splat(-kInfinity);
    for (int64_t y = 0; y < w.height; ++y) {
      for (int64_t x = 0; x < w.width; ++x) {
        const Floats v = load(w.first + y * w.line_step + x * w.pixel_step + c, lanes);
        most = v != v ? v : larger(v, most);
      }
    }
    store(out + c, most, lanes);
  });
}

// Convolves `Vectors` vectors of channels from `c` on. Several at once hide the adder's latency.
template <int Vectors>
NDT_INLINE void depthwise_part(const Window& w, int64_t c, int64_t lanes, int64_t channels,
                               const float* weights, int64_t weights_line, const float* bias,
                               const float* residual, float* out) {
  Floats sums[Vectors];
  NDT_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] = load(bias + c + v * kLanes, lanes);
  for (int64_t y = 0; y < w.height; ++y) {
    const float* pixel = w.first + y * w.line_step + c;
    const float* weight = weights + y * weights_line + c;
    for (int64_t x = 0; x < w.width; ++x, pixel += w.pixel_step, weight += channels) {
      NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[v] += load(pixel + v * kLanes, lanes) * load(weight + v * kLanes, lanes);
      }
    }
  }
  NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
    if (residual) sums[v] += load(residual + c + v * kLanes, lanes);
    store(out + c + v * kLanes, sums[v], lanes);
  }
}

void depthwise(const Window& w, int64_t channels, const float* weights, int64_t weights_line,
               const float* bias, const float* residual, Activation activation, float* out) {
  int64_t c = 0;
  for (; c + 4 * kLanes <= channels; c += 4 * kLanes) {
    depthwise_part<4>(w, c, kLanes, channels, weights, weights_line, bias, residual, out);
  }
  for (; c + 2 * kLanes <= channels; c += 2 * kLanes) {
    depthwise_part<2>(w, c, kLanes, channels, weights, weights_line, bias, residual, out);
  }
  for (; c < channels; c += kLanes) {
    depthwise_part<1>(w, c, channels - c, channels, weights, weights_line, bias, residual, out);
  }
  activate(activation, out, 1, 0, channels);
}

// The transforms are those of F(2 x 2, 3 x 3) in Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks".
void winograd_input(const float* const pixels[16], int64_t channels, float* terms, int64_t step) {
  each_vector(channels, [&](int64_t c, int64_t lanes) {
    Floats down[4][4];
    NDT_UNROLL for (int x = 0; x < 4; ++x) {
      Floats d[4];
      NDT_UNROLL for (int y = 0; y < 4; ++y) d[y] = load(pixels[4 * y + x] + c, lanes);
      down[0][x] = d[0] - d[2];
      down[1][x] = d[1] + d[2];
      down[2][x] = d[2] - d[1];
      down[3][x] = d[1] - d[3];
    }
    NDT_UNROLL for (int y = 0; y < 4; ++y) {
      const Floats* d = down[y];
      float* to = terms + 4 * y * step + c;
      store(to, d[0] - d[2], lanes);
      store(to + step, d[1] + d[2], lanes);
      store(to + 2 * step, d[2] - d[1], lanes);
      store(to + 3 * step, d[1] - d[3], lanes);
    }
  });
}

bool winograd_output(const float* terms, int64_t step, int64_t channels, const float* bias,
                     const float* residual, Activation activation, float* out,
                     const int64_t offsets[4]) {
  Floats poison{};  // It becomes NaN if a sum is not finite.
  each_vector(channels, [&](int64_t c, int64_t lanes) {
    Floats down[2][4];
    NDT_UNROLL for (int x = 0; x < 4; ++x) {
      Floats m[4];
      NDT_UNROLL for (int y = 0; y < 4; ++y) m[y] = load(terms + (4 * y + x) * step + c, lanes);
      down[0][x] = m[0] + m[1] + m[2];
      down[1][x] = m[1] - m[2] - m[3];
    }
    NDT_UNROLL for (int i = 0; i < 4; ++i) {
      if (offsets[i] < 0) continue;
      const Floats* m = down[i / 2];
      Floats sum = (i % 2 == 0 ? m[0] + m[1] + m[2] : m[1] - m[2] - m[3]) + load(bias + c, lanes);
      poison += sum * 0;
      if (residual) sum += load(residual + offsets[i] + c, lanes);
      if (activation.kind == Activation::kClamp) sum = clamp(sum, activation.low, activation.high);
      store(out + offsets[i] + c, sum, lanes);
    }
  });
  for (int i = 0; i < 4 && activation.kind > Activation::kClamp; ++i) {
    if (offsets[i] >= 0) activate(activation, out + offsets[i], 1, 0, channels);
  }
  return total(poison) == 0;
}

template <Precision P, int N = 0>
constexpr void add_tiles(Kernels& kernels) {
  if constexpr (N < kTileRows * kPanelVectors) {
    constexpr int r = N / kPanelVectors, v = N % kPanelVectors;
    kernels.tile[static_cast<int>(P)][r][v] = tile<P, r + 1, v + 1>;
    add_tiles<P, N + 1>(kernels);
  }
}

// ToBFloat16 is nullptr for an instruction set that has no bfloat16.
template <auto ToBFloat16>
constexpr Kernels make_kernels(const char* name) {
  static_assert(kTileRows <= kMostTileRows && kPanelVectors <= kMostTileVectors);
  Kernels kernels = {.name = name,
                     .lanes = kLanes,
                     .tile_rows = kTileRows,
                     .panel_width = kPanelVectors * kLanes,
                     .largest_uint8 = static_cast<int64_t>(kLargestUint8),
                     .tile = {},
                     .to_bfloat16 = ToBFloat16,
                     .choose_quantization = choose_quantization,
                     .to_uint8 = to_uint8,
                     .softmax = softmax,
                     .max_pool = max_pool,
                     .depthwise = depthwise,
                     .winograd_input = winograd_input,
                     .winograd_output = winograd_output};
  add_tiles<Precision::kFloat32>(kernels);
  add_tiles<Precision::kInt8>(kernels);
  if constexpr (!__is_same(decltype(ToBFloat16), decltype(nullptr))) {
    add_tiles<Precision::kBFloat16>(kernels);
  }
  return kernels;
}

}  // namespace
}  // namespace ndt::kernel
