// Norms, and the mean of an image.

#include "cgo/kernels/norms.h"

#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

// Reads three arguments: a weight, a bias and epsilon.
struct NormArguments {
  NormArguments(const IValue* args, int64_t channels)
      : gain(read_vector(args[0], channels)),
        shift(read_vector(args[1], channels)),
        norm{floats(gain), floats(shift), static_cast<float>(args[2].toDouble())} {}
  const Tensor gain, shift;
  const Norm norm;
};

// Images that each lie as one line.
Held as_lines(const Tensor& tensor) {
  Held held = as_images(tensor);
  if (!held.images.part({Range{0, 1}, {0, held.images.height}, {0, held.images.width}})
           .is_one_line()) {
    copy_into(tensor, (held = as_images(new_images(tensor.sizes()))).tensor);
  }
  held.images.width *= std::exchange(held.images.height, 1);
  return held;
}

IValue normalize_rows(const IValue* args) {
  const Tensor& input = args[0].toTensor();
  const Held in = as_rows(input), out = as_rows(empty(input.sizes()));
  layer_norm(in.images, NormArguments(args + 1, in.images.channels).norm, args[4].toBool(),
             out.images);
  return out.tensor;
}

IValue normalize_groups(const IValue* args) {
  const Tensor& input = args[0].toTensor();
  const int64_t groups = args[1].toInt();
  TORCH_CHECK(groups > 0 && input.size(1) % groups == 0, "the shape ", input.sizes(),
              " does not make ", groups, " groups");
  if (input.numel() == 0) return empty(input.sizes());
  const Held in = as_lines(input), out = as_lines(new_images(input.sizes()));
  group_norm(in.images, groups, NormArguments(args + 2, in.images.channels).norm,
             read_activation(args + 5), out.images);
  return out.tensor;
}

IValue average_images(const IValue* args) {
  const Tensor& input = args[0].toTensor();
  const Held in = as_lines(input);
  at::DimVector sizes(args[1].toBool() ? input.dim() : 2, 1);
  sizes[0] = in.images.count;
  sizes[1] = in.images.channels;
  const Tensor out = empty(sizes);
  if (input.numel() == 0) return out.fill_(NAN);
  average(in.images, floats(out));
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  const std::string norm = "Tensor? weight, Tensor? bias, float eps";
  define<normalize_rows>(library, "layer_norm",
                         "(Tensor input, " + norm + ", bool centres) -> Tensor");
  define<normalize_groups>(
      library, "group_norm",
      "(Tensor input, int groups, " + norm + ", " + kActivation + ") -> Tensor");
  define<average_images>(library, "average", "(Tensor self, bool keepdim) -> Tensor");
}

}  // namespace ndt::layers
