// Fills a table with the loops of this folder. vectors.h says what must be defined first.

#pragma once

#include "cgo/kernels/simd/elementwise.h"
#include "cgo/kernels/simd/levels.h"
#include "cgo/kernels/simd/halves.h"
#include "cgo/kernels/simd/reductions.h"
#include "cgo/kernels/simd/tiles.h"
#include "cgo/kernels/simd/windows.h"
#include "cgo/kernels/simd/winograd.h"

namespace ndt::kernel {
namespace {

// The multipliers are as tiles.h describes. That for bfloat16, if any, also has convert().
template <class Int8Multiplier, class... BFloat16Multiplier>
constexpr Kernels make_kernels(const char* name) {
  static_assert(kPanelVectors <= kMostTileVectors);
  Kernels kernels = {
      .name = name,
      .lanes = kLanes,
      .panel_width = kPanelVectors * kLanes,
      .largest_uint8 = Int8Multiplier::kLargestUint8,
      .tile_rows = {},
      .tile = {},
      .to_bfloat16 = nullptr,
      .to_groups = to_groups<Int8Multiplier::kLargestUint8>,
      .narrow = {to_halves<Precision::kHalvesBFloat16>, to_halves<Precision::kHalvesFloat16>,
                 to_blocks<Precision::kBlocks8>, to_blocks<Precision::kBlocks4>},
      .activate = activate,
      .combine = combine,
      .blend = blend,
      .affine = affine,
      .normalize = normalize,
      .transpose = transpose,
      .moments = moments,
      .exponentiate = exponentiate,
      .max_pool = max_pool,
      .average_pool = average_pool,
      .depthwise = depthwise,
      .winograd = {{winograd_input<2>, winograd_output<2>},
                   {winograd_input<4>, winograd_output<4>}},
      .lstm = lstm,
      .gru = gru,
      .without_denormals = without_denormals};
  add_tiles<Float32Multiplier>(kernels);
  add_tiles<Int8Multiplier>(kernels);
  add_narrow_tiles<Float32Multiplier, Precision::kHalvesBFloat16>(kernels);
  add_narrow_tiles<Float32Multiplier, Precision::kHalvesFloat16>(kernels);
  add_narrow_tiles<Int8Multiplier, Precision::kBlocks8>(kernels);
  add_narrow_tiles<Int8Multiplier, Precision::kBlocks4>(kernels);
  (add_tiles<BFloat16Multiplier>(kernels), ...);
  ((kernels.to_bfloat16 = BFloat16Multiplier::convert), ...);
  return kernels;
}

}  // namespace
}  // namespace ndt::kernel
