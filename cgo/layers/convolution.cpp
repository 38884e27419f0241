// Convolutions.

#include "cgo/kernels/convolution.h"

#include <bit>

#include "cgo/layers/registration.h"
#include "cgo/layers/windows.h"

namespace ndt::layers {
namespace {

struct PackedConvolution final : torch::CustomClassHolder {
  std::unique_ptr<Convolution> kernel;
  Sliding sliding;
  Pair surplus;  // how much more padding there is at the end; if transposed, how much more output
  int64_t inputs, outputs;
  int64_t rank;  // With 3, it runs on images that have one line.
  bool direct, transposed;

  Pair extent(const Images& in, at::IntArrayRef shape) const {
    if (!transposed) return count_windows(in, sliding, surplus, /*ceil_mode=*/false, shape);
    const auto along = [&](int axis, int64_t size) {
      const int64_t outputs = (size - 1) * sliding.stride[axis] - 2 * sliding.padding[axis] +
                              sliding.size[axis] + surplus[axis];
      TORCH_CHECK(size > 0 && outputs > 0, "the shape ", shape,
                  " is too small for this transposed convolution");
      return outputs;
    };
    return {along(0, in.height), along(1, in.width)};
  }
};

std::unique_ptr<Convolution> make_kernel(std::string_view method, const Format& format,
                                         const Filters& f, int64_t groups, const Sliding& s,
                                         const float* scales) {
  const auto matrix = [&](int64_t group, Lifetime lifetime) {
    const int64_t taps = s.size[0] * s.size[1], columns = f.outputs / groups,
                  first = group * columns;
    const Unpacked weights = {&kFloat32, f.weights + first * taps * f.inputs, taps, f.inputs,
                              scales ? scales + first : nullptr};
    return pack(format, weights, columns, f.bias ? f.bias + first : nullptr, lifetime);
  };
  TORCH_CHECK(&format == &kFloat32 || &format == &kBFloat16 || &format == &kInt8, "the format ",
              format.name, " is not for convolutions");
  const bool exact = &format == &kFloat32, plain = groups == 1 && s.dilation == Pair{1, 1};
  if (method == "direct" && (exact || groups == 1)) {
    std::vector<Matrix> matrices;
    for (int64_t group = 0; group < groups; ++group)
      matrices.push_back(matrix(group, Lifetime::kModel));
    return direct_convolution(std::move(matrices), s);
  }
  if (method == "depthwise" && exact && f.inputs * groups == f.outputs &&
      std::has_single_bit<uint64_t>(f.inputs) && f.inputs <= kernels_for()->lanes) {
    return depthwise_convolution(f, s);
  }
  if (method == "transposed" && plain && !scales && s.size[0] >= s.stride[0] &&
      s.size[1] >= s.stride[1]) {
    return transposed_convolution(format, f, s);
  }
  TORCH_CHECK((method == "winograd2" || method == "winograd4") && exact && plain &&
                  (s.size == Pair{3, 3} && s.stride == Pair{1, 1}),
              "the method ", method, " does not suit these weights");
  return winograd_convolution(matrix(0, Lifetime::kCall), method.back() - '0', s.padding);
}

IValue pack_convolution(const IValue* args) {
  const Tensor& given = args[0].toTensor();
  const std::string_view method = args[5].toStringView();
  const Format& format = supported(read_format(args[6].toStringView()));
  const int64_t groups = args[8].toInt(), transposed = method == "transposed";
  const Tensor weight = read_floats(
      (given.dim() == 3 ? given.unsqueeze(2) : given).permute({transposed, 2, 3, !transposed}));
  TORCH_CHECK(weight.numel() > 0 && groups > 0 && weight.size(0) % groups == 0,
              "weights of the shape ", given.sizes(), " do not make ", groups, " groups");

  auto layer = c10::make_intrusive<PackedConvolution>();
  layer->sliding = read_sliding({weight.size(1), weight.size(2)}, args + 2);
  layer->surplus = read_pair(args[9], -(1 << 14));
  layer->outputs = weight.size(0);
  layer->inputs = weight.size(3) * groups;
  layer->rank = given.dim();
  layer->direct = method == "direct";
  layer->transposed = transposed;
  const Tensor bias = read_vector(args[1], layer->outputs),
               scales = read_scales(args[7], format, given);
  layer->kernel =
      make_kernel(method, format, {floats(weight), floats(bias), layer->outputs, weight.size(3)},
                  groups, layer->sliding, floats(scales));
  return IValue::make_capsule(std::move(layer));
}

// Whether a result may take the place of a residual.
bool is_spare(const Tensor& residual, at::IntArrayRef sizes, const Tensor& input) {
  return residual.sizes() == sizes && residual.stride(1) == 1 &&
         residual.is_non_overlapping_and_dense() && !residual.is_alias_of(input);
}

template <bool MayOverwriteResidual>
IValue convolution(const IValue* args) {
  const auto& layer = unpack<PackedConvolution>(args[1]);
  const Tensor& input = args[0].toTensor();
  return batched(input, layer.rank, [&](const Held& in) {
    TORCH_CHECK(in.images.channels == layer.inputs, "a convolution of ", layer.inputs,
                " input channels cannot take the shape ", input.sizes());
    const auto [height, width] = layer.extent(in.images, input.sizes());
    at::DimVector sizes = {in.images.count, layer.outputs, height, width};
    if (layer.rank == 3) sizes.erase(sizes.begin() + 2);
    const Held residual =
        args[2].isNone() ? Held{} : as_images(expanded(args[2].toTensor(), sizes));
    const bool overwrites = MayOverwriteResidual && layer.kernel->works_in_place() &&
                            is_spare(residual.tensor, sizes, in.tensor);
    const Held out = overwrites ? residual : as_images(new_images(sizes, args + 11));

    const auto steps = read_quantization(args + 6);
    Prelude prelude = {.steps = steps ? &*steps : nullptr};
    Held gain;
    const Tensor shift = read_vector(args[9], layer.inputs);
    if (!args[8].isNone()) {
      TORCH_CHECK(layer.direct, "only a direct convolution takes a gain");
      at::DimVector each(layer.rank, 1);
      each[0] = in.images.count;
      each[1] = layer.inputs;
      gain = as_images(expanded(args[8].toTensor(), each));
      prelude.gain = {gain.images.data, gain.images.image_step};
      prelude.shift = floats(shift);
      if (args[10].toBool()) prelude.activation = {Activation::kClamp, 0, INFINITY};
    }
    layer.kernel->run({in.images, out.images, residual.images, read_activation(args + 3), prelude});
    return out.tensor;
  });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  define<pack_convolution>(library, "pack_convolution",
                           "(Tensor weight, Tensor? bias, " + kSliding +
                               ", str method, str format, Tensor? scales=None, int groups=1, "
                               "int[2] surplus=[0, 0]) -> Capsule");
  // With a gain, it convolves input * gain + shift, through a ReLU if it rectifies. The gain has a
  // value for each channel, and may have one for each image; the shift is a vector.
  const std::string rest =
      kFinish + ", Tensor? gain=None, Tensor? shift=None, bool rectifies=False, " + kPlace;
  define<convolution<false>>(
      library, "convolution",
      "(Tensor input, Capsule weights, Tensor? residual=None, " + rest + ") -> Tensor");
  define<convolution<true>>(
      library, "convolution_",
      "(Tensor input, Capsule weights, Tensor(a!) residual, " + rest + ") -> Tensor(a!)");
}

}  // namespace ndt::layers
