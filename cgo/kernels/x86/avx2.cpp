// The kernels for AVX2 with FMA and F16C, which cannot multiply bfloat16. Those for int8 come with
// and without AVX-VNNI.

#include <immintrin.h>

#include "cgo/kernels/table.h"

namespace ndt::kernel {
namespace {

constexpr int kLanes = 8;
// A tile's 12 sums, 2 vectors of weights and one of a row fit in the 16 registers.
constexpr int kTileSums = 12;
constexpr int kPanelVectors = 2;

using Floats = float __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));

__m256i first_lanes(int64_t count) {
  return reinterpret_cast<__m256i>(Ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int32_t>(count));
}

Floats load_part(const float* from, int64_t count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}

void store_part(float* to, Floats v, int64_t count) {
  _mm256_maskstore_ps(to, first_lanes(count), v);
}

// If either operand is NaN, these give the second.
Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
Floats smaller(Floats a, Floats b) { return _mm256_min_ps(a, b); }

Floats fused(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
Floats nearest(Floats v) {
  return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

void store_uint8(uint8_t* to, Ints v) {
  const __m256i bytes =
      _mm256_shuffle_epi8(reinterpret_cast<__m256i>(v), _mm256_set1_epi32(0x0c080400));
  _mm_storeu_si64(
      to, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}

Floats load_bfloat16(const void* from) {
  const __m256i halves = _mm256_cvtepu16_epi32(_mm_loadu_si128(static_cast<const __m128i*>(from)));
  return reinterpret_cast<Floats>(_mm256_slli_epi32(halves, 16));
}

Floats load_float16(const void* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from)));
}

void store_float16(void* to, Floats v) {
  _mm_storeu_si128(static_cast<__m128i*>(to), _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

Ints look_up(const int8_t (&table)[16], Ints places) {
  const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return reinterpret_cast<Ints>(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), reinterpret_cast<__m256i>(places)));
}

[[gnu::always_inline]] inline Ints negate_bytes(Ints bytes, Ints signs, int bit) {
  // vpsignb clears a byte whose sign is 0, so each gets a low bit.
  const Ints high = bit > 0 ? (signs | 0x01010101) << (7 - bit) : signs << 7 | 0x01010101;
  return reinterpret_cast<Ints>(
      _mm256_sign_epi8(reinterpret_cast<__m256i>(bytes), reinterpret_cast<__m256i>(high)));
}

// With the intrinsic, GCC spills the sums to memory.
Floats add_products_of_bytes(Floats sum, Floats row, Floats weights) {
  asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(row), "x"(weights));
  return sum;
}

Floats add_products_of_shorts(Floats sum, Floats row, Floats weights) {
  asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(row), "x"(weights));
  return sum;
}

}  // namespace
}  // namespace ndt::kernel

#include "cgo/kernels/x86/common.h"
// These need that one.
#include "cgo/kernels/simd/kernels.h"
#include "cgo/kernels/x86/multipliers.h"

namespace ndt::kernel {
extern constinit const Kernels kAvx2 = make_kernels<PairMultiplier>("avx2");
extern constinit const Kernels kAvx2Vnni = make_kernels<VnniMultiplier>("avx2vnni");
}  // namespace ndt::kernel
