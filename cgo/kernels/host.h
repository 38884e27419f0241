// Memory and threads, which the kernels get from the program that they are linked into.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace ndt::kernel {

enum class Lifetime { kCall, kModel };

// cgo/layers/host.cpp defines these with libtorch.
std::string cpu_capability();  // the instruction set that libtorch uses, such as "AVX2"
void* allocate(size_t bytes, Lifetime lifetime);
void release(void* data);
int64_t thread_count();
void run_on_threads(int64_t threads, void (*body)(int64_t thread, void*), void* with);
// Says which weights a thread of the next loop starts with, in case it can fetch them early.
void will_read(int64_t thread, const void* first, int64_t bytes);

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
  // One of some parts that are as even as can be.
  Range part(int64_t index, int64_t parts) const {
    if (parts == 1) return *this;
    return {begin + size() * index / parts, begin + size() * (index + 1) / parts};
  }
};

// Aligned memory that counts towards the engine's limit. It is not initialised.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count, Lifetime lifetime = Lifetime::kCall)
      : data_(allocate(count * sizeof(T), lifetime)) {}
  T* get() const { return static_cast<T*>(data_.get()); }

 private:
  struct Release {
    void operator()(void* data) const { release(data); }
  };
  std::unique_ptr<void, Release> data_;
};

}  // namespace ndt::kernel
