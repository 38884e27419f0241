// Gives the kernels libtorch's memory and threads, and tells Go which kernels were chosen.

#include "cgo/kernels/host.h"

#include <ATen/Version.h>
#include <c10/core/CPUAllocator.h>

#include "cgo/layers/arguments.h"
#include "cgo/torch/crew.h"
#include "cgo/torch/memory.h"

namespace ndt::kernel {

std::string cpu_capability() { return at::get_cpu_capability(); }
void* allocate(size_t bytes, Lifetime lifetime) {
  if (bytes == 0) return nullptr;
  return lifetime == Lifetime::kModel ? allocate_weights(bytes) : allocate_scratch(bytes);
}
void release(void* data) { c10::GetCPUAllocator()->raw_deallocate(data); }
int64_t thread_count() { return available_threads(); }
void run_on_threads(int64_t threads, void (*body)(int64_t, void*), void* with) {
  on_each_thread(threads, [&](int64_t thread) { body(thread, with); });
}

void will_read(int64_t thread, const void* first, int64_t bytes) {
  note_reading(thread, first, bytes);
}

// format -> the instruction set whose kernels multiply it, or "" if this CPU has none; and how many
// levels their 8-bit rows have
NDT_ENTRY(kernels_for) {
  const Kernels* kernels = kernels_for(layers::read_format(in.string()).numbers);
  out.string(kernels ? kernels->name : "");
  out.integer(kernels ? kernels->highest_level - kernels->lowest_level + 1 : 0);
}

}  // namespace ndt::kernel
