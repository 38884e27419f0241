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

// How many threads some items repay, if each takes about `cycles`. Starting and joining threads
// takes a few thousand, and what they write must then cross to other cores.
inline int64_t threads_for(int64_t count, int64_t cycles) {
  constexpr double kCyclesWorthAThread = 12000;
  const double worth =
      static_cast<double>(count) * static_cast<double>(cycles) / kCyclesWorthAThread;
  if (worth < 2) return 1;
  return static_cast<int64_t>(std::min<double>(worth, std::min(count, thread_count())));
}

// Calls body(thread) on each of some threads. Loops inside it get no more, unless it had just one.
template <class Body>
void on_threads(int64_t threads, Body body) {
  if (threads == 1) return body(0);
  run_on_threads(
      threads, [](int64_t thread, void* with) { (*static_cast<Body*>(with))(thread); }, &body);
}

// Calls body(begin, end) over parts of [0, count). An item takes about `cycles`.
template <class Body>
void parallel(int64_t count, int64_t cycles, Body body) {
  const int64_t threads = threads_for(count, cycles);
  on_threads(threads, [&](int64_t thread) {
    const Range own = Range{0, count}.part(thread, threads);
    body(own.begin, own.end);
  });
}

// The same, but calls body(begin, end, scratch), where each thread has `floats` of its own. They
// are allocated here because only the calling thread has the call's workspace.
template <class Body>
void parallel(int64_t count, int64_t cycles, int64_t floats, Body body) {
  const int64_t threads = threads_for(count, cycles), step = round_up(floats, 32);
  const Buffer<float> scratch(threads * step);
  on_threads(threads, [&](int64_t thread) {
    const Range own = Range{0, count}.part(thread, threads);
    body(own.begin, own.end, scratch.get() + thread * step);
  });
}

// The cycles to give `parallel` for large items that have parallel loops of their own. If they
// cannot be shared evenly, they run in turn, and those loops get the threads.
inline int64_t if_even(int64_t count, int64_t cycles) {
  const int64_t threads = thread_count();
  return count % threads == 0 || count >= 8 * threads ? cycles : 0;
}

}  // namespace ndt::kernel
