// The kernels for AVX-512. Those for bfloat16 and int8 also need its BF16 and VNNI extensions.

#include <immintrin.h>

#include "cgo/kernels/table.h"

namespace ndt::kernel {
namespace {

constexpr int kLanes = 16;
// A tile's 24 sums, 4 vectors of weights and one of a row fit in the 32 registers.
constexpr int kTileRows = 6;
constexpr int kPanelVectors = 4;
constexpr float kLargestUint8 = 255;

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

void prevent_fusion(Floats& v) { asm("" : "+v"(v)); }

template <Precision P>
Floats multiply_add(Floats sum, Floats row, Floats weights) {
  if constexpr (P == Precision::kFloat32) {
    return _mm512_fmadd_ps(row, weights, sum);
  } else if constexpr (P == Precision::kBFloat16) {
    return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(row),
                            reinterpret_cast<__m512bh>(weights));
  } else {
    // With the intrinsic, GCC spills the sums to memory.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(weights));
    return sum;
  }
}

void store_uint8(uint8_t* to, Ints v, int64_t count) {
  _mm512_mask_cvtepi32_storeu_epi8(to, first_lanes(count), reinterpret_cast<__m512i>(v));
}

void to_bfloat16(const float* in, int64_t count, uint16_t* out) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const int64_t part = count - i < kLanes ? count - i : kLanes;
    const auto halves = reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(load_part(in + i, part)));
    _mm256_mask_storeu_epi16(out + i, first_lanes(part), halves);
  }
}

}  // namespace
}  // namespace ndt::kernel

#include "cgo/kernels/simd.h"

namespace ndt::kernel {
extern constinit const Kernels kAvx512 = make_kernels<to_bfloat16>("avx512");
}
