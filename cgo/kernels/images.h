// Channels-last images, and windows that slide over them.

#pragma once

#include <array>

#include "cgo/kernels/host.h"
#include "cgo/kernels/table.h"

namespace ndt::kernel {

using Pair = std::array<int64_t, 2>;  // height, width
using Box = std::array<Range, 3>;     // images, lines, pixels

// A batch in which each pixel's channels are contiguous. The rows of a matrix are one line.
struct Images {
  float* data = nullptr;
  int64_t count = 0, height = 0, width = 0, channels = 0;
  int64_t pixel_step = channels, line_step = width * pixel_step, image_step = height * line_step;

  static Images rows(const float* data, int64_t count, int64_t length, int64_t step) {
    return {const_cast<float*>(data), 1, 1, count, length, step};
  }

  int64_t pixels() const { return count * height * width; }
  float* at(int64_t image, int64_t y = 0, int64_t x = 0) const {
    return data + image * image_step + y * line_step + x * pixel_step;
  }
  // Whether all the pixels lie as if in one line.
  bool is_one_line() const {
    return (height == 1 || line_step == width * pixel_step) &&
           (count == 1 || image_step == height * width * pixel_step);
  }

  // These give no images for no images.
  Images part(const Box& box) const {
    if (!data) return {};
    return {at(box[0].begin, box[1].begin, box[2].begin),
            box[0].size(),
            box[1].size(),
            box[2].size(),
            channels,
            pixel_step,
            line_step,
            image_step};
  }
  // The pixels that lie whole gaps from one.
  Images every(Pair gaps, Pair from = {}) const {
    if (!data) return {};
    return {at(0, from[0], from[1]),
            count,
            divide_up(height - from[0], gaps[0]),
            divide_up(width - from[1], gaps[1]),
            channels,
            pixel_step * gaps[1],
            line_step * gaps[0],
            image_step};
  }
  Images some_channels(int64_t first, int64_t number) const {
    if (!data) return {};
    return {data + first, count, height, width, number, pixel_step, line_step, image_step};
  }
};

// How a window slides over an image. The padding is that before the first pixel; the size of the
// output says how much follows the last.
struct Sliding {
  Pair size, stride, padding, dilation;

  // Where a tap of an output's window lies, along an axis.
  int64_t place(int axis, int64_t output, int64_t tap = 0) const {
    return output * stride[axis] - padding[axis] + tap * dilation[axis];
  }
  // The taps that fall inside an image for any of some outputs, and those between them.
  Range taps(int axis, Range outputs, int64_t extent) const {
    const int64_t first = place(axis, outputs.begin), last = place(axis, outputs.end - 1);
    Range inside = {last < 0 ? divide_up(-last, dilation[axis]) : 0, size[axis]};
    if (first + (size[axis] - 1) * dilation[axis] >= extent) {
      inside.end = divide_up(extent - first, dilation[axis]);
    }
    return inside.size() > 0 ? inside : Range{0, 0};
  }
};

}  // namespace ndt::kernel
