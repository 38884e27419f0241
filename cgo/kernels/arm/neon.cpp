// The kernels for NEON, which every 64-bit Arm CPU has. Those for int8 come with and without the
// dot product.

#include <arm_neon.h>

#include "cgo/kernels/table.h"

namespace ndt::kernel {
namespace {

constexpr int kLanes = 4;
// A tile's 24 sums, 4 vectors of weights and one of a row fit in the 32 registers.
constexpr int kTileSums = 24;
constexpr int kPanelVectors = 4;

using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));

// NEON has no masks, so these two go lane by lane.
Floats load_part(const float* from, int64_t count) {
  Floats v{};
  if (count > 0) v[0] = from[0];
  if (count > 1) v[1] = from[1];
  if (count > 2) v[2] = from[2];
  return v;
}

void store_part(float* to, Floats v, int64_t count) {
  if (count > 0) to[0] = v[0];
  if (count > 1) to[1] = v[1];
  if (count > 2) to[2] = v[2];
}

// Neither fmax nor fmaxnm gives the second operand if either is NaN.
Floats larger(Floats a, Floats b) { return a > b ? a : b; }
Floats smaller(Floats a, Floats b) { return a < b ? a : b; }

Floats fused(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
Floats nearest(Floats v) { return vrndnq_f32(v); }

[[gnu::always_inline]] inline void settle(Floats& v) { asm volatile("" : "+w"(v)); }

void store_uint8(uint8_t* to, Ints v) {
  const uint8x8_t bytes = vqtbl1_u8(vreinterpretq_u8_s32(v), vcreate_u8(0x0c080400));
  __builtin_memcpy(to, &bytes, kLanes);
}

uint16x4_t load_halves(const void* from) {
  return vreinterpret_u16_u8(vld1_u8(static_cast<const uint8_t*>(from)));
}

Floats load_bfloat16(const void* from) {
  return vreinterpretq_f32_u32(vshll_n_u16(load_halves(from), 16));
}

Floats load_float16(const void* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(load_halves(from)));
}

void store_float16(void* to, Floats v) {
  vst1_u8(static_cast<uint8_t*>(to), vreinterpret_u8_f16(vcvt_f16_f32(v)));
}

Floats four_bit_levels(Ints v) {
  return vreinterpretq_f32_s8(
      vqtbl1q_s8(vld1q_s8(kFourBitLevels), vreinterpretq_u8_s32(v & 0x0f0f0f0f)));
}

void without_denormals(void (*work)(void*), void* with) {
  constexpr uint64_t kFlushToZero = 1 << 24;  // It applies to inputs and results alike.
  struct Mode {
    Mode() { asm volatile("mrs %0, fpcr" : "=r"(bits)); }
    ~Mode() { set(bits); }
    static void set(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
    uint64_t bits;
  } const before;
  Mode::set(before.bits | kFlushToZero);
  work(with);
}

// Both multipliers take signed bytes, so the levels of a row have 7 bits.
struct WideningMultiplier {
  static constexpr Precision kPrecision = Precision::kInt8;
  static constexpr int kLargestUint8 = 127;

  static int16x8_t pairs(Floats row, Floats weights) {
    const int8x16_t a = vreinterpretq_s8_f32(row), b = vreinterpretq_s8_f32(weights);
    return vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
  }

  static Floats first(Floats row, Floats weights) {
    Floats sum = vreinterpretq_f32_s32(vpaddlq_s16(pairs(row, weights)));
    settle(sum);
    return sum;
  }

  static Floats add(Floats sum, Floats row, Floats weights) {
    sum = vreinterpretq_f32_s32(vpadalq_s16(vreinterpretq_s32_f32(sum), pairs(row, weights)));
    settle(sum);  // GCC would keep many products at once, and spill the sums.
    return sum;
  }
};

// Only the assembler is told. The intrinsic would need a compiler flag, which would let newer
// instructions into the other table.
#ifdef __ARM_FEATURE_DOTPROD
#define NDT_ALLOW_DOT
#else
#define NDT_ALLOW_DOT ".arch armv8.2-a+dotprod\n\t"
#endif

struct DotMultiplier {
  static constexpr Precision kPrecision = Precision::kInt8;
  static constexpr int kLargestUint8 = 127;

  static Floats add(Floats sum, Floats row, Floats weights) {
    asm(NDT_ALLOW_DOT "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(row), "w"(weights));
    return sum;
  }

  static Floats first(Floats row, Floats weights) { return add(Floats{}, row, weights); }
};

}  // namespace
}  // namespace ndt::kernel

#include "cgo/kernels/simd/kernels.h"

namespace ndt::kernel {
extern constinit const Kernels kNeon = make_kernels<WideningMultiplier>("neon");
extern constinit const Kernels kNeonDot = make_kernels<DotMultiplier>("neondot");
}  // namespace ndt::kernel
