// The plain C++ peer: add REPEAT. It adds two tensors of 16 floats and frees the result.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/add.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <c10/core/InferenceMode.h>

#include "serve.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const int repeat = std::stoi(argv[1]);
  at::set_num_threads(1);
  c10::InferenceMode inference;
  const at::Tensor a = at::arange(16, at::kFloat), b = at::ones({16}), sum = at::add(a, b);
  serve({sum.data_ptr<float>(), 16}, [&] {
    for (int i = 0; i < repeat; i++) at::add(a, b);
  });
}
