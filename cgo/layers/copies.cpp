// Operators that only move elements.

#include <ATen/InferSize.h>
#include <ATen/TensorUtils.h>

#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

IValue make_contiguous(const IValue* args) { return contiguous(args[0].toTensor()); }

IValue copy_contiguous(const IValue* args) {
  Tensor out = empty(args[0].toTensor().sizes());
  copy_into(args[0].toTensor(), out);
  return out;
}

// For TorchScript, in which a convolution's result lies like its input.
IValue lay_out_like(const IValue* args) {
  const Tensor &self = args[0].toTensor(), &like = args[1].toTensor();
  if (self.dim() == 4 && like.suggest_memory_format() == at::MemoryFormat::ChannelsLast) {
    return self.contiguous(at::MemoryFormat::ChannelsLast);
  }
  return is_dense_float32(self) ? contiguous(self) : self.contiguous();
}

// A view in another shape, or no tensor if the strides allow none.
Tensor view_or_none(const Tensor& tensor, const at::DimVector& sizes) {
  const auto strides = at::detail::computeStride(tensor.sizes(), tensor.strides(), sizes);
  return strides ? tensor.as_strided(sizes, *strides) : Tensor();
}

IValue reshape(const IValue* args) {
  const Tensor& self = args[0].toTensor();
  const at::DimVector sizes = at::infer_size_dv(args[1].toDimVector(), self.numel());
  Tensor out = view_or_none(self, sizes);
  if (out.defined()) return out;
  out = args[2].toBool() ? new_images(sizes) : empty(sizes);
  const Tensor target = view_or_none(out, at::DimVector(self.sizes()));
  if (!target.defined()) return contiguous(self).view(sizes);
  copy_into(self, target);
  return out;
}

// With a `place`, it is laid out as new_images says, and the parts that are there already stay.
IValue cat(const IValue* args) {
  const auto parts = args[0].toListRef();
  TORCH_CHECK(!parts.empty(), "there is nothing to join");
  at::DimVector sizes(parts[0].toTensor().sizes());
  const int64_t dim =
      c10::maybe_wrap_dim(args[1].toInt(), std::ssize(sizes), /*wrap_scalar=*/false);
  int64_t total = 0;
  for (const IValue& part : parts) {
    const auto own = part.toTensor().sizes();
    total += sizes[dim] = own.size() == sizes.size() ? own[dim] : 0;
    TORCH_CHECK(own == at::IntArrayRef(sizes), "cannot join the shapes ",
                parts[0].toTensor().sizes(), " and ", own, " along dimension ", dim);
  }
  sizes[dim] = total;
  const Tensor out = args[2].toBool() ? new_images(sizes, args + 3) : empty(sizes);
  if (out.numel() == 0) return out;
  Strided slice = strided(out, sizes.size());
  for (const IValue& item : parts) {
    const Tensor& part = item.toTensor();
    if (const Strided from = strided(part, sizes.size()); from.data != slice.data) {
      evaluate({part.sizes().data(), sizes.size()}, {&from, 1}, {}, slice);
    }
    slice.data += part.size(dim) * out.stride(dim);
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  define<make_contiguous>(library, "contiguous", "(Tensor(a) self) -> Tensor(a)");
  define<copy_contiguous>(library, "clone", "(Tensor self) -> Tensor");
  define<lay_out_like>(library, "lay_out_like", "(Tensor(a) self, Tensor like) -> Tensor(a)");
  define<reshape>(library, "reshape",
                  "(Tensor(a) self, int[] shape, bool channels_last) -> Tensor(a)");
  define<cat>(library, "cat",
              "(Tensor[] tensors, int dim, bool channels_last, " + kPlace + ") -> Tensor");
}

}  // namespace ndt::layers
