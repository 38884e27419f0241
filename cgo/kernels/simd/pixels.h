// Rounding a convolution's pixels to 8 bits, and multiplying them. kMixedChannels says how they
// lie.

#pragma once

#include "cgo/kernels/simd/rotation.h"
#include "cgo/kernels/simd/tiles.h"

namespace ndt::kernel {
namespace {

template <class Multiplier>
constexpr int kMiddleLevel = (Multiplier::kLowestLevel + Multiplier::kHighestLevel + 1) / 2;

// Sizes are compared as integers, which puts a NaN above all the others.
NDT_INLINE Ints greater(Ints a, Ints b) { return a > b ? a : b; }

// Mixes one pixel, and returns the greatest size in each lane.
NDT_INLINE Ints mix_pixel(const float* in, int64_t channels, const float* gains, float* out) {
  constexpr int kVectors = kMixedChannels / kLanes;
  Ints most{};
  const auto mix = [&](int64_t first, int64_t count) NDT_LAMBDA {
    Floats x[kVectors];
    NDT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int64_t i = first + v * kLanes, lanes = count - v * kLanes;
      x[v] = lanes > 0 ? load(in + i, lanes) * load(gains + i) : Floats{};
    }
    mix_lanes(x);
    mix_vectors(x);
    NDT_UNROLL for (int v = 0; v < kVectors; ++v) {
      most = greater(bits_of(absolute(x[v])), most);
      store(out + first + v * kLanes, x[v]);
    }
  };
  int64_t first = 0;
  for (; first + kMixedChannels <= channels; first += kMixedChannels) mix(first, kMixedChannels);
  if (first < channels) mix(first, channels - first);
  return most;
}

// Returns a vector whose lane i is the greatest of all the lanes of v[i].
NDT_INLINE Ints greatest_of_each(const Ints (&v)[kLanes]) {
  const Ints even = 2 * lane_numbers();
  Ints left[kLanes];
  NDT_UNROLL for (int i = 0; i < kLanes; ++i) left[i] = v[i];
  NDT_UNROLL for (int count = kLanes / 2; count > 0; count /= 2) {
    NDT_UNROLL for (int i = 0; i < count; ++i) {
      const Ints a = left[2 * i], b = left[2 * i + 1];
      left[i] = greater(__builtin_shuffle(a, b, even), __builtin_shuffle(a, b, even + 1));
    }
  }
  return left[0];
}

// It takes up to a vector's worth of pixels at once. Together, their scales cost far less to find.
template <class Multiplier>
void round_pixels(In in, Extent extent, const float* gains, Out out) {
  constexpr float kMostSteps = Multiplier::kHighestLevel - kMiddleLevel<Multiplier>;
  constexpr float kLeastSize = 0x1p-100F;  // Its scale and the inverse are ordinary numbers.
  constexpr int64_t kCachedFloats = 4096;
  const int64_t padded = (extent.length + kMixedChannels - 1) & -kMixedChannels;
  const int64_t together = padded > kCachedFloats ? 1 : least(kLanes, kCachedFloats / padded);
  alignas(Floats) float mixed[kMostPixelChannels];
  Ints sizes[kLanes] = {};
  for (int64_t first = 0; first < extent.rows; first += together) {
    const int64_t count = least(together, extent.rows - first);
    for (int64_t p = 0; p < count; ++p) {
      sizes[p] = mix_pixel(row(in, first + p), extent.length, gains, mixed + p * padded);
    }
    const Floats size = from_bits(greater(greatest_of_each(sizes), bits_of(splat(kLeastSize))));
    const Floats scales = fused(size, Floats{}, size * (1 / kMostSteps));
    const Floats inverses = kMostSteps / size;
    for (int64_t p = 0; p < count; ++p) {
      Word* const to = row(out, first + p);
      const Floats inverse = splat(inverses[p]),
                   offset = splat(kRounder + kMiddleLevel<Multiplier>);
      for (int64_t block = 0; block < padded; block += kMixedChannels) {
        NDT_UNROLL for (int v = 0; v < kMixedChannels; v += kLanes) {
          const Floats level = fused(load(mixed + p * padded + block + v), inverse, offset);
          store_uint8(reinterpret_cast<uint8_t*>(to) + block + v, bits_of(level));
        }
      }
      to[padded / 4] = scales[p];
    }
  }
}

// The reader of the tiles that take such pixels. Their sums leave the integers after each.
struct PixelWords : ReadyWords {
  static constexpr bool kSumsItself = true;

  template <class Multiplier, int Rows, int Held, int Vectors>
  NDT_INLINE static void sum(const Tile& t, Floats (&sums)[Held][Vectors]) {
    Floats earlier[Rows][Vectors];
    Tile one = t;
    one.run_count = 1;
    one.run_length -= Multiplier::kSide;
    for (const Run* const last = t.runs + t.run_count - 1;; ++one.runs) {
      start<Multiplier>(one, sums);
      sum_products<Multiplier, ReadyWords, Rows>(one, sums);
      if (one.runs == t.runs) {
        scale<Multiplier, Rows>(one, sums,
                                [](int, int, Floats sum, Floats by) { return sum * by; });
      } else {
        scale<Multiplier, Rows>(one, sums, [&](int r, int v, Floats sum, Floats by) {
          return fused(sum, by, earlier[r][v]);
        });
      }
      if (one.runs == last) break;
      NDT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
        earlier[i / Vectors][i % Vectors] = sums[i / Vectors][i % Vectors];
      }
      asm("" : "+m"(earlier));  // The next pixel's whole numbers take the registers.
      one.prefetch += t.run_length * t.prefetch_step;
    }
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Floats scales = load(t.scales + v * kLanes);
      NDT_UNROLL for (int r = 0; r < Rows; ++r) {
        sums[r][v] *= scales;
        settle(sums[r][v]);  // It is rounded before it is added, whichever thread adds it.
      }
    }
  }

 private:
  // A sum starts with what cancels the middle level.
  template <class Multiplier, int Held, int Vectors>
  NDT_INLINE static void start(const Tile& one, Floats (&sums)[Held][Vectors]) {
    static_assert(Multiplier::kSide == 1 || kMiddleLevel<Multiplier> == 0);
    const Word* const totals = one.panel + (one.runs->depth + one.run_length) * Vectors * kLanes;
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Ints first = bits_of(load(totals + v * kLanes)) * kMiddleLevel<Multiplier>;
      NDT_UNROLL for (int r = 0; r < Held; ++r) sums[r][v] = from_bits(first);
    }
  }

  // Replaces each whole sum by with(row, vector, that sum, the scale of the row's pixel).
  template <class Multiplier, int Rows, int Held, int Vectors, class With>
  NDT_INLINE static void scale(const Tile& one, Floats (&sums)[Held][Vectors], With with) {
    constexpr int kSide = Multiplier::kSide;
    NDT_UNROLL for (int first = 0; first < Rows; first += kSide) {
      Floats by[kSide];
      NDT_UNROLL for (int i = 0; i < kSide; ++i) {
        by[i] = splat(one.rows[least(first + i, Rows - 1)][one.runs->offset + one.run_length]);
      }
      NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Floats a = sums[first][v], b = sums[first + kSide - 1][v];
        NDT_UNROLL for (int r = first; r < first + kSide; ++r) {
          if (r == Rows) break;
          const Ints whole = bits_of(Multiplier::row_sums(a, b, r - first));
          sums[r][v] = with(r, v, __builtin_convertvector(whole, Floats), by[r - first]);
          settle(sums[r][v]);
        }
      }
    }
  }
};

}  // namespace
}  // namespace ndt::kernel
