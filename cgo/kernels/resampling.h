// Pooling and resizing images. Arguments are trusted here: cgo/layers checks them.

#pragma once

#include "cgo/kernels/images.h"

namespace ndt::kernel {

void max_pool(const Images& in, const Sliding& sliding, const Images& out);

// The padding counts towards a window's size if `counts_padding`, and is the same on both sides.
void average_pool(const Images& in, const Sliding& sliding, bool counts_padding, const Images& out);

// As PyTorch's interpolate. kCorners is bilinear with align_corners.
enum class Interpolation { kNearest, kBilinear, kCorners };
void resize(const Images& in, Interpolation how, const Images& out);

}  // namespace ndt::kernel
