// Rounding a convolution's pixels to 8 or 16 bits. kMixedChannels says how they lie.

#pragma once

#include "cgo/kernels/simd/rotation.h"
#include "cgo/kernels/simd/tiles.h"

namespace ndt::kernel {
namespace {

// The multiplier for 16-bit levels, from that for 8-bit ones.
template <class Multiplier>
struct ShortPixels : ByWords {
  static constexpr int kLowestLevel = -kHighestShortLevel, kHighestLevel = kHighestShortLevel;
  NDT_INLINE static Floats add(Floats sum, Floats row, Floats weights) {
    return Multiplier::add_shorts(sum, row, weights);
  }
};

template <class Multiplier>
constexpr int kLevelBytes = Multiplier::kHighestLevel > UINT8_MAX ? 2 : 1;

template <class Multiplier>
constexpr int kMiddleLevel = (Multiplier::kLowestLevel + Multiplier::kHighestLevel + 1) / 2;

// Sizes are compared as integers, which puts a NaN above all the others.
NDT_INLINE Ints greater(Ints a, Ints b) { return a > b ? a : b; }

// Mixing is a long chain, so a few pixels go through it side by side.
constexpr int kMixedTogether = kLanes / 4;

// Multiplies so many pixels by the gains, mixes them if they are to have 8 bits, and finds the
// greatest size in each lane of each. Meanwhile it fetches the pixels that lie `ahead`.
template <bool Mixes, bool Shifts, int Pixels>
NDT_INLINE void prepare_pixels(In in, int64_t channels, Gains gains, int64_t ahead, Out out,
                               Ints* sizes) {
  constexpr int kVectors = kMixedChannels / kLanes, kSpan = 4 * kMixedChannels;
  Ints most[Pixels] = {};
  const auto read = [&](int p, int64_t i, int64_t lanes) NDT_LAMBDA {
    if (lanes <= 0) return Floats{};
    Floats x = load(row(in, p) + i, lanes);
    if (Shifts) {
      const Floats shift = gains.shift ? load(gains.shift + i, lanes) : Floats{};
      x = larger(splat(gains.floor), fused(x, load(gains.first + i, lanes), shift));
    }
    __builtin_prefetch(row(in, p) + i + ahead);
    x *= load(gains.last + i);
    settle(x);  // GCC could fuse the product with the next sum in only some of its copies.
    return x;
  };
  const auto keep = [&](int p, int64_t i, Floats x) NDT_LAMBDA {
    most[p] = greater(bits_of(absolute(x)), most[p]);
    store(row(out, p) + i, x);
  };
  int64_t first = 0;
  const auto prepare_span = [&](int64_t count) NDT_LAMBDA {
    NDT_UNROLL for (int n = 0; n < Pixels * kVectors; ++n) {
      const int64_t i = first + n % kVectors * kLanes,
                    last = count - 3 * kMixedChannels - n % kVectors * kLanes;
      Floats x[4];
      NDT_UNROLL for (int v = 0; v < 4; ++v) x[v] =
          read(n / kVectors, i + v * kMixedChannels, v < 3 ? kLanes : last);
      if (Mixes) mix_lanes<4>(x);
      if (Mixes) mix_vectors(x);
      NDT_UNROLL for (int v = 0; v < 4; ++v) keep(n / kVectors, i + v * kMixedChannels, x[v]);
    }
  };
  const auto prepare_set = [&](int64_t count) NDT_LAMBDA {
    Floats x[Pixels * kVectors];
    NDT_UNROLL for (int n = 0; n < Pixels * kVectors; ++n) {
      x[n] = read(n / kVectors, first + n % kVectors * kLanes, count - n % kVectors * kLanes);
    }
    if (Mixes) mix_lanes(x);
    NDT_UNROLL for (int p = 0; p < Pixels; ++p) {
      Floats set[kVectors];
      NDT_UNROLL for (int v = 0; v < kVectors; ++v) set[v] = x[p * kVectors + v];
      if (Mixes) mix_vectors(set);
      NDT_UNROLL for (int v = 0; v < kVectors; ++v) keep(p, first + v * kLanes, set[v]);
    }
  };
  for (; first + kSpan <= channels; first += kSpan) prepare_span(kSpan);
  if (channels - first > kSpan - kPixelUnit) {  // The padding completes it.
    prepare_span(channels - first);
    first = channels;
  }
  for (; first + kMixedChannels <= channels; first += kMixedChannels) prepare_set(kMixedChannels);
  if (first < channels) prepare_set(channels - first);
  NDT_UNROLL for (int p = 0; p < Pixels; ++p) sizes[p] = most[p];
}

template <bool Mixes, bool Shifts>
NDT_INLINE void prepare_pixels(In in, Extent extent, Gains gains, Out out, Ints* sizes) {
  const int64_t ahead = in.step * (extent.length < 256 ? 4 : 1) * kMixedTogether;
  int64_t p = 0;
  const auto prepare = [&]<int Pixels>() NDT_LAMBDA {
    for (; p + Pixels <= extent.rows; p += Pixels) {
      prepare_pixels<Mixes, Shifts, Pixels>({row(in, p), in.step}, extent.length, gains, ahead,
                                            {row(out, p), out.step}, sizes + p);
    }
  };
  prepare.template operator()<kMixedTogether>();
  prepare.template operator()<1>();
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

// Stores the low bytes of the first so many lanes.
template <int Bytes, int Lanes>
NDT_INLINE void store_levels(uint8_t* to, Ints levels) {
  using Shorts = int16_t __attribute__((vector_size(2 * kLanes)));
  if constexpr (Bytes == 2) {
    const Shorts shorts = __builtin_convertvector(levels, Shorts);
    __builtin_memcpy(to, &shorts, 2 * Lanes);
  } else {
    uint8_t bytes[kLanes];
    store_uint8(bytes, levels);
    __builtin_memcpy(to, bytes, Lanes);
  }
}

// Writes the levels of one prepared pixel.
template <class Multiplier>
NDT_INLINE void write_levels(const float* from, int64_t count, Floats inverse, Word* words) {
  constexpr int kBytes = kLevelBytes<Multiplier>, kInWord = 4 / kBytes, kBits = 8 * kBytes;
  constexpr int kUnit = kLanes < kPixelUnit ? kLanes : kPixelUnit;
  const auto levels = [&](int64_t i) NDT_LAMBDA {
    return bits_of(fused(load(from + i), inverse, splat(kRounder + kMiddleLevel<Multiplier>)));
  };
  int64_t i = 0;
  for (; i + kInWord * kMixedChannels <= count; i += kInWord * kMixedChannels) {
    NDT_UNROLL for (int lane = 0; lane < kMixedChannels; lane += kLanes) {
      Ints word = levels(i + lane + (kInWord - 1) * kMixedChannels);
      NDT_UNROLL for (int n = kInWord - 2; n >= 0; --n) {
        word = word << kBits | (levels(i + lane + n * kMixedChannels) & ((1 << kBits) - 1));
      }
      store(words + i / kInWord + lane, from_bits(word));
    }
  }
  auto* const to = reinterpret_cast<uint8_t*>(words);
  for (; i + kLanes <= count; i += kLanes) store_levels<kBytes, kLanes>(to + i * kBytes, levels(i));
  if (kUnit < kLanes && i < count) store_levels<kBytes, kUnit>(to + i * kBytes, levels(i));
}

// It takes up to a vector's worth of pixels at once. Together, their scales cost far less to find.
template <class Multiplier>
void to_pixels(In in, Extent extent, const Gains& gains, Out out) {
  constexpr bool kMixes = kLevelBytes<Multiplier> == 1;
  constexpr float kMostSteps = Multiplier::kHighestLevel - kMiddleLevel<Multiplier>;
  constexpr float kLeastSize = 0x1p-100F;  // Its scale and the inverse are ordinary numbers.
  constexpr int64_t kCachedFloats = 2560;
  const int64_t step = (extent.length + kMixedChannels - 1) & -kMixedChannels;
  const int64_t padded = (extent.length + kPixelUnit - 1) & -kPixelUnit;
  int64_t together = kLanes;
  while (together * step > (together > kMixedTogether ? kCachedFloats : kMostPixelChannels))
    together /= 2;
  alignas(Floats) float prepared[kMostPixelChannels];
  Ints sizes[kLanes];
  NDT_UNROLL for (Ints& size : sizes) size = lane_numbers();  // Zeros would become a slow memset.
  for (int64_t first = 0; first < extent.rows; first += together) {
    const In from = {row(in, first), in.step};
    const Extent some = {least(together, extent.rows - first), extent.length};
    if (gains.first) {
      prepare_pixels<kMixes, true>(from, some, gains, {prepared, step}, sizes);
    } else {
      prepare_pixels<kMixes, false>(from, some, gains, {prepared, step}, sizes);
    }
    const Floats size = from_bits(greater(greatest_of_each(sizes), bits_of(splat(kLeastSize))));
    const Floats scales = fused(size, Floats{}, size * (1 / kMostSteps));
    const Floats inverses = kMostSteps / size;
    for (int64_t p = 0; p < some.rows; ++p) {
      Word* const words = row(out, first + p);
      write_levels<Multiplier>(prepared + p * step, padded, splat(inverses[p]), words);
      words[padded * kLevelBytes<Multiplier> / 4] = scales[p];
    }
  }
}

}  // namespace
}  // namespace ndt::kernel
