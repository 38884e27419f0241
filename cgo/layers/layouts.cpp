// Tensors as the kernels see them, and the memory of results.

#include "cgo/layers/layouts.h"

namespace ndt::layers {
namespace {

at::DimVector channels_last_strides(at::IntArrayRef sizes, int64_t pixel_step) {
  TORCH_CHECK(sizes.size() == 3 || sizes.size() == 4, "expected 3 or 4 dimensions, got the shape ",
              sizes);
  at::DimVector strides(sizes.size(), 1);
  for (size_t d = sizes.size() - 1; d >= 2; pixel_step *= std::max<int64_t>(1, sizes[d--]))
    strides[d] = pixel_step;
  strides[0] = pixel_step;
  return strides;
}

Tensor empty_channels_last(at::IntArrayRef sizes) {
  return at::detail::empty_strided_cpu(
      sizes, channels_last_strides(sizes, std::max<int64_t>(1, sizes.at(1))), at::kFloat);
}

// The step between a tensor's rows, if they all lie evenly.
std::optional<int64_t> row_step(const Tensor& tensor) {
  const auto sizes = tensor.sizes(), strides = tensor.strides();
  if (sizes.back() > 1 && strides.back() != 1) return {};
  int64_t step = sizes.back(), rows = 1;
  for (size_t d = sizes.size() - 1; d-- > 0; rows *= sizes[d]) {
    if (sizes[d] == 1) continue;
    if (rows == 1) step = strides[d];
    if (strides[d] != step * rows) return {};
  }
  return step;
}

}  // namespace

Strided strided(const Tensor& tensor, size_t rank) {
  const auto sizes = tensor.sizes(), strides = tensor.strides();
  TORCH_CHECK(sizes.size() <= rank && rank <= kMostDimensions, "the shape ", sizes,
              " has too many dimensions");
  Strided array = {floats(tensor), {}};
  for (size_t d = 0; d < sizes.size(); ++d)
    array.steps[rank - sizes.size() + d] = sizes[d] == 1 ? 0 : strides[d];
  return array;
}

void copy_into(const Tensor& from, const Tensor& to) {
  if (from.dim() > kMostDimensions || from.is_neg()) {
    to.copy_(from);
    return;
  }
  const Strided source = strided(from, from.dim());
  evaluate({from.sizes().data(), from.sizes().size()}, {&source, 1}, {}, strided(to, from.dim()));
}

Tensor contiguous(const Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor;
  Tensor out = empty(tensor.sizes());
  copy_into(tensor, out);
  return out;
}

Held as_rows(const Tensor& tensor) {
  const int64_t length = tensor.size(-1), count = length == 0 ? 0 : tensor.numel() / length;
  const auto step = count == 0 ? length : row_step(tensor);
  Tensor held = step ? tensor : contiguous(tensor);
  const float* data = floats(held);
  return {std::move(held), Images::rows(data, count, length, step.value_or(length))};
}

Held as_images(const Tensor& tensor) {
  const auto sizes = tensor.sizes();
  TORCH_CHECK(sizes.size() == 3 || sizes.size() == 4, "expected 3 or 4 dimensions, got the shape ",
              sizes);
  Tensor held = tensor;
  if (sizes[1] > 1 && tensor.stride(1) != 1) copy_into(tensor, held = empty_channels_last(sizes));
  const auto strides = held.strides();
  Images images = {floats(held), sizes[0], sizes.size() == 4 ? sizes[2] : 1, sizes.back(),
                   sizes[1]};
  // A dimension of one has any stride, so it gets the step that makes the pixels one line.
  if (images.width > 1) images.pixel_step = strides.back();
  if (images.width == 1 && images.height > 1) images.pixel_step = strides[2];
  if (images.width == 1 && images.height == 1 && images.count > 1) images.pixel_step = strides[0];
  images.line_step = images.height > 1 ? strides[2] : images.width * images.pixel_step;
  images.image_step = strides[0];
  return {std::move(held), images};
}

Tensor images_beside(const Tensor& slice, at::IntArrayRef sizes, int64_t first, int64_t total) {
  const at::DimVector strides = channels_last_strides(sizes, total);
  const bool fits =
      slice.scalar_type() == at::kFloat && first >= 0 && first <= total - sizes[1] &&
      slice.dim() == std::ssize(sizes) && slice.size(0) == sizes[0] &&
      slice.sizes().slice(2) == sizes.slice(2) && slice.numel() > 0 &&
      slice.storage().nbytes() / sizeof(float) / total == size_t(slice.numel() / slice.size(1));
  return fits ? slice.as_strided(sizes, strides, first) : Tensor();
}

Tensor new_images(at::IntArrayRef sizes, const IValue* place) {
  if (!place || place[0].toListRef().empty()) return empty_channels_last(sizes);
  const auto where = place[0].toDimVector();
  TORCH_CHECK(where.size() == 2 && where[1] > 0, "expected a channel and a number of channels");
  at::DimVector whole(sizes);
  whole[1] = where[1];
  const Tensor out =
      images_beside(place[1].isNone() ? empty_channels_last(whole) : place[1].toTensor(), sizes,
                    where[0], where[1]);
  return out.defined() ? out : empty_channels_last(sizes);  // The cat will refuse it, or copy it.
}

}  // namespace ndt::layers
