// The rotation that weights/rotation.h defines. Whatever the width of a vector, it makes the same
// sums in the same order, so every CPU rounds weights alike.

#pragma once

#include "cgo/kernels/simd/levels.h"
#include "cgo/kernels/weights/rotation.h"

namespace ndt::kernel {
namespace {

// The stages whose pairs lie in one vector. Each goes through all the vectors before the next, so
// that none waits for its own last result.
template <int Lanes = kLanes, int Count>
NDT_INLINE void mix_lanes(Floats (&x)[Count]) {
  NDT_UNROLL for (int gap = 1; gap < Lanes; gap *= 2) {
    const Floats sign = (lane_numbers() & gap) != 0 ? splat(-1) : splat(1);
    NDT_UNROLL for (Floats& v : x) {
      v = fused(v, sign, __builtin_shuffle(v, lane_numbers() ^ gap));
      settle(v);
    }
  }
}

// The stages whose pairs lie in two of some vectors.
template <int Count>
NDT_INLINE void mix_vectors(Floats (&x)[Count]) {
  NDT_UNROLL for (int gap = 1; gap < Count; gap *= 2) {
    NDT_UNROLL for (int pair = 0; pair < Count / 2; ++pair) {
      const int i = pair / gap * 2 * gap + pair % gap;
      const Floats a = x[i], b = x[i + gap];
      x[i] = a + b;
      x[i + gap] = a - b;
    }
  }
}

// Two sources of values, which give the vector at a place.
struct Plain {
  NDT_INLINE Floats operator()(int64_t i, int64_t lanes = kLanes) const {
    return load(in + i, lanes);
  }
  const float* in;
};

struct Products {
  NDT_INLINE Floats operator()(int64_t i, int64_t lanes = kLanes) const {
    return load(in + i, lanes) * load(factors + i, lanes);
  }
  const float *in, *factors;
};

// A block goes in pieces that fit the registers, and then across them.
template <int Size, class Source>
NDT_INLINE void rotate_block(Source source, int64_t start, float* out, BoundsFinder& finder) {
  constexpr int kRoom = kTileSums < 16 ? 8 : 16;
  constexpr int kVectors = Size / kLanes < kRoom ? Size / kLanes : kRoom;
  constexpr int kPiece = kVectors * kLanes, kPieces = Size / kPiece;
  const auto finish = [&](float* to, Floats x) NDT_LAMBDA {
    x *= rotation_gain(Size);
    finder.take(x);
    store(to, x);
  };
  for (int first = 0; first < Size; first += kPiece) {
    Floats x[kVectors];
    NDT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int i = first + v * kLanes;
      x[v] = source(start + i) * load(kRotationSigns.of + i);
      settle(x[v]);
    }
    mix_lanes(x);
    mix_vectors(x);
    NDT_UNROLL for (int v = 0; v < kVectors; ++v) {
      kPieces == 1 ? finish(out + v * kLanes, x[v]) : store(out + first + v * kLanes, x[v]);
    }
  }
  for (int i = 0; kPieces > 1 && i < kPiece; i += kLanes) {
    Floats x[kPieces];
    NDT_UNROLL for (int p = 0; p < kPieces; ++p) x[p] = load(out + p * kPiece + i);
    mix_vectors(x);
    NDT_UNROLL for (int p = 0; p < kPieces; ++p) finish(out + p * kPiece + i, x[p]);
  }
  finder.check(load(out));  // An input that is not finite reaches the whole block.
}

// Rotates blocks of one size while they fit, and then those of half the size.
template <int Size, class Source>
NDT_INLINE void rotate_blocks(Source source, int64_t start, int64_t end, float* out,
                              BoundsFinder& finder) {
  for (; start + Size <= end; start += Size) rotate_block<Size>(source, start, out + start, finder);
  if constexpr (Size > kSmallestRotation) rotate_blocks<Size / 2>(source, start, end, out, finder);
}

// The count is whole blocks.
template <class Source>
[[gnu::noinline]] Bounds rotate_whole(Source source, int64_t count, float* out) {
  BoundsFinder finder;
  rotate_blocks<kLargestRotation>(source, 0, count, out, finder);
  return finder.bounds();
}

template <class Source>
NDT_INLINE Bounds rotate_padded(Source source, int64_t count, float* out) {
  if (count % kSmallestRotation == 0) return rotate_whole(source, count, out);
  const int64_t padded = (count | (kSmallestRotation - 1)) + 1;
  for (int64_t i = 0; i < padded; i += kLanes) {
    store(out + i, i < count ? source(i, count - i) : Floats{});
  }
  return rotate_whole(Plain{out}, padded, out);
}

Bounds rotate(const float* in, int64_t count, float* out) {
  return rotate_padded(Plain{in}, count, out);
}

Bounds rotate_products(const float* in, const float* factors, int64_t count, float* out) {
  return rotate_padded(Products{in, factors}, count, out);
}

}  // namespace
}  // namespace ndt::kernel
