// The rotation that weights/rotation.h defines. Whatever the width of a vector, it makes the same
// sums in the same order, so every CPU rounds weights alike.

#pragma once

#include "cgo/kernels/simd/levels.h"
#include "cgo/kernels/weights/rotation.h"

namespace ndt::kernel {
namespace {

// The stages whose pairs lie in one vector.
NDT_INLINE Floats mix_lanes(Floats x) {
  NDT_UNROLL for (int gap = 1; gap < kLanes; gap *= 2) {
    const Floats sign = (lane_numbers() & gap) != 0 ? splat(-1) : splat(1);
    x = fused(x, sign, __builtin_shuffle(x, lane_numbers() ^ gap));
  }
  return x;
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

// A block goes in pieces that fit the registers, and then across them.
template <int Size>
void rotate_block(const float* in, float* out, BoundsFinder& found) {
  constexpr int kRoom = kTileSums < 16 ? 8 : 16;
  constexpr int kVectors = Size / kLanes < kRoom ? Size / kLanes : kRoom;
  constexpr int kPiece = kVectors * kLanes, kPieces = Size / kPiece;
  BoundsFinder finder = found;
  const auto finish = [&](float* to, Floats x) NDT_LAMBDA {
    x *= rotation_gain(Size);
    finder.take(x);
    store(to, x);
  };
  for (int first = 0; first < Size; first += kPiece) {
    Floats x[kVectors];
    NDT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int i = first + v * kLanes;
      x[v] = mix_lanes(load(in + i) * load(kRotationSigns.of + i));
    }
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
  found = finder;
}

// Rotates blocks of one size while they fit, and then those of half the size.
template <int Size>
void rotate_blocks(const float* in, int64_t count, float* out, BoundsFinder& finder) {
  for (; count >= Size; in += Size, out += Size, count -= Size) rotate_block<Size>(in, out, finder);
  if (count > Size - kSmallestRotation) {
    for (int i = 0; i < Size; i += kLanes) {
      store(out + i, i < count ? load(in + i, count - i) : Floats{});
    }
    rotate_block<Size>(out, out, finder);
  } else if constexpr (Size > kSmallestRotation) {
    rotate_blocks<Size / 2>(in, count, out, finder);
  }
}

Bounds rotate(const float* in, int64_t count, float* out) {
  BoundsFinder finder;
  rotate_blocks<kLargestRotation>(in, count, out, finder);
  return finder.bounds();
}

}  // namespace
}  // namespace ndt::kernel
