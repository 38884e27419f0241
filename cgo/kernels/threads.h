// Loops that share their work among the call's threads.

#pragma once

#include "cgo/kernels/host.h"

namespace ndt::kernel {

// Starting and joining threads takes a few thousand, and what they write must then cross to other
// cores.
inline constexpr int64_t kCyclesWorthAThread = 5000;

// How many threads some items repay, if each takes about `cycles`.
int64_t threads_for(int64_t count, int64_t cycles);

// Calls body(with, thread, range) until [0, count) is done. Each thread works through an even part,
// and then helps with what the others have left, since cores seldom run at one speed.
void share_out(int64_t threads, int64_t count, int64_t cycles, void (*body)(void*, int64_t, Range),
               void* with);

// The same, for body(thread, range). Loops inside it get no more threads, unless it had just one.
template <class Body>
void on_threads(int64_t threads, int64_t count, int64_t cycles, Body body) {
  if (threads == 1) return body(0, Range{0, count});
  const auto call = [](void* with, int64_t thread, Range range) {
    (*static_cast<Body*>(with))(thread, range);
  };
  share_out(threads, count, cycles, call, &body);
}

// Calls body(begin, end) over parts of [0, count). An item takes about `cycles`.
template <class Body>
void parallel(int64_t count, int64_t cycles, Body body) {
  on_threads(threads_for(count, cycles), count, cycles,
             [&](int64_t, Range range) { body(range.begin, range.end); });
}

// The same, but calls body(begin, end, scratch), where each thread has `floats` of its own. They
// are allocated here because only the calling thread has the call's workspace.
template <class Body>
void parallel(int64_t count, int64_t cycles, int64_t floats, Body body) {
  const int64_t threads = threads_for(count, cycles), step = round_up(floats, 32);
  const Buffer<float> scratch(threads * step);
  on_threads(threads, count, cycles, [&](int64_t thread, Range range) {
    body(range.begin, range.end, scratch.get() + thread * step);
  });
}

}  // namespace ndt::kernel
