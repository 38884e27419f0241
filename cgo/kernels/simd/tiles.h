// The innermost loops of matrix products.

#pragma once

#include "cgo/kernels/simd/activations.h"
#include "cgo/kernels/simd/halves.h"

namespace ndt::kernel {
namespace {

// A multiplier says how an instruction set multiplies words. It has kPrecision, and
// add(sum, row, weights). One for kInt8 also has first(row, weights), and kLargestUint8.
struct Float32Multiplier {
  static constexpr Precision kPrecision = Precision::kFloat32;
  NDT_INLINE static Floats add(Floats sum, Floats a, Floats b) { return fused(a, b, sum); }
};

constexpr int tile_rows(int vectors) {
  return kTileSums / vectors < kMostTileRows ? kTileSums / vectors : kMostTileRows;
}

#define NDT_EACH_SUM \
  NDT_UNROLL for (int r = 0; r < Rows; ++r) NDT_UNROLL for (int v = 0; v < Vectors; ++v)

// Calls visit(row, vector, its address) for each vector of a tile.
template <int Rows, int Vectors, class T, class Visit>
NDT_INLINE void each_place(Strip<T> strip, Visit visit) {
  NDT_UNROLL for (int r = 0; r < Rows; ++r, strip.first += strip.step) {
    asm volatile("" : "+r"(strip.first));  // GCC would keep every address, on the stack.
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) visit(r, v, strip.first + v * kLanes);
  }
}

template <class Multiplier, int Rows, int Vectors, Precision Kept = Multiplier::kPrecision>
void tile(const Tile& t) {
  constexpr int64_t kWidth = Vectors * kLanes;
  Floats sums[Rows][Vectors];
  NDT_EACH_SUM sums[r][v] = Floats{};

  const auto fetch = [](int, int, const float* at) NDT_LAMBDA { __builtin_prefetch(at); };
  each_place<Rows, Vectors>(t.out, fetch);
  if (t.residual.first) each_place<Rows, Vectors>(t.residual, fetch);

  const char* prefetch = t.prefetch;
  const int64_t prefetch_step = t.prefetch_step, length = t.run_length;
  const Run* run = t.runs;
  do {
    const Word* rows[Rows];
    NDT_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = t.rows[r] + run->offset;
    const Word* weights = t.panel + weight_words(Kept, run->depth * kWidth);
    Floats panel[Vectors];
    // Few rows get through their weights so fast that every cache line must be asked for early.
    const auto advance = [&](int64_t words) NDT_LAMBDA {
      const int64_t lines = Rows <= kFewRows && words > 16 ? words / 16 : 1;
      NDT_UNROLL for (int i = 0; i < lines; ++i) __builtin_prefetch(prefetch + 64 * i, 0, 2);
      weights += words;
      prefetch += prefetch_step;
    };
    const auto next_weights = [&]() NDT_LAMBDA {
      NDT_UNROLL for (int v = 0; v < Vectors; ++v) panel[v] = load_weights<Kept>(weights, v);
      advance(Kept == Precision::kHalvesBFloat16 || Kept == Precision::kHalvesFloat16 ? kWidth / 2
                                                                                      : kWidth);
    };
    int64_t k = 0;
    do {
      if constexpr (Multiplier::kPrecision != Precision::kInt8) {
        next_weights();
        NDT_EACH_SUM sums[r][v] = Multiplier::add(sums[r][v], splat(rows[r][k]), panel[v]);
        ++k;
      } else if constexpr (is_narrow(Kept)) {
        constexpr bool kSumsWait = 2 * Rows * Vectors > kTileSums;
        if constexpr (kSumsWait) asm("" : "+m"(sums));
        Floats whole[Rows][Vectors];
        NDT_UNROLL for (int i = 0; i < kGroupLevelWords; ++i) {
          if constexpr (Kept == Precision::kBlocks8) {
            next_weights();
          } else {
            asm volatile("" : "+r"(weights));  // Reading a word again is cheaper than keeping it.
            NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
              panel[v] = four_bit_levels(bits_of(load(weights + v * kLanes)) >> i % 2 * 4);
            }
            if (i % 2 == 1) advance(kWidth);
          }
          NDT_EACH_SUM {
            whole[r][v] = i == 0 ? Multiplier::first(splat(rows[r][k]), panel[v])
                                 : Multiplier::add(whole[r][v], splat(rows[r][k + i]), panel[v]);
          }
          NDT_EACH_SUM settle(whole[r][v]);
        }
        k += kGroupWords;
        NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
          const Floats scale = load(weights + v * kLanes), levels = block_sum(scale);
          NDT_UNROLL for (int r = 0; r < Rows; ++r) {
            const Floats product = __builtin_convertvector(bits_of(whole[r][v]), Floats);
            sums[r][v] = fused(fused(levels, splat(rows[r][k - 1]), product * rows[r][k - 2]),
                               scale, sums[r][v]);
            if constexpr (kSumsWait) asm volatile("" : "+m"(sums[r][v]));
          }
        }
        advance(kWidth);
      } else {
        next_weights();
        // A group's whole numbers take the registers, so the sums wait in memory.
        asm("" : "+m"(sums));
        Floats whole[Rows][Vectors];
        NDT_EACH_SUM whole[r][v] = Multiplier::first(splat(rows[r][k]), panel[v]);
        const int64_t end = k + kGroupLevelWords;
        for (++k; k < end; ++k) {
          next_weights();
          NDT_EACH_SUM whole[r][v] = Multiplier::add(whole[r][v], splat(rows[r][k]), panel[v]);
        }
        next_weights();
        NDT_EACH_SUM {
          whole[r][v] =
              __builtin_convertvector(reinterpret_cast<Ints>(whole[r][v]), Floats) * panel[v];
          settle(whole[r][v]);
        }
        next_weights();
        NDT_EACH_SUM {
          sums[r][v] = fused(splat(rows[r][k + 1]), panel[v],
                             fused(splat(rows[r][k]), whole[r][v], sums[r][v]));
          asm volatile("" : "+m"(sums[r][v]));
        }
        k += 2;
      }
    } while (k < length);
  } while (++run < t.runs + t.run_count);

  const Activation activation = t.activation;
  const Out out = t.out;
  const In start = t.start, residual = t.residual;
  // A narrow precision's last panel may have whole vectors with no columns.
  const auto finish = [&](int64_t columns) NDT_LAMBDA {
    const auto lanes = [columns](int v) NDT_LAMBDA {
      if (is_narrow(Kept)) return columns > v * kLanes ? columns - v * kLanes : 0;
      return v < Vectors - 1 || columns == kWidth ? kLanes : columns & (kLanes - 1);
    };
    const auto add = [&](int r, int v, const float* at)
                         NDT_LAMBDA { sums[r][v] += load(at, lanes(v)); };
    if (start.first) each_place<Rows, Vectors>(start, add);
    if (residual.first) each_place<Rows, Vectors>(residual, add);
    if (activation.kind == Activation::kClamp) {
      NDT_EACH_SUM sums[r][v] = before_store(activation, sums[r][v]);
    }
    each_place<Rows, Vectors>(
        out, [&](int r, int v, float* at) NDT_LAMBDA { store(at, sums[r][v], lanes(v)); });
  };
  if (t.columns == kWidth) {
    finish(kWidth);
  } else {
    finish(t.columns);
  }
  after_store(activation, {Rows, t.columns}, out);
}

#undef NDT_EACH_SUM

template <class Multiplier, int N = 0>
constexpr void add_tiles(Kernels& kernels) {
  if constexpr (N < kMostTileRows * kPanelVectors) {
    constexpr int r = N / kPanelVectors, v = N % kPanelVectors;
    if constexpr (r < tile_rows(v + 1)) {
      kernels.tile[static_cast<int>(Multiplier::kPrecision)][r][v] = tile<Multiplier, r + 1, v + 1>;
      kernels.tile_rows[v] = r + 1;
    }
    add_tiles<Multiplier, N + 1>(kernels);
  }
}

template <class Multiplier, Precision Kept, int Rows = tile_rows(kPanelVectors)>
constexpr void add_narrow_tiles(Kernels& kernels) {
  kernels.tile[static_cast<int>(Kept)][Rows - 1][kPanelVectors - 1] =
      tile<Multiplier, Rows, kPanelVectors, Kept>;
  if constexpr (Rows > 1) add_narrow_tiles<Multiplier, Kept, Rows - 1>(kernels);
}

}  // namespace
}  // namespace ndt::kernel
