// The kernels for AVX2 with FMA, which has no bfloat16.

#include <immintrin.h>

#include "cgo/kernels/table.h"

namespace ndt::kernel {
namespace {

constexpr int kLanes = 8;
// A tile's 12 sums, 2 vectors of weights and one of a row fit in the 16 registers.
constexpr int kTileRows = 6;
constexpr int kPanelVectors = 2;
// vpmaddubsw adds two products in 16 bits. Inputs above 127 could overflow that sum.
constexpr float kLargestUint8 = 127;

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

void prevent_fusion(Floats& v) { asm("" : "+v"(v)); }

template <Precision P>
Floats multiply_add(Floats sum, Floats row, Floats weights) {
  if constexpr (P == Precision::kFloat32) {
    return _mm256_fmadd_ps(row, weights, sum);
  } else {
    Floats products;  // With intrinsics, GCC keeps many of these at once and spills the sums.
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(products)
        : "x"(row), "xm"(weights), "xm"(_mm256_set1_epi16(1)));
    return sum;
  }
}

void store_uint8(uint8_t* to, Ints v, int64_t count) {
  const auto all = reinterpret_cast<__m256i>(v);
  const __m128i shorts =
      _mm_packs_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
  const __m128i bytes = _mm_packus_epi16(shorts, shorts);
  __builtin_memcpy(to, &bytes, count);
}

}  // namespace
}  // namespace ndt::kernel

#include "cgo/kernels/simd.h"

namespace ndt::kernel {
extern constinit const Kernels kAvx2 = make_kernels<nullptr>("avx2");
}
