// The kernels for AVX-512. Those for bfloat16 also need its BF16 extension. Those for int8 come
// with and without VNNI.

#include <immintrin.h>

#include "cgo/kernels/table.h"

namespace ndt::kernel {
namespace {

constexpr int kLanes = 16;
// A tile's 24 sums, 4 vectors of weights and one of a row fit in the 32 registers.
constexpr int kTileSums = 24;
constexpr int kPanelVectors = 4;

using Floats = float __attribute__((vector_size(64)));
using Ints = int32_t __attribute__((vector_size(64)));

__mmask16 first_lanes(int64_t count) { return static_cast<__mmask16>((1U << count) - 1); }

Floats load_part(const float* from, int64_t count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

void store_part(float* to, Floats v, int64_t count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), v);
}

// If either operand is NaN, these give the second.
Floats larger(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, a, b); }
Floats smaller(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, a, b); }

Floats fused(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
Floats nearest(Floats v) {
  return _mm512_maskz_roundscale_ps(0xffff, v, _MM_FROUND_TO_NEAREST_INT);
}

void store_uint8(uint8_t* to, Ints v) {
  _mm512_mask_cvtepi32_storeu_epi8(to, 0xffff, reinterpret_cast<__m512i>(v));
}

Floats load_bfloat16(const void* from) {
  const __m512i halves = _mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_epi16(from));
  return reinterpret_cast<Floats>(reinterpret_cast<Ints>(halves) << 16);
}

Floats load_float16(const void* from) {
  return _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_epi16(from));
}

void store_float16(void* to, Floats v) {
  _mm256_storeu_epi16(to, _mm512_maskz_cvtps_ph(0xffff, v, _MM_FROUND_TO_NEAREST_INT));
}

Ints look_up(const int8_t (&table)[16], Ints places) {
  const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return reinterpret_cast<Ints>(_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xffff, entries),
                                                    reinterpret_cast<__m512i>(places)));
}

[[gnu::always_inline]] inline Ints negate_bytes(Ints bytes, Ints signs, int bit) {
  const auto all = reinterpret_cast<__m512i>(bytes);
  const __mmask64 chosen = _mm512_test_epi8_mask(reinterpret_cast<__m512i>(signs),
                                                 _mm512_set1_epi8(static_cast<char>(1 << bit)));
  return reinterpret_cast<Ints>(_mm512_mask_sub_epi8(all, chosen, _mm512_setzero_si512(), all));
}

// With the intrinsic, GCC spills the sums to memory.
Floats add_products_of_bytes(Floats sum, Floats row, Floats weights) {
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(weights));
  return sum;
}

Floats add_products_of_shorts(Floats sum, Floats row, Floats weights) {
  asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(weights));
  return sum;
}

}  // namespace
}  // namespace ndt::kernel

#include "cgo/kernels/x86/common.h"
// These need that one.
#include "cgo/kernels/simd/kernels.h"
#include "cgo/kernels/x86/multipliers.h"

namespace ndt::kernel {
namespace {

struct BFloat16Multiplier : ByWords {
  static constexpr Numbers kNumbers = Numbers::kBFloat16;

  static Floats add(Floats sum, Floats row, Floats weights) {
    return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(row),
                            reinterpret_cast<__m512bh>(weights));
  }

  static void convert(const float* in, int64_t count, uint16_t* out) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const int64_t part = count - i < kLanes ? count - i : kLanes;
      const auto halves = reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(load_part(in + i, part)));
      _mm256_mask_storeu_epi16(out + i, first_lanes(part), halves);
    }
  }
};

}  // namespace

extern constinit const Kernels kAvx512 = make_kernels<PairMultiplier, BFloat16Multiplier>("avx512");
extern constinit const Kernels kAvx512Vnni = make_kernels<VnniMultiplier>("avx512vnni");

}  // namespace ndt::kernel
