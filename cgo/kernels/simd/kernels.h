// Fills a table with the loops of this folder. vectors.h says what must be defined first.

#pragma once

#include "cgo/kernels/simd/delta_rule.h"
#include "cgo/kernels/simd/depthwise.h"
#include "cgo/kernels/simd/elementwise.h"
#include "cgo/kernels/simd/five_bits.h"
#include "cgo/kernels/simd/halves.h"
#include "cgo/kernels/simd/levels.h"
#include "cgo/kernels/simd/logits.h"
#include "cgo/kernels/simd/pages.h"
#include "cgo/kernels/simd/pixel_tiles.h"
#include "cgo/kernels/simd/pixels.h"
#include "cgo/kernels/simd/reductions.h"
#include "cgo/kernels/simd/rotation.h"
#include "cgo/kernels/simd/tiles.h"
#include "cgo/kernels/simd/windows.h"
#include "cgo/kernels/simd/winograd.h"

namespace ndt::kernel {
namespace {

// The multipliers are as tiles.h describes. That for bfloat16, if any, also has convert().
template <class Int8Multiplier, class... BFloat16Multiplier>
constexpr Kernels make_kernels(const char* name) {
  static_assert(kPanelVectors <= kMostTileVectors);
  using Shorts = PageShorts<Int8Multiplier>;
  Kernels kernels = {.name = name,
                     .lanes = kLanes,
                     .panel_width = kPanelVectors * kLanes,
                     .lowest_level = Int8Multiplier::kLowestLevel,
                     .highest_level = Int8Multiplier::kHighestLevel,
                     .float32 = make_tiles<Float32Multiplier>(),
                     .bfloat16 = {},
                     .int8 = make_tiles<Int8Multiplier>(),
                     .bfloat16_halves = make_tiles<Float32Multiplier, BFloat16Halves>(),
                     .float16_halves = make_tiles<Float32Multiplier, Float16Halves>(),
                     .five_bits = make_tiles<Int8Multiplier, FiveBits, kFewRows>(),
                     .pixels8 = make_tiles<Int8Multiplier, PixelWords>(),
                     .pixels16 = make_tiles<ShortPixels<Int8Multiplier>, PixelWords>(),
                     .widen_five_bits = widen_five_bits<Int8Multiplier>,
                     .as_bfloat16 = {narrow<BFloat16Halves>, widen<BFloat16Halves>},
                     .as_float16 = {narrow<Float16Halves>, widen<Float16Halves>},
                     .to_bfloat16 = nullptr,
                     .find_bounds = find_bounds,
                     .to_levels = to_levels,
                     .rotate = rotate,
                     .rotate_products = rotate_products,
                     .to_pixels8 = to_pixels<Int8Multiplier>,
                     .to_pixels16 = to_pixels<ShortPixels<Int8Multiplier>>,
                     .activate = activate,
                     .combine = combine,
                     .blend = blend,
                     .affine = affine,
                     .normalize = normalize,
                     .transpose = transpose,
                     .moments = moments,
                     .log_softmax = log_softmax,
                     .first_above = first_above,
                     .to_shorts = to_shorts,
                     .scale_scores = scale_scores,
                     .join_softmax = join_softmax,
                     .join_mixed = join_mixed,
                     .float32_pages = kFloatPages,
                     .int16_pages = kLevelPages<Shorts, Shorts>,
                     .int8_pages = kLevelPages<Shorts, PageBytes<typename Int8Multiplier::OfWords>>,
                     .max_pool = max_pool,
                     .average_pool = average_pool,
                     .depthwise = depthwise,
                     .winograd = {{winograd_input<2>, winograd_output<2>},
                                  {winograd_input<4>, winograd_output<4>}},
                     .lstm = lstm,
                     .gru = gru,
                     .delta_rule = delta_rule,
                     .without_denormals = without_denormals};
  ((kernels.bfloat16 = make_tiles<BFloat16Multiplier>()), ...);
  ((kernels.to_bfloat16 = BFloat16Multiplier::convert), ...);
  return kernels;
}

}  // namespace
}  // namespace ndt::kernel
