// The tiles that multiply a convolution's pixels. kMixedChannels says how those lie.

#pragma once

#include "cgo/kernels/simd/pixels.h"

namespace ndt::kernel {
namespace {

// Their sums leave the integers after each pixel.
struct PixelWords : ReadyWords {
  static constexpr bool kHasOwnTile = true;

  template <class Multiplier, int Rows, int Vectors>
  NDT_INLINE static void tile(const Tile& t) {
    if (t.run_count > 1) return window<Multiplier, Rows, Vectors>(t);
    Floats sums[Rows][Vectors];
    fetch_results<Rows, Vectors>(t);
    multiply<Multiplier, Rows, Vectors>(t, [&](int r, int v, Floats sum, Floats scale) NDT_LAMBDA {
      sums[r][v] = sum * scale;
      settle(sums[r][v]);
    });
    finish_tile<Rows, Ending{.scales = true}>(t, sums);
  }

 private:
  template <class Multiplier, int Rows, int Vectors>
  [[gnu::noinline]] static void window(const Tile& t) {
    Floats sums[Rows][Vectors];
    NDT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Floats{};
    fetch_results<Rows, Vectors>(t);
    Tile one = t;
    for (; one.runs < t.runs + t.run_count; ++one.runs) {
      // A large tile's whole numbers take all the registers.
      if constexpr (2 * Rows * Vectors > kTileSums) asm("" : "+m"(sums));
      multiply<Multiplier, Rows, Vectors>(
          one, [&](int r, int v, Floats sum, Floats scale)
                   NDT_LAMBDA { sums[r][v] = fused(sum, scale, sums[r][v]); });
      if constexpr (2 * Rows * Vectors > kTileSums) asm("" : "+m"(sums));
      one.prefetch += t.run_length * t.prefetch_step;
    }
    finish_tile<Rows, Ending{.scales = true, .brief = false}>(t, sums);
  }

  // Multiplies the first run, and calls take(row, vector, its sum, the scale of the row's pixel).
  template <class Multiplier, int Rows, int Vectors, class Take>
  NDT_INLINE static void multiply(Tile one, Take take) {
    constexpr int kSide = Multiplier::kSide, kHeld = Rows + Rows % kSide;
    static_assert(kSide == 1 || kMiddleLevel<Multiplier> == 0);
    one.run_count = 1;
    one.run_length -= kSide;
    const int64_t scale_place = one.runs->offset + one.run_length;

    // A sum starts with what cancels the middle level.
    Floats sums[kHeld][Vectors];
    const Word* const totals = one.panel + (one.runs->depth + one.run_length) * Vectors * kLanes;
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Ints first = bits_of(load(totals + v * kLanes)) * kMiddleLevel<Multiplier>;
      NDT_UNROLL for (int r = 0; r < kHeld; ++r) sums[r][v] = from_bits(first);
    }
    sum_products<Multiplier, ReadyWords, Rows>(one, sums);
    NDT_UNROLL for (int r = 0; r < Rows; ++r) {
      const Floats scale = splat(one.rows[r][scale_place]);
      const int first = r - r % kSide;
      NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Floats whole =
            Multiplier::row_sums(sums[first][v], sums[first + kSide - 1][v], r - first);
        take(r, v, __builtin_convertvector(bits_of(whole), Floats), scale);
      }
    }
  }
};

}  // namespace
}  // namespace ndt::kernel
