// Convolutions and pooling.

#include "cgo/kernels/convolution.h"

#include "cgo/layers/arguments.h"
#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

struct PackedConvolution final : torch::CustomClassHolder {
  std::unique_ptr<Convolution> kernel;
  Sliding sliding;
  int64_t inputs, outputs;
  Precision precision;
  bool one_dimensional;  // It runs as a convolution of images that have one line.
};

Pair read_pair(const IValue& value, int64_t least) {
  constexpr int64_t kMost = 1 << 14;  // No sum or product of these can overflow.
  const auto list = value.toDimVector();
  TORCH_CHECK(list.size() == 2 && std::min(list[0], list[1]) >= least &&
                  std::max(list[0], list[1]) <= kMost,
              "expected two numbers from ", least, " to ", kMost, ", got ", at::IntArrayRef(list));
  return {list[0], list[1]};
}

// Reads a stride, a padding and a dilation.
Sliding read_sliding(Pair size, const IValue* args) {
  return {size, read_pair(args[0], 1), read_pair(args[1], 0), read_pair(args[2], 1)};
}

IValue pack_convolution(const IValue* args) {
  const Tensor& given = args[0].toTensor();
  const Tensor weight =
      (given.dim() == 3 ? given.unsqueeze(2) : given).permute({0, 2, 3, 1}).contiguous();
  TORCH_CHECK(weight.numel() > 0, "the weights are empty");
  const int64_t outputs = weight.size(0), inputs = weight.size(3);
  const Tensor bias = read_bias(args[1], outputs);
  const Sliding sliding = read_sliding({weight.size(1), weight.size(2)}, args + 2);
  const std::string_view method = args[5].toStringView();
  const Precision precision = supported(read_precision(args[6].toStringView()));
  TORCH_CHECK(precision == Precision::kFloat32 || method == "direct", "the method ", method,
              " lacks this precision");

  auto layer = c10::make_intrusive<PackedConvolution>();
  layer->sliding = sliding;
  layer->precision = precision;
  layer->outputs = outputs;
  layer->inputs = inputs;
  layer->one_dimensional = given.dim() == 3;
  if (method == "direct") {
    layer->kernel = direct_convolution(read_weights(precision, weight, bias, args[7]), sliding);
  } else if (method == "depthwise" && inputs == 1) {
    layer->kernel = depthwise_convolution(floats(weight), floats(bias), outputs, sliding);
    layer->inputs = outputs;
  } else {
    TORCH_CHECK((method == "winograd" && sliding.size == Pair{3, 3} &&
                 sliding.stride == Pair{1, 1} && sliding.dilation == Pair{1, 1}),
                "the method ", method, " does not suit these weights");
    layer->kernel =
        winograd_convolution(floats(weight), floats(bias), outputs, inputs, sliding.padding);
  }
  return IValue::make_capsule(std::move(layer));
}

// The input and the output of a window that slides over images, or over one image with no batch.
// The output is `spare`, if that fits.
struct Slide {
  Slide(const Tensor& input, const Sliding& s, std::optional<int64_t> channels, bool ceil_mode,
        const Tensor& spare = {})
      : batched(input.dim() != 3), in(batched ? input : input.unsqueeze(0)) {
    TORCH_CHECK(in.dim() == 4, "expected 3 or 4 dimensions, got the shape ", input.sizes());
    in = in.contiguous(at::MemoryFormat::ChannelsLast);
    Pair extent;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t size = in.size(2 + axis), stride = s.stride[axis];
      const int64_t slack = size + 2 * s.padding[axis] - (s.size[axis] - 1) * s.dilation[axis] - 1 +
                            (ceil_mode ? stride - 1 : 0);
      TORCH_CHECK(slack >= 0 && size > 0, "the shape ", input.sizes(), " is too small for a ",
                  s.size[0], " x ", s.size[1], " kernel");
      extent[axis] = slack / stride + 1;
      if (ceil_mode && (extent[axis] - 1) * stride >= size + s.padding[axis]) --extent[axis];
    }
    const std::array sizes = {in.size(0), channels.value_or(in.size(1)), extent[0], extent[1]};
    const bool fits = spare.defined() && spare.sizes().equals(sizes) &&
                      spare.is_contiguous(at::MemoryFormat::ChannelsLast) && !spare.is_alias_of(in);
    out = fits ? spare : empty(sizes, at::MemoryFormat::ChannelsLast);
  }

  static Images images(const Tensor& t) {
    return {floats(t), t.size(0), t.size(2), t.size(3), t.size(1)};
  }
  Tensor result() const { return batched ? out : out.squeeze(0); }

  const bool batched;
  Tensor in, out;
};

template <bool MayOverwriteResidual>
IValue convolution(const IValue* args) {
  const auto& layer = unpack<PackedConvolution>(args[1]);
  const Tensor& input = args[0].toTensor();
  const IValue added =
      layer.one_dimensional && !args[2].isNone() ? args[2].toTensor().unsqueeze(-2) : args[2];
  const bool overwrites = MayOverwriteResidual && layer.kernel->works_in_place();
  const Slide slide(layer.one_dimensional ? input.unsqueeze(-2) : input, layer.sliding,
                    layer.outputs, /*ceil_mode=*/false, overwrites ? added.toTensor() : Tensor());
  TORCH_CHECK(slide.in.size(1) == layer.inputs, "a convolution of ", layer.inputs,
              " input channels cannot take the shape ", input.sizes());
  const Tensor residual = read_residual(added, slide.out, at::MemoryFormat::ChannelsLast);
  Images in = Slide::images(slide.in);
  if (layer.precision == Precision::kInt8) in.quantization = read_quantization(args + 6).value();
  layer.kernel->run(in, floats(residual), read_activation(args + 3), Slide::images(slide.out));
  return layer.one_dimensional ? slide.result().squeeze(-2) : slide.result();
}

IValue max_pool2d(const IValue* args) {
  supported(Precision::kFloat32);
  const Sliding sliding = read_sliding(read_pair(args[1], 1), args + 2);
  const Slide slide(args[0].toTensor(), sliding, std::nullopt, args[5].toBool());
  max_pool(Slide::images(slide.in), sliding, Slide::images(slide.out));
  return slide.result();
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  const std::string sliding = "int[2] stride, int[2] padding, int[2] dilation";
  define<pack_convolution>(library, "pack_convolution",
                           "(Tensor weight, Tensor? bias, " + sliding +
                               ", str method, str precision, Tensor? scales=None) -> Capsule");
  define<convolution<false>>(library, "convolution", kLayerSignature);
  define<convolution<true>>(library, "convolution_",
                            "(Tensor input, Capsule weights, Tensor(a!) residual, str activation, "
                            "float low, float high, Tensor? scale, Tensor? zero) -> Tensor(a!)");
  define<max_pool2d>(
      library, "max_pool2d",
      "(Tensor self, int[2] kernel_size, " + sliding + ", bool ceil_mode) -> Tensor");
}

}  // namespace ndt::layers
