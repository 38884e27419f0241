// Convolutions.

#include "cgo/kernels/convolution.h"

#include <bit>

#include "cgo/kernels/chain.h"
#include "cgo/layers/registration.h"
#include "cgo/layers/windows.h"

namespace ndt::layers {
namespace {

struct PackedLayer {
  std::shared_ptr<const Convolution> kernel;
  Sliding sliding;
  Pair surplus;  // how much more padding there is at the end; if transposed, how much more output
  int64_t inputs, outputs;
  const Format* format;
  bool direct, transposed, can_be_chained;
  // The call gives these for the last layer of a chain, and for the first.
  Activation activation = {};
  std::optional<Quantization> steps = {};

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

// One layer, or a chain of them.
struct PackedConvolution final : torch::CustomClassHolder {
  PackedConvolution(std::vector<PackedLayer> layers, int64_t rank)
      : layers(std::move(layers)), rank(rank) {}
  const std::vector<PackedLayer> layers;
  const int64_t rank;  // With 3, it runs on images that have one line.
};

bool suits_direct(const Format& format, const Filters& f, int64_t groups) {
  if (&format == &kFloat32) return true;
  const bool fills_words = format.row_words(f.inputs) * format.values_in_word() == f.inputs;
  return f.inputs * groups <= kMostPixelChannels &&
         (groups == 1 || format.by_pixels || fills_words);
}

std::unique_ptr<Convolution> make_kernel(std::string_view method, const Format& format,
                                         const Filters& f, int64_t groups, const Sliding& s) {
  TORCH_CHECK(&format == &kFloat32 || &format == &kBFloat16 || format.by_pixels || f.scales,
              "the format ", format.name, " is not for convolutions with float weights");
  const bool exact = &format == &kFloat32, plain = groups == 1 && s.dilation == Pair{1, 1};
  if (method == "direct" && suits_direct(format, f, groups)) {
    return direct_convolution(format, f, groups, s);
  }
  if (method == "unfolded" && format.by_pixels && plain &&
      f.inputs * s.size[0] * s.size[1] <= kMostPixelChannels) {
    return unfolded_convolution(format, f, s);
  }
  if (method == "depthwise" && exact && f.inputs * groups == f.outputs &&
      std::has_single_bit<uint64_t>(f.inputs) && f.inputs <= kernels_for()->lanes) {
    return depthwise_convolution(f, s);
  }
  if (method == "transposed" && plain && !f.scales && suits_direct(format, f, 1) &&
      s.size[0] >= s.stride[0] && s.size[1] >= s.stride[1]) {
    return transposed_convolution(format, f, s);
  }
  TORCH_CHECK((method == "winograd2" || method == "winograd4") && plain &&
                  (exact || (format.by_pixels && f.inputs <= kMostRoundedTerm)) &&
                  (s.size == Pair{3, 3} && s.stride == Pair{1, 1}),
              "the method ", method, " does not suit these weights");
  return winograd_convolution(format, f, method.back() - '0', s.padding);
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

  const int64_t outputs = weight.size(0), inputs = weight.size(3);
  const Sliding sliding = read_sliding({weight.size(1), weight.size(2)}, args + 2);
  const Tensor bias = read_vector(args[1], outputs), scales = read_scales(args[7], format, given);
  const Filters filters = {floats(weight), floats(bias), outputs, inputs, floats(scales)};
  const PackedLayer layer = {.kernel = make_kernel(method, format, filters, groups, sliding),
                             .sliding = sliding,
                             .surplus = read_pair(args[9], -(1 << 14)),
                             .inputs = inputs * groups,
                             .outputs = outputs,
                             .format = &format,
                             .direct = method == "direct",
                             .transposed = method == "transposed",
                             .can_be_chained = method == "direct" || method == "depthwise"};
  return IValue::make_capsule(
      c10::make_intrusive<PackedConvolution>(std::vector{layer}, given.dim()));
}

// Reads the three arguments of kActivation, and a step to round its result to.
Activation read_rounding_activation(const IValue* args, const IValue& step) {
  Activation activation = read_activation(args);
  activation.step = static_cast<float>(step.toDouble());
  return activation;
}

IValue pack_chain(const IValue* args) {
  const auto &first = unpack<PackedConvolution>(args[0]),
             &next = unpack<PackedConvolution>(args[1]);
  std::vector<PackedLayer> layers = first.layers;
  PackedLayer &before = layers.back(), after = next.layers.front();
  TORCH_CHECK(before.can_be_chained && after.can_be_chained && before.outputs == after.inputs &&
                  first.rank == next.rank && next.layers.size() == 1,
              "these convolutions do not make a chain");
  before.activation = read_rounding_activation(args + 2, args[7]);
  after.steps = read_quantization(args + 5);
  layers.push_back(after);
  return IValue::make_capsule(
      c10::make_intrusive<PackedConvolution>(std::move(layers), first.rank));
}

// Whether a result may take the place of a residual.
bool is_spare(const Tensor& residual, at::IntArrayRef sizes, const Tensor& input) {
  return residual.sizes() == sizes && residual.stride(1) == 1 &&
         residual.is_non_overlapping_and_dense() && !residual.is_alias_of(input);
}

// Returns the layers' jobs, with the shapes of their images. Only the input has data yet.
std::vector<Link> links_for(std::span<const PackedLayer> layers, Images in, at::IntArrayRef shape) {
  TORCH_CHECK(in.channels == layers[0].inputs, "a convolution of ", layers[0].inputs,
              " input channels cannot take the shape ", shape);
  std::vector<Link> links;
  links.reserve(layers.size());
  for (const PackedLayer& layer : layers) {
    const auto [height, width] = layer.extent(in, shape);
    const Images out = {nullptr, in.count, height, width, layer.outputs};
    const Prelude prelude = {.steps = layer.steps ? &*layer.steps : nullptr};
    links.push_back({layer.kernel.get(), layer.sliding, {in, out, {}, layer.activation, prelude}});
    in = out;
  }
  return links;
}

template <bool MayOverwriteResidual>
IValue convolution(const IValue* args) {
  const auto& packed = unpack<PackedConvolution>(args[1]);
  const PackedLayer &first = packed.layers.front(), &last = packed.layers.back();
  const Tensor& input = args[0].toTensor();
  return batched(input, packed.rank, [&](const Held& in) {
    std::vector<Link> links = links_for(packed.layers, in.images, input.sizes());
    Convolving& end = links.back().job;
    at::DimVector sizes = {end.out.count, end.out.channels, end.out.height, end.out.width};
    if (packed.rank == 3) sizes.erase(sizes.begin() + 2);
    const Held residual =
        args[2].isNone() ? Held{} : as_images(expanded(args[2].toTensor(), sizes));
    const bool overwrites = MayOverwriteResidual && last.kernel->works_in_place() &&
                            is_spare(residual.tensor, sizes, in.tensor);
    const Held out = overwrites ? residual : as_images(new_images(sizes, args + 11));
    end.out = out.images;
    end.residual = residual.images;
    end.activation = read_rounding_activation(args + 3, args[13]);

    Prelude& prelude = links.front().job.prelude;
    const auto steps = read_quantization(args + 6);
    if (steps) prelude.steps = &*steps;
    for (size_t i = 0; i < links.size(); ++i) {
      TORCH_CHECK(packed.layers[i].format != &kInt8 || links[i].job.prelude.steps,
                  "these weights need the scale and the zero point of their input");
    }
    Held gain;
    const Tensor shift = read_vector(args[9], first.inputs);
    if (!args[8].isNone()) {
      TORCH_CHECK(first.direct, "only a direct convolution takes a gain");
      at::DimVector each(packed.rank, 1);
      each[0] = in.images.count;
      each[1] = first.inputs;
      gain = as_images(expanded(args[8].toTensor(), each));
      prelude.gain = {gain.images.data, gain.images.image_step};
      prelude.shift = floats(shift);
      if (args[10].toBool()) prelude.activation = {Activation::kClamp, 0, INFINITY};
    }
    run_chain(links);
    return out.tensor;
  });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  define<pack_convolution>(library, "pack_convolution",
                           "(Tensor weight, Tensor? bias, " + kSliding +
                               ", str method, str format, Tensor? scales=None, int groups=1, "
                               "int[2] surplus=[0, 0]) -> Capsule");
  // With a step, the activation's result is clamped from low to high, and rounded to whole steps.
  const std::string step = ", float step=0.";
  // Joins a layer to those that feed it. The activation is theirs, and the scale and the zero are
  // those of its input.
  library.def(
      ("pack_chain(Capsule first, Capsule next, " + kFinish + step + ") -> Capsule").c_str());
  // It may get no tensor, so it cannot be registered for the CPU's.
  library.impl("pack_chain", torch::CppFunction::makeFromBoxedFunction<boxed<pack_chain>>());
  // With a gain, it convolves input * gain + shift, through a ReLU if it rectifies. The gain has a
  // value for each channel, and may have one for each image; the shift is a vector.
  const std::string rest =
      kFinish + ", Tensor? gain=None, Tensor? shift=None, bool rectifies=False, " + kPlace + step;
  define<convolution<false>>(
      library, "convolution",
      "(Tensor input, Capsule weights, Tensor? residual=None, " + rest + ") -> Tensor");
  define<convolution<true>>(
      library, "convolution_",
      "(Tensor input, Capsule weights, Tensor(a!) residual, " + rest + ") -> Tensor(a!)");
}

}  // namespace ndt::layers
