// Memory and threads, which the kernels get from the program that they are linked into.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace ndt::kernel {

// cgo/layers/host.cpp defines these with libtorch.
std::string cpu_capability();  // the instruction set that libtorch uses, such as "AVX2"
void* allocate(size_t bytes);
void release(void* data);
int64_t thread_count();
void run_on_threads(int64_t count, int64_t grain, void (*body)(int64_t, int64_t, void*),
                    void* with);

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

// Calls body(begin, end) over parts of [0, count). An item takes about `cycles`.
template <class Body>
void parallel(int64_t count, int64_t cycles, Body body) {
  constexpr int64_t kCyclesWorthAThread = 30000;
  const int64_t grain = divide_up(kCyclesWorthAThread, cycles + 1);
  if (count <= grain) return body(0, count);
  run_on_threads(
      count, grain,
      [](int64_t begin, int64_t end, void* with) { (*static_cast<Body*>(with))(begin, end); },
      &body);
}

// Aligned memory that counts towards the engine's limit. It is not initialised.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count) : data_(allocate(count * sizeof(T))) {}
  T* get() const { return static_cast<T*>(data_.get()); }

 private:
  struct Release {
    void operator()(void* data) const { release(data); }
  };
  std::unique_ptr<void, Release> data_;
};

}  // namespace ndt::kernel
