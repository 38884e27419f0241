// 16-bit floats that are multiplied as float32: readers for tiles, and conversions.

#pragma once

#include "cgo/kernels/simd/vectors.h"

namespace ndt::kernel {
namespace {

template <Floats (*Load)(const void*), void (*Store)(void*, Floats)>
struct HalvesReader {
  static constexpr int kUnit = 1, kEighths = 4;
  static constexpr auto load = Load;
  static constexpr auto store = Store;

  template <class Multiplier, int Vectors>
  NDT_INLINE static Floats read(const Word* unit, int, int vector) {
    return Load(unit + vector * kLanes / 2);
  }
};

void store_high_halves(void* to, Floats v) {
  using Shorts = uint16_t __attribute__((vector_size(2 * kLanes)));
  const Shorts halves = __builtin_convertvector(bits_of(v) >> 16, Shorts);
  __builtin_memcpy(to, &halves, sizeof halves);
}

using BFloat16Halves = HalvesReader<load_bfloat16, store_high_halves>;
using Float16Halves = HalvesReader<load_float16, store_float16>;

template <class Kind>
void narrow(const float* in, int64_t count, uint16_t* out) {
  each_vector(count, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
    uint16_t halves[kLanes];
    Kind::store(halves, load(in + i, lanes));
    __builtin_memcpy(out + i, halves, lanes * sizeof *out);
  });
}

template <class Kind>
void widen(const uint16_t* in, int64_t count, float* out) {
  each_vector(count, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
    if (lanes == kLanes) return store(out + i, Kind::load(in + i));
    uint16_t halves[kLanes] = {};
    __builtin_memcpy(halves, in + i, lanes * sizeof *in);
    store(out + i, Kind::load(halves), lanes);
  });
}

}  // namespace
}  // namespace ndt::kernel
