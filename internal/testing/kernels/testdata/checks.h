// The checks. Each compares one entry of a table with a scalar reference, over the sizes at which
// its loops change course.

#pragma once

#include "cgo/kernels/table.h"

namespace ndt::kernel {

// tiles.cpp
void check_float32_tiles(const Kernels& k);
void check_bfloat16_tiles(const Kernels& k);
void check_int8_tiles(const Kernels& k);
void check_bfloat16_halves_tiles(const Kernels& k);
void check_float16_halves_tiles(const Kernels& k);
void check_five_bit_tiles(const Kernels& k);

// weights.cpp
void check_widen_five_bits(const Kernels& k);
void check_narrow_bfloat16(const Kernels& k);
void check_widen_bfloat16(const Kernels& k);
void check_narrow_float16(const Kernels& k);
void check_widen_float16(const Kernels& k);

// conversions.cpp
void check_to_bfloat16(const Kernels& k);
void check_find_bounds(const Kernels& k);
void check_to_levels(const Kernels& k);
void check_rotate(const Kernels& k);
void check_rotate_products(const Kernels& k);

// pixels.cpp
void check_to_pixels8(const Kernels& k);
void check_to_pixels16(const Kernels& k);
void check_pixel8_tiles(const Kernels& k);
void check_pixel16_tiles(const Kernels& k);

// elementwise.cpp
void check_activate(const Kernels& k);
void check_rough_gelu(const Kernels& k);
void check_combine(const Kernels& k);
void check_blend(const Kernels& k);
void check_affine(const Kernels& k);
void check_transpose(const Kernels& k);
void check_lstm(const Kernels& k);
void check_gru(const Kernels& k);

// reductions.cpp
void check_normalize(const Kernels& k);
void check_moments(const Kernels& k);

// logits.cpp
void check_log_softmax(const Kernels& k);
void check_first_above(const Kernels& k);

// softmax.cpp
void check_scale_scores(const Kernels& k);
void check_join_softmax(const Kernels& k);
void check_join_mixed(const Kernels& k);

// pages.cpp
void check_to_shorts(const Kernels& k);
// These are for each type of page, by how many of its values lie in a word.
template <int InWord>
struct PageChecks {
  static void multiply_keys(const Kernels& k);
  static void multiply_values(const Kernels& k);
  static void put_values(const Kernels& k);
  static void share(const Kernels& k);
};

// windows.cpp
void check_max_pool(const Kernels& k);
void check_average_pool(const Kernels& k);
void check_depthwise(const Kernels& k);

// winograd.cpp
void check_winograd2_input(const Kernels& k);
void check_winograd2_output(const Kernels& k);
void check_winograd4_input(const Kernels& k);
void check_winograd4_output(const Kernels& k);

// delta_rule.cpp
void check_delta_rule(const Kernels& k);

// denormals.cpp
void check_without_denormals(const Kernels& k);

}  // namespace ndt::kernel
