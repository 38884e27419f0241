// Loops on OpenMP's threads, one at a time or many to one parallel region.

#include "cgo/torch/crew.h"

#include <c10/util/Exception.h>
#include <c10/util/ScopeExit.h>
#include <sched.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>
#include <vector>

// From ATen/Parallel.h, whose loops run on one thread in code that is built without OpenMP.
namespace at {
TORCH_API int get_num_threads();
TORCH_API bool in_parallel_region();
}  // namespace at

namespace ndt {
namespace {

using Body = c10::function_ref<void(int64_t)>;

// A loop that keeps its first exception, which torch_parallel_for would log and drop.
class Loop {
 public:
  explicit Loop(Body body) : body_(body) {}

  void run(int64_t index) {
    try {
      body_(index);
    } catch (...) {
      if (!failed_.test_and_set()) failure_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const Body body_;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
};

// Spins until something is so. Past the longest pause of a healthy call, it lets others have the
// CPU.
template <class Condition>
void spin_until(Condition holds) {
  for (int spins = 0; !holds(); ++spins) {
    if (spins > 1 << 14) sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
}

// The CPUs on which a crew's threads were last seen. A virtual machine's idle CPU looks busy to
// Linux, which then wakes one thread where another spins, and leaves them there for milliseconds.
class Seats {
 public:
  void resize(size_t count) {
    if (cpus_.size() == count) return;
    cpus_ = std::vector<std::atomic<int>>(count);
    for (auto& cpu : cpus_) cpu = -1;
  }

  // Moves this thread if its CPU is another's. It is free to run anywhere afterwards, as before.
  void take(int64_t own) {
    cpus_[own] = -1;
    const int here = sched_getcpu();
    cpu_set_t allowed, vacant;
    if (here >= 0 && std::count(cpus_.begin(), cpus_.end(), here) > 0 &&
        sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
      vacant = allowed;
      for (const int cpu : cpus_) CPU_CLR(cpu, &vacant);
      if (sched_setaffinity(0, sizeof vacant, &vacant) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
    }
    note(own);
  }

  void note(int64_t own) { cpus_[own] = sched_getcpu(); }

 private:
  std::vector<std::atomic<int>> cpus_;
};

class Crew {
 public:
  explicit Crew(int64_t size) : size(size) {}

  // The leader takes index 0, and then any that no helper has.
  void lead(Loop& loop, int64_t count) {
    loop_ = &loop;
    unfinished_.store(count - 1, std::memory_order_relaxed);
    unclaimed_.store(count - 1, std::memory_order_release);
    loop.run(0);
    while (take_one()) {
    }
    spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
  }

  void help() {
    for (int64_t left = 0; left != kDismissed; take_one()) {
      spin_until([&] { return (left = unclaimed_.load(std::memory_order_relaxed)) != 0; });
    }
  }

  void dismiss() { unclaimed_.store(kDismissed, std::memory_order_relaxed); }

  const int64_t size;

 private:
  static constexpr int64_t kDismissed = -1;

  // The loop cannot change while a claim on it is unfinished.
  bool take_one() {
    int64_t index = unclaimed_.load(std::memory_order_relaxed);
    do {
      if (index <= 0) return false;
    } while (!unclaimed_.compare_exchange_weak(index, index - 1, std::memory_order_acquire,
                                               std::memory_order_relaxed));
    loop_->run(index);
    unfinished_.fetch_sub(1, std::memory_order_release);
    return true;
  }

  alignas(64) std::atomic<int64_t> unclaimed_;
  std::atomic<int64_t> unfinished_;
  Loop* loop_ = nullptr;
};

thread_local Crew* idle_crew;  // the one that this thread leads, between its loops

}  // namespace

int64_t available_threads() {
  if (const Crew* crew = idle_crew) return crew->size;
  return at::in_parallel_region() ? 1 : at::get_num_threads();
}

void on_each_thread(int64_t count, Body body) {
  Loop loop(body);
  if (Crew* crew = std::exchange(idle_crew, nullptr)) {
    crew->lead(loop, count);
    idle_crew = crew;
  } else {
    const auto run = [](int64_t begin, int64_t end, void* with) {
      for (int64_t i = begin; i < end; ++i) static_cast<Loop*>(with)->run(i);
    };
    TORCH_CHECK(torch_parallel_for(0, count, 1, run, &loop) == 0, "a parallel loop failed");
  }
  loop.rethrow();
}

void with_crew(c10::function_ref<void()> work) {
  Crew crew(available_threads());
  if (crew.size == 1) return work();
  static thread_local Seats kept;
  Seats& seats = kept;
  seats.resize(crew.size);
  seats.take(0);
  // OpenMP gives index 0 to the calling thread, and before any other that it gives it.
  on_each_thread(crew.size, [&](int64_t index) {
    if (index > 0) {
      seats.take(index);
      crew.help();
      return seats.note(index);
    }
    const auto end = c10::make_scope_exit([&] {
      idle_crew = nullptr;
      crew.dismiss();
    });
    idle_crew = &crew;
    work();
  });
}

}  // namespace ndt
