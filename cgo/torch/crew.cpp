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

#include "cgo/torch/affinity.h"

// From ATen/Parallel.h, whose loops run on one thread in code that is built without OpenMP.
namespace at {
TORCH_API int get_num_threads();
TORCH_API bool in_parallel_region();
}  // namespace at

namespace ndt {
namespace {

using Body = c10::function_ref<void(int64_t)>;
constexpr auto kRelaxed = std::memory_order_relaxed;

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

// Memory that a thread expects to read. It may be stale, so it is only ever prefetched.
struct Reading {
  const char* first = nullptr;
  int64_t bytes = 0;
};

// Lets a thread wait usefully. Memory would stand idle while the leader works alone between loops.
class Waiting {
 public:
  template <class Condition>
  void until(Condition holds, const std::atomic<const char*>& first,
             const std::atomic<int64_t>& bytes) {
    // The most that fits the smallest second-level cache, and the most spins in a healthy call.
    constexpr int64_t kMostBytes = 384 << 10, kMostSpins = 1 << 14;
    for (int64_t spins = 0; !holds();) {
      if (const char* next = first.load(kRelaxed); next != reading_.first) {
        reading_ = {next, std::min(kMostBytes, bytes.load(kRelaxed))};
        fetched_ = 0;
      }
      if (fetched_ < reading_.bytes) {
        for (int i = 0; i < 16; ++i, fetched_ += 64)
          __builtin_prefetch(reading_.first + fetched_, 0, 2);
      } else if (++spins > kMostSpins) {
        sched_yield();
      } else {
#ifdef __x86_64__
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("isb");
#endif
      }
    }
  }

 private:
  Reading reading_;
  int64_t fetched_ = 0;
};

// A thread's crew. It lasts from call to call, to remember where its threads were and what they
// read.
class Crew {
 public:
  int64_t size() const { return std::ssize(members_); }

  void gather(int64_t count) {
    if (count != size()) members_ = std::vector<Member>(count);
    for (Member& member : members_) member.place = 0;
    dismissed_.store(false, kRelaxed);
    take_cpu(members_[0]);
  }

  // The leader runs index 0, and then any that its helper has not begun.
  void lead(Loop& loop, int64_t count) {
    unfinished_.store(count - 1, kRelaxed);
    for (int64_t i = 1; i < count; ++i) members_[i].loop.store(&loop, std::memory_order_release);
    loop.run(0);
    for (int64_t i = 1; i < count; ++i) run_if_unclaimed(i);
    const Member& own = members_[0];
    waiting_.until([&] { return unfinished_.load(std::memory_order_acquire) == 0; }, own.first,
                   own.bytes);
  }

  void help(int64_t index) {
    Member& own = members_[index];
    take_cpu(own);
    for (Waiting waiting; !dismissed_.load(kRelaxed); run_if_unclaimed(index)) {
      waiting.until([&] { return own.loop.load(kRelaxed) || dismissed_.load(kRelaxed); }, own.first,
                    own.bytes);
    }
    own.cpu = sched_getcpu();
  }

  void dismiss() { dismissed_.store(true, kRelaxed); }

  // A call most likely reads what the last one did, in the same order.
  void note(int64_t index, Reading now) {
    Member& member = members_[index];
    if (member.place + 1 >= member.history.size()) member.history.resize(member.place + 2);
    const bool repeats = std::exchange(member.history[member.place], now).first == now.first;
    const Reading next = member.history[++member.place];
    member.bytes.store(repeats ? next.bytes : 0, kRelaxed);
    member.first.store(next.first, kRelaxed);
  }

 private:
  struct alignas(64) Member {
    std::atomic<Loop*> loop;
    std::atomic<const char*> first;  // what it will read after that
    std::atomic<int64_t> bytes;
    std::atomic<int> cpu = -1;  // where it was last seen
    // These are the leader's alone.
    alignas(64) std::vector<Reading> history;
    size_t place = 0;
  };

  void run_if_unclaimed(int64_t index) {
    std::atomic<Loop*>& offered = members_[index].loop;
    if (Loop* loop = offered.load(kRelaxed) ? offered.exchange(nullptr, std::memory_order_acquire)
                                            : nullptr) {
      loop->run(index);
      unfinished_.fetch_sub(1, std::memory_order_release);
    }
  }

  // Moves this thread if its CPU is another member's, and leaves it free to run anywhere, as
  // before. A virtual machine's idle CPU looks busy to Linux, which then wakes one thread where
  // another spins, and leaves them there for milliseconds.
  void take_cpu(Member& own) {
    own.cpu = -1;
    const int here = sched_getcpu();
    const auto is_here = [&](const Member& member) { return member.cpu == here; };
    if (here >= 0 && std::ranges::any_of(members_, is_here)) {
      cpu_set_t taken;
      CPU_ZERO(&taken);
      for (const Member& member : members_) CPU_SET(member.cpu.load(), &taken);
      move_away_from(taken);
    }
    own.cpu = sched_getcpu();
  }

  std::vector<Member> members_;
  std::atomic<bool> dismissed_;
  alignas(64) std::atomic<int64_t> unfinished_;
  alignas(64) Waiting waiting_;
};

thread_local Crew* idle_crew;  // the one that this thread leads, between its loops

}  // namespace

int64_t available_threads() {
  if (const Crew* crew = idle_crew) return crew->size();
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

void note_reading(int64_t index, const void* first, int64_t bytes) {
  if (Crew* crew = idle_crew) crew->note(index, {static_cast<const char*>(first), bytes});
}

void with_crew(c10::function_ref<void()> work) {
  const int64_t size = available_threads();
  if (size == 1) return work();
  static thread_local Crew kept;
  Crew& crew = kept;
  crew.gather(size);
  // OpenMP gives index 0 to the calling thread, and before any other that it gives it.
  on_each_thread(size, [&](int64_t index) {
    if (index > 0) return crew.help(index);
    const auto end = c10::make_scope_exit([&] {
      idle_crew = nullptr;
      crew.dismiss();
    });
    idle_crew = &crew;
    work();
  });
}

}  // namespace ndt
