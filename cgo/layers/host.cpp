// Gives the kernels libtorch's memory and threads, and tells Go which kernels were chosen.

#include "cgo/kernels/host.h"

#include <ATen/Version.h>
#include <c10/core/CPUAllocator.h>
#include <torch/csrc/stable/c/shim.h>

#include <atomic>

#include "cgo/layers/arguments.h"
#include "cgo/torch/memory.h"

// From ATen/Parallel.h, whose loops run on one thread in code that is built without OpenMP.
namespace at {
TORCH_API int get_num_threads();
TORCH_API bool in_parallel_region();
}  // namespace at

namespace ndt::kernel {

std::string cpu_capability() { return at::get_cpu_capability(); }
void* allocate(size_t bytes, Lifetime lifetime) {
  if (bytes == 0) return nullptr;
  return lifetime == Lifetime::kModel ? allocate_weights(bytes) : allocate_scratch(bytes);
}
void release(void* data) { c10::GetCPUAllocator()->raw_deallocate(data); }
int64_t thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

void run_on_threads(int64_t threads, void (*body)(int64_t, void*), void* with) {
  // torch_parallel_for would log an exception and drop it, so the first one is kept and rethrown.
  std::exception_ptr failure;
  std::atomic_flag failed;
  auto guarded = [&](int64_t begin, int64_t end) {
    try {
      for (int64_t thread = begin; thread < end; ++thread) body(thread, with);
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  const auto run = [](int64_t begin, int64_t end, void* f) {
    (*static_cast<decltype(guarded)*>(f))(begin, end);
  };
  TORCH_CHECK(torch_parallel_for(0, threads, 1, run, &guarded) == 0, "a parallel loop failed");
  if (failure) std::rethrow_exception(failure);
}

// precision -> the instruction set whose kernels serve it, or "" if this CPU has none; and
// the largest 8-bit input that they take
NDT_ENTRY(kernels_for) {
  const Kernels* kernels = kernels_for(layers::read_precision(in.string()));
  out.string(kernels ? kernels->name : "");
  out.integer(kernels ? kernels->largest_uint8 : 0);
}

}  // namespace ndt::kernel
