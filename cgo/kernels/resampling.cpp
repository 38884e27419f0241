// Pooling and resizing images.

#include "cgo/kernels/resampling.h"

#include <cmath>
#include <utility>

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// Asks for the pixels that a window has, and those above it and before it have not. The CPU does
// not foresee a walk along several lines.
void fetch_window(const Images& in, const Sliding& s, int64_t image, int64_t y, int64_t x) {
  const int64_t bottom = s.place(0, y, s.size[0] - 1), right = s.place(1, x, s.size[1] - 1);
  for (int64_t i = 0; i < std::min(s.stride[0], s.size[0]); ++i) {
    for (int64_t j = 0; j < std::min(s.stride[1], s.size[1]); ++j) {
      const float* const pixel = in.at(image, bottom - i, right - j);
      for (int64_t c = 0; c < in.channels; c += 16) {
        __builtin_prefetch(pixel + c, 0, 2);
        asm volatile("");  // GCC would drop a loop that only fetches.
      }
    }
  }
}

// Calls visit(window, y, x, where to write) for each output pixel.
template <class Visit>
void slide(const Images& in, const Sliding& s, const Images& out, Visit visit) {
  constexpr int64_t kAhead = 12, kCachedFloats = 1 << 20;
  const bool fetches = in.pixels() * in.channels > kCachedFloats;
  const int64_t cycles = out.width * (out.channels + 32) * s.size[0] * s.size[1] / 8;
  parallel(out.count * out.height, cycles, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i / out.height, y = i % out.height;
      const Range down = s.taps(0, {y, y + 1}, in.height);
      for (int64_t x = 0; x < out.width; ++x) {
        if (fetches && x + kAhead < out.width) fetch_window(in, s, image, y, x + kAhead);
        const Range across = s.taps(1, {x, x + 1}, in.width);
        visit({in.at(image, s.place(0, y, down.begin), s.place(1, x, across.begin)), down.size(),
               across.size(), s.dilation[0] * in.line_step, s.dilation[1] * in.pixel_step},
              y, x, out.at(image, y, x));
      }
    }
  });
}

// The two inputs that an output lies between, along one axis, and the second one's share.
struct Between {
  // The arithmetic is PyTorch's, in float32, so that the same pixels are picked.
  Between(Interpolation how, int64_t index, int64_t inputs, int64_t outputs) {
    const auto ratio = [](int64_t a, int64_t b) {
      return b > 0 ? static_cast<float>(a) / static_cast<float>(b) : 0;
    };
    auto place = static_cast<float>(index);
    if (how == Interpolation::kBilinear) {
      place = std::max(0.F, std::fma(ratio(inputs, outputs), place + 0.5F, -0.5F));
    } else {
      place *=
          how == Interpolation::kCorners ? ratio(inputs - 1, outputs - 1) : ratio(inputs, outputs);
    }
    first = std::min(static_cast<int64_t>(place), inputs - 1);
    second = how == Interpolation::kNearest || inputs == outputs ? first
                                                                 : std::min(first + 1, inputs - 1);
    share = std::clamp(place - static_cast<float>(first), 0.F, 1.F);
  }
  int64_t first, second;
  float share;
};

// Keeps the last two input lines, each resized across.
class WideLines {
 public:
  WideLines(const Images& in, const Between* columns, int64_t width, bool blends, float* scratch)
      : in_(in), columns_(columns), lines_{scratch, 1, 2, width, in.channels}, blends_(blends) {}

  In get(int64_t image, int64_t y) {
    float* line = lines_.at(0, y % 2);
    if (const float* from = in_.at(image, y); std::exchange(held_[y % 2], from) != from)
      widen(from, line);
    return {line, in_.channels};
  }

 private:
  void widen(const float* from, float* to) const {
    const Kernels& kernels = *kernels_for();
    for (const Between* c = columns_; c < columns_ + lines_.width; ++c, to += in_.channels) {
      const float *a = from + c->first * in_.pixel_step, *b = from + c->second * in_.pixel_step;
      if (in_.channels == 1) {
        *to = blends_ ? *a * (1 - c->share) + *b * c->share : *a;
      } else if (blends_) {
        kernels.blend({a}, 1 - c->share, {b}, c->share, {1, in_.channels}, {to});
      } else {
        std::copy_n(a, in_.channels, to);
      }
    }
  }

  const Images& in_;
  const Between* const columns_;
  const Images lines_;
  const bool blends_;
  const float* held_[2] = {};
};

}  // namespace

void max_pool(const Images& in, const Sliding& sliding, const Images& out) {
  const auto kernel = kernels_for()->max_pool;
  slide(in, sliding, out, [&](const Window& window, int64_t, int64_t, float* to) {
    kernel(window, in.channels, to);
  });
}

void average_pool(const Images& in, const Sliding& s, bool counts_padding, const Images& out) {
  const auto kernel = kernels_for()->average_pool;
  const auto padded = [&](int axis, int64_t output, int64_t extent) {
    return std::min(s.size[axis], extent + s.padding[axis] - s.place(axis, output));
  };
  slide(in, s, out, [&](const Window& window, int64_t y, int64_t x, float* to) {
    const int64_t count = counts_padding ? padded(0, y, in.height) * padded(1, x, in.width)
                                         : window.height * window.width;
    kernel(window, in.channels, static_cast<float>(count), to);
  });
}

void resize(const Images& in, Interpolation how, const Images& out) {
  const Kernels& kernels = *kernels_for();
  const Buffer<Between> columns(out.width);
  for (int64_t x = 0; x < out.width; ++x) columns.get()[x] = {how, x, in.width, out.width};
  const int64_t line = out.width * out.channels;
  const Extent extent =
      out.pixel_step == out.channels ? Extent{1, line} : Extent{out.width, out.channels};
  const bool blends =
      how != Interpolation::kNearest && (in.height != out.height || in.width != out.width);
  parallel(out.count * out.height, line / 2, 2 * line,
           [&](int64_t begin, int64_t end, float* scratch) {
             WideLines lines(in, columns.get(), out.width, blends, scratch);
             for (int64_t i = begin; i < end; ++i) {
               const int64_t image = i / out.height, y = i % out.height;
               const Between down(how, y, in.height, out.height);
               const In above = lines.get(image, down.first), below = lines.get(image, down.second);
               const Out to = {out.at(image, y), out.pixel_step};
               if (blends) {
                 kernels.blend(above, 1 - down.share, below, down.share, extent, to);
               } else {
                 kernels.activate({}, above, extent, to);
               }
             }
           });
}

}  // namespace ndt::kernel
