// The kernels for NEON, which every 64-bit Arm CPU has. Those for int8 come plain, with the dot
// product, and with i8mm.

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

Ints look_up(const int8_t (&table)[16], Ints places) {
  return vreinterpretq_s32_s8(vqtbl1q_s8(vld1q_s8(table), vreinterpretq_u8_s32(places)));
}

[[gnu::always_inline]] inline Ints negate_bytes(Ints bytes, Ints signs, int bit) {
  const int8x16_t all = vreinterpretq_s8_s32(bytes);
  const uint8x16_t chosen = vtstq_u8(vreinterpretq_u8_s32(signs), vdupq_n_u8(1 << bit));
  return vreinterpretq_s32_s8(vbslq_s8(chosen, vnegq_s8(all), all));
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

}  // namespace
}  // namespace ndt::kernel

#include "cgo/kernels/simd/kernels.h"

namespace ndt::kernel {
namespace {

struct SignedBytes : ByWords {
  static constexpr Numbers kNumbers = Numbers::kInt8;
  static constexpr int kLowestLevel = -128, kHighestLevel = 127;

  // The rows of a tile share the sorting of the weights into each word's first and second level.
  static Floats add_shorts(Floats sum, Floats row, Floats weights) {
    const int16x8_t pair = vreinterpretq_s16_f32(row);
    const int16x8_t sorted =
        __builtin_shuffle(vreinterpretq_s16_f32(weights), int16x8_t{0, 2, 4, 6, 1, 3, 5, 7});
    const int32x4_t half =
        vmlal_laneq_s16(vreinterpretq_s32_f32(sum), vget_low_s16(sorted), pair, 0);
    return vreinterpretq_f32_s32(vmlal_high_laneq_s16(half, sorted, pair, 1));
  }
};

struct WideningMultiplier : SignedBytes {
  using OfWords = WideningMultiplier;
  static Floats add(Floats sum, Floats row, Floats weights) {
    const int8x16_t a = vreinterpretq_s8_f32(row), b = vreinterpretq_s8_f32(weights);
    // Two products of -128 by -128 would overflow 16 bits, so they are added in 32.
    const int32x4_t fours = vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b))),
                                       vpaddlq_s16(vmull_high_s8(a, b)));
    sum = vreinterpretq_f32_s32(vreinterpretq_s32_f32(sum) + fours);
    settle(sum);  // GCC would keep many products at once, and spill the sums.
    return sum;
  }
};

// Only the assembler is told. The intrinsics would need a compiler flag, which would let newer
// instructions into the other tables.
#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
#define NDT_ALLOW_NEWER
#elif defined(__ARM_FEATURE_DOTPROD)
#define NDT_ALLOW_NEWER ".arch_extension i8mm\n\t"
#else
#define NDT_ALLOW_NEWER ".arch armv8.2-a+dotprod+i8mm\n\t"
#endif

struct DotMultiplier : SignedBytes {
  using OfWords = DotMultiplier;
  static Floats add(Floats sum, Floats row, Floats weights) {
    asm(NDT_ALLOW_NEWER "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(row), "w"(weights));
    return sum;
  }
};

// smmla multiplies 8 levels of two rows by those of two columns, and gives the four sums by rows.
struct SquareMultiplier : SignedBytes {
  using OfWords = DotMultiplier;
  static constexpr int kSide = 2;

  static Floats row(const Word* const* rows, int64_t k) {
    return vcombine_f32(vld1_f32(rows[0] + k), vld1_f32(rows[1] + k));
  }
  static Floats arranged(Floats first, Floats second, int part) {
    return part == 0 ? vzip1q_f32(first, second) : vzip2q_f32(first, second);
  }
  static Floats row_sums(Floats first, Floats second, int row) {
    return __builtin_shuffle(first, second, Ints{0, 1, 4, 5} + 2 * row);
  }
  static Floats add(Floats sum, Floats rows, Floats weights) {
    asm(NDT_ALLOW_NEWER "smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(rows), "w"(weights));
    return sum;
  }
};

}  // namespace

extern constinit const Kernels kNeon = make_kernels<WideningMultiplier>("neon");
extern constinit const Kernels kNeonDot = make_kernels<DotMultiplier>("neondot");
extern constinit const Kernels kNeonI8mm = make_kernels<SquareMultiplier>("neoni8mm");

}  // namespace ndt::kernel
