// The operators that the exported programs custom*.pt2 call. A test compiles this.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

TORCH_LIBRARY(fixtures, library) {
  library.def("scale(Tensor x, float factor) -> Tensor",
              [](const at::Tensor& x, double factor) { return x.mul(factor); });
  library.def("bump_(Tensor(a!) x) -> ()", [](const at::Tensor& x) { x.add_(1); });
}
