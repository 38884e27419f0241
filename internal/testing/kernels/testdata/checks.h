// The checks. Each compares one entry of a table with a scalar reference, over the sizes at which
// its loops change course.

#pragma once

#include "cgo/kernels/table.h"

namespace ndt::kernel {

// tiles.cpp
void check_float32_tiles(const Kernels& k);
void check_bfloat16_tiles(const Kernels& k);
void check_int8_tiles(const Kernels& k);
void check_halves_bfloat16_tiles(const Kernels& k);
void check_halves_float16_tiles(const Kernels& k);
void check_blocks8_tiles(const Kernels& k);
void check_blocks4_tiles(const Kernels& k);

// narrow.cpp
void check_to_halves_bfloat16(const Kernels& k);
void check_to_halves_float16(const Kernels& k);
void check_to_blocks8(const Kernels& k);
void check_to_blocks4(const Kernels& k);

// conversions.cpp
void check_to_bfloat16(const Kernels& k);
void check_to_groups(const Kernels& k);

// elementwise.cpp
void check_activate(const Kernels& k);
void check_combine(const Kernels& k);
void check_blend(const Kernels& k);
void check_affine(const Kernels& k);
void check_transpose(const Kernels& k);
void check_lstm(const Kernels& k);
void check_gru(const Kernels& k);

// reductions.cpp
void check_normalize(const Kernels& k);
void check_moments(const Kernels& k);
void check_exponentiate(const Kernels& k);

// windows.cpp
void check_max_pool(const Kernels& k);
void check_average_pool(const Kernels& k);
void check_depthwise(const Kernels& k);

// winograd.cpp
void check_winograd2_input(const Kernels& k);
void check_winograd2_output(const Kernels& k);
void check_winograd4_input(const Kernels& k);
void check_winograd4_output(const Kernels& k);

// denormals.cpp
void check_without_denormals(const Kernels& k);

}  // namespace ndt::kernel
