// What the loops of this folder share. They are written once for any instruction set, and the file
// that includes them first defines:
//
//   Floats, Ints, kLanes        its vectors, and how many numbers they hold
//   kTileSums, kPanelVectors    how many vectors a tile has room for, and how many across
//   load_part, store_part       to move the first lanes of a vector
//   store_uint8                 to store each lane's low byte
//   load_bfloat16, load_float16, store_float16   to convert a vector of 16-bit floats
//   look_up                     which replaces each byte, from 0 to 15, by its entry in a table
//   negate_bytes                which negates the bytes whose sign byte has a certain bit
//   larger, smaller             which give the second operand if either is NaN
//   fused                       a * b + c, rounded once
//   nearest                     which rounds to a whole number, a tie to the even one
//   settle                      which has the compiler finish a vector, in a register
//   without_denormals           as in table.h
//
// Nothing here may have external linkage or call the standard library's templates: the linker
// could keep the copy for an instruction set that the CPU lacks.

#pragma once

#include "cgo/kernels/table.h"

#define NDT_UNROLL _Pragma("GCC unroll 32")
#define NDT_INLINE [[gnu::always_inline]] inline
#define NDT_LAMBDA __attribute__((always_inline))

namespace ndt::kernel {
namespace {

constexpr float kInfinity = __builtin_inff();

NDT_INLINE Floats splat(float value) { return value - Floats{}; }

NDT_INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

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

template <class T>
NDT_INLINE T* row(Strip<T> strip, int64_t index) {
  return strip.first + index * strip.step;
}

// Calls body(first, count) for each vector of a row. The count is constant for all but the last.
template <class Body>
NDT_INLINE void each_vector(int64_t length, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) body(i, kLanes);
  if (const int64_t rest = length & (kLanes - 1)) body(i, rest);
}

// Stores value(row, first, count) in each vector of some rows.
template <class Value>
NDT_INLINE void fill(Extent extent, Out out, Value value) {
  for (int64_t r = 0; r < extent.rows; ++r) {
    float* const to = row(out, r);
    each_vector(extent.length, [&](int64_t i, int64_t lanes)
                                   NDT_LAMBDA { store(to + i, value(r, i, lanes), lanes); });
  }
}

NDT_INLINE Ints lane_numbers() {
  Ints lane{};
  NDT_UNROLL for (int i = 0; i < kLanes; ++i) lane[i] = i;
  return lane;
}

NDT_INLINE Floats keep_first(Floats v, int64_t count, float rest) {
  if (count >= kLanes) return v;
  return lane_numbers() < static_cast<int32_t>(count) ? v : splat(rest);
}

// Combines all the lanes of a vector, by halves.
template <class Combine>
NDT_INLINE float reduce(Floats v, Combine combine) {
  NDT_UNROLL for (int half = kLanes / 2; half > 0; half /= 2) {
    v = combine(v, __builtin_shuffle(v, lane_numbers() ^ half));
  }
  return v[0];
}

NDT_INLINE float total(Floats v) {
  return reduce(v, [](Floats a, Floats b) { return a + b; });
}

// Folds value(first, count) over a row, in four chains so that none waits for the last result.
template <class Value, class Combine>
NDT_INLINE float fold(int64_t length, float identity, Value value, Combine combine) {
  Floats result = splat(identity);
  int64_t i = 0;
  for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
    Floats v[4];
    NDT_UNROLL for (int j = 0; j < 4; ++j) v[j] = value(i + j * kLanes, kLanes);
    result = combine(combine(combine(v[0], v[1]), combine(v[2], v[3])), result);
  }
  each_vector(length - i, [&](int64_t j, int64_t lanes) NDT_LAMBDA {
    result = combine(keep_first(value(i + j, lanes), lanes, identity), result);
  });
  return reduce(result, combine);
}

template <class Value>
NDT_INLINE float sum_of(int64_t length, Value value) {
  return fold(length, 0, value, [](Floats a, Floats b) { return a + b; });
}

NDT_INLINE Floats clamp(Floats x, float low, float high) {
  return smaller(splat(high), larger(splat(low), x));
}

NDT_INLINE Ints bits_of(Floats x) { return reinterpret_cast<Ints>(x); }
NDT_INLINE Floats from_bits(Ints x) { return reinterpret_cast<Floats>(x); }

NDT_INLINE Floats absolute(Floats x) { return from_bits(bits_of(x) & 0x7fffffff); }

// Adding this rounds a small number to a whole one, which the sum's low bits then hold.
constexpr float kRounder = 0x1.8p23F;

}  // namespace
}  // namespace ndt::kernel
