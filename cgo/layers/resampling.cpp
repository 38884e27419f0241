// Pooling and resizing.

#include "cgo/kernels/resampling.h"

#include "cgo/layers/registration.h"
#include "cgo/layers/windows.h"

namespace ndt::layers {
namespace {

IValue pool(const IValue* args) {
  const Tensor& input = args[0].toTensor();
  const Sliding s = read_sliding(read_pair(args[1], 1), args + 2);
  const std::string_view kind = args[6].toStringView();
  TORCH_CHECK(kind == "max" || kind == "mean" || kind == "padded_mean", "unknown pooling ", kind);
  return batched(input, 4, [&](const Held& in) {
    const auto [height, width] = count_windows(in.images, s, {}, args[5].toBool(), input.sizes());
    const Held out =
        as_images(new_images({in.images.count, in.images.channels, height, width}, args + 7));
    if (kind == "max") {
      max_pool(in.images, s, out.images);
    } else {
      average_pool(in.images, s, kind == "padded_mean", out.images);
    }
    return out.tensor;
  });
}

Interpolation read_interpolation(std::string_view name) {
  if (name == "nearest") return Interpolation::kNearest;
  if (name == "bilinear") return Interpolation::kBilinear;
  TORCH_CHECK(name == "corners", "unknown interpolation ", name);
  return Interpolation::kCorners;
}

IValue resize_images(const IValue* args) {
  const Tensor& input = args[0].toTensor();
  const auto size = args[1].toDimVector();
  TORCH_CHECK(input.dim() == 4 && size.size() == 2, "expected images and two sizes");
  at::DimVector sizes(input.sizes());
  for (int axis = 0; axis < 2; ++axis) {
    const bool overflows = c10::mul_overflows(
        size[axis], args[2].toBool() ? input.size(2 + axis) : 1, &sizes[2 + axis]);
    TORCH_CHECK(!overflows && input.size(2 + axis) > 0 && size[axis] > 0,
                "cannot resize the shape ", input.sizes(), " by ", at::IntArrayRef(size));
  }
  const bool channels_last = args[4].toBool();
  const Tensor out = channels_last ? new_images(sizes, args + 5) : empty(sizes);
  if (out.numel() == 0) return out;
  // Otherwise each channel is an image of its own.
  const auto view = [&](const Tensor& t) {
    return as_images(channels_last ? t : contiguous(t).view({-1, 1, t.size(2), t.size(3)}));
  };
  resize(view(input).images, read_interpolation(args[3].toStringView()), view(out).images);
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  define<pool>(library, "pool",
               "(Tensor self, int[2] kernel_size, " + kSliding + ", bool ceil_mode, str kind, " +
                   kPlace + ") -> Tensor");
  define<resize_images>(library, "resize",
                        "(Tensor self, int[] size, bool is_factor, str mode, bool channels_last, " +
                            kPlace + ") -> Tensor");
}

}  // namespace ndt::layers
