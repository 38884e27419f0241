// How many threads some work gets, and which does what.

#include "cgo/kernels/threads.h"

#include <atomic>
#include <vector>

namespace ndt::kernel {
namespace {

constexpr int64_t kCyclesWorthTaking = 4000;

// What is left of one thread's part. Its owner takes from the front, and helpers from the back.
class alignas(64) Part {
 public:
  void set(Range range) { left_.store(packed(range), std::memory_order_relaxed); }

  // Takes half of what is left, so that there are few pieces and the last are small.
  Range take(bool from_front, int64_t fewest) {
    for (uint64_t seen = left_.load(std::memory_order_relaxed);;) {
      const Range left = {static_cast<int64_t>(seen >> 32),
                          static_cast<int64_t>(seen & UINT32_MAX)};
      if (left.size() == 0) return left;
      const int64_t count = left.size() < 2 * fewest ? left.size() : left.size() / 2;
      const int64_t cut = from_front ? left.begin + count : left.end - count;
      const Range front = {left.begin, cut}, back = {cut, left.end};
      if (left_.compare_exchange_weak(seen, packed(from_front ? back : front),
                                      std::memory_order_relaxed)) {
        return from_front ? front : back;
      }
    }
  }

 private:
  static uint64_t packed(Range range) {
    return static_cast<uint64_t>(range.begin) << 32 | range.end;
  }
  std::atomic<uint64_t> left_;
};

}  // namespace

int64_t threads_for(int64_t count, int64_t cycles) {
  const double worth =
      static_cast<double>(count) * static_cast<double>(cycles) / kCyclesWorthAThread;
  if (worth < 2) return 1;
  return static_cast<int64_t>(std::min<double>(worth, std::min(count, thread_count())));
}

void share_out(int64_t threads, int64_t count, int64_t cycles, void (*body)(void*, int64_t, Range),
               void* with) {
  // A part counts in 32 bits, so a vast number of items go in bundles.
  const int64_t bundle = divide_up(count, UINT32_MAX);
  const int64_t fewest = divide_up(kCyclesWorthTaking, std::max<int64_t>(1, cycles) * bundle);
  static thread_local std::vector<Part> kept;
  if (std::ssize(kept) < threads) kept = std::vector<Part>(threads);
  Part* const parts = kept.data();
  for (int64_t i = 0; i < threads; ++i)
    parts[i].set(Range{0, divide_up(count, bundle)}.part(i, threads));
  auto work = [&](int64_t thread) {
    // Looking at every part would make many threads fight over the same cache lines.
    constexpr int64_t kMostParts = 4;
    for (int64_t i = 0; i < std::min(threads, kMostParts); ++i) {
      Part& part = parts[(thread + i) % threads];
      for (Range some; (some = part.take(i == 0, fewest)).size() > 0;) {
        body(with, thread, {some.begin * bundle, std::min(count, some.end * bundle)});
      }
    }
  };
  run_on_threads(
      threads, [](int64_t thread, void* f) { (*static_cast<decltype(work)*>(f))(thread); }, &work);
}

}  // namespace ndt::kernel
