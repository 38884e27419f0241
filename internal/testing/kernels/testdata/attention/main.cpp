// Runs the checks in checks.h, as tester.cpp runs its own, and stands in for the kernels' host.

#include <string>
#include <thread>

#include "../tester.h"
#include "cgo/kernels/host.h"
#include "checks.h"

namespace ndt::kernel {

std::string cpu_capability() { return ""; }

// The memory is full of NaN.
void* allocate(size_t bytes, Lifetime) {
  const size_t size = round_up(bytes + 1, 64);
  return std::memset(std::aligned_alloc(64, size), 0xff, size);
}
void release(void* data) { std::free(data); }

int64_t thread_count() { return pretended_threads; }
void run_on_threads(int64_t threads, void (*body)(int64_t, void*), void* with) {
  std::vector<std::jthread> started;
  for (int64_t i = 0; i < threads; ++i) started.emplace_back(body, i, with);
}
void will_read(int64_t, const void*, int64_t) {}

}  // namespace ndt::kernel

int main(int argc, char** argv) {
  using namespace ndt::kernel;
  const std::pair<std::string, void (*)()> checks[] = {{"attention/dense_bits", check_dense_bits},
                                                       {"attention/paged_bits", check_paged_bits}};
  for (const auto& [name, run] : checks) {
    if (argc == 1) {
      std::printf("%s %s\n", name.c_str(), kernels_for() ? "usable" : "unusable");
    } else if (name == argv[1]) {
      run();
    }
  }
  return argc > 1 && comparisons == 0;
}
